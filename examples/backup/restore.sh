#!/bin/sh
# restore.sh [--suspended] FOLDER puts a backup on the cluster of kubectl's
# current context, which has cert-manager and no running hub. It needs only
# kubectl, and may be run again if it fails. See docs/operating/backup.md.
set -eu

suspended=false
if [ "${1:-}" = --suspended ]; then
  suspended=true
  shift
fi
[ $# = 1 ] || { echo "usage: $0 [--suspended] FOLDER" >&2; exit 2; }
folder=$1
[ -s "$folder/namespace" ] || { echo "$folder is not a folder that backup.sh made" >&2; exit 1; }
namespace=$(cat "$folder/namespace")

# A hub would act on each half of the backup as it arrived.
replicas=$(kubectl get deployment hubward-hub --namespace "$namespace" --ignore-not-found --output 'jsonpath={.spec.replicas}')
if [ "${replicas:-0}" != 0 ]; then
  echo "a hub runs on this cluster; check kubectl's context, or stop it first: kubectl scale deployment hubward-hub --namespace $namespace --replicas 0" >&2
  exit 1
fi
if ! kubectl get customresourcedefinition issuers.cert-manager.io >/dev/null; then
  echo "this cluster lacks cert-manager; install it first" >&2
  exit 1
fi

# on FILE COMMAND... runs a kubectl command on a file's objects, if it has any.
on() {
  file=$folder/$1
  shift
  [ ! -s "$file" ] || kubectl "$@" --filename "$file"
}

# put FILE [MANAGER] is no `kubectl create`, which would rewrite the record of
# the last `kubectl apply`: the next one would then remove a Spoke's key.
put() { on "$1" apply --server-side --force-conflicts --validate=false --field-manager "${2:-hubward-restore}"; }

# hand_back NAME returns each field to whoever had set it. While the restore shares
# a field, a server-side apply cannot change it, and leaves it if it is left out.
hand_back() {
  [ -s "$folder/$1.json" ] && [ -s "$folder/$1-managers.txt" ] || return 0
  while read -r kind name within managers; do
    case $kind in Secret | ConfigMap) ;; *) kind=$kind.hub.hubward.dev ;; esac
    printf '{"metadata": {"managedFields": %s}}' "$managers" |
      kubectl patch "$kind" "$name" --namespace "${within#/}" --type merge --patch-file /dev/stdin >/dev/null
  done <"$folder/$1-managers.txt"
}

# Under another name, the CRDs' next upgrade by Helm would be a conflict.
# A newer chart keeps its own, which have every field that the backup needs.
if ! refusals=$(put crds.json helm 2>&1 >/dev/null); then
  others=$(printf '%s\n' "$refusals" | grep -v 'this CRD is kept') && { echo "$others" >&2; exit 1; }
fi
on crds.json wait --for condition=Established --timeout 2m >/dev/null

for part in namespaces secrets issuers shared logins fleet revisions policies histories contracts; do
  put $part.json
  hand_back $part
done
on contracts-deleting.json delete --wait=false --ignore-not-found

if $suspended; then
  for part in active deleting; do
    on policies-$part.json patch --type merge --patch '{"spec": {"suspend": true}}'
  done
  echo "Restored, with every policy suspended and no Tombstone. Install the hub's chart in $namespace; resume.sh then lets the hub act."
else
  put tombstones.json
  on policies-deleting.json delete --wait=false --ignore-not-found
  echo "Restored. Install the hub's chart in $namespace."
fi
