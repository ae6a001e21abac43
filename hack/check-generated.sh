#!/usr/bin/env bash
# Fails if `make generate` would change a file. It works on a copy, so the tree
# stays as it is, committed or not.
set -euo pipefail
cd "$(dirname "$0")/.."

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

cp -R api charts docs examples hack hub internal proto spoke buf.yaml buf.gen.yaml go.mod go.sum "$copy"
# What no source accounts for any more is stale too.
find "$copy/proto" -name '*.pb.go' -delete
"$copy/hack/generate.sh"

stale=
for dir in api charts docs examples hub proto spoke; do
  diff -ru "$dir" "$copy/$dir" || stale=yes
done
if [ -n "$stale" ]; then
  echo 'Generated files are stale: run make generate, and commit the result.' >&2
  exit 1
fi
