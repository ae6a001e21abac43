#!/bin/sh
# resume.sh FOLDER does what `restore.sh --suspended FOLDER` held back. Policies
# that the backup found suspended, or being deleted, stay suspended.
# See docs/operating/backup.md.
set -eu

[ $# = 1 ] || { echo "usage: $0 FOLDER" >&2; exit 2; }
folder=$1
[ -s "$folder/namespace" ] || { echo "$folder is not a folder that backup.sh made" >&2; exit 1; }

if [ -s "$folder/tombstones.json" ]; then
  kubectl apply --server-side --force-conflicts --validate=false --field-manager hubward-restore --filename "$folder/tombstones.json"
fi
# A policy may have been deleted since the restore.
if [ -s "$folder/policies-active.json" ]; then
  left=$(kubectl get --ignore-not-found --filename "$folder/policies-active.json" --output json)
  [ -z "$left" ] || printf '%s\n' "$left" | kubectl patch --type merge --patch '{"spec": {"suspend": null}}' --filename -
fi
