#!/usr/bin/env bash
# Prints a folder that holds the release from which e2e/upgrade starts: its bin/,
# charts/ and examples/backup/. The first call builds it from this repository's
# history into .tools/. That uses the caller's GOFLAGS, so the dependencies come
# from Go's build cache.
set -euo pipefail
cd "$(dirname "$0")/.."

commit=645e3a62067baaa37c6369afad9a0b789925bd44
version=v0.1.0-${commit:0:7}
dir=$PWD/.tools/hubward-$version

build() (
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "The release is built from the commit $commit, which $PWD lacks. Use a git clone, and run git fetch --unshallow in a shallow one." >&2
    exit 1
  fi
  echo "Building Hubward $version" >&2
  mkdir -p .tools
  scratch=$(mktemp -d "$dir.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  mkdir -p "$scratch/source" "$scratch/release/examples"
  git archive "$commit" | tar -x -C "$scratch/source"
  cd "$scratch/source"

  # Go would stamp the programs with the commit of the repository around them.
  GOFLAGS="$(go env GOFLAGS) -buildvcs=false" MAKEFLAGS='' make build VERSION="$version" >&2
  mv bin ../release/
  mv examples/backup ../release/examples/

  # As in a published release, the charts name images with its own tag.
  mkdir ../release/charts
  for side in hub spoke; do
    cp -R "charts/$side" ../release/charts/
    sed "s/^appVersion: .*/appVersion: $version/" "charts/$side/Chart.yaml" >"../release/charts/$side/Chart.yaml"
  done
  echo "$version" >../release/version

  # Only a whole release gets the name. Another call may have been faster.
  mv -T ../release "$dir" || [ -d "$dir" ]
)

[ -d "$dir" ] || build
echo "$dir"
