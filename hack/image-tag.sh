#!/usr/bin/env bash
# Prints the default tag of `make images`: the charts' appVersion, and a digest of the
# files that go into the images. Unlike a commit, that also tells two edits apart.
set -euo pipefail
cd "$(dirname "$0")/.."

sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256)

# .dockerignore lists what a build gets, each after an exclamation mark.
read -ra sources <<<"Dockerfile $(sed -n 's/^!//p' .dockerignore | tr '\n' ' ')"
digest=$(find "${sources[@]}" -name testdata -prune -o -type f ! -name '*_test.go' ! -name image-tag -exec "${sum[@]}" {} + | LC_ALL=C sort | "${sum[@]}")
echo "$(sed -n 's/^appVersion: *//p' charts/hub/Chart.yaml)-${digest:0:12}"
