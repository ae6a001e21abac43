#!/usr/bin/env bash
# Builds a release: archives of the binaries, the packaged charts, and checksums.
#
#   VERSION       such as v1.2.3
#   IMAGE_PREFIX  what the charts put before hubward-hub and the other images
#   PLATFORMS     such as "linux/amd64 darwin/arm64"; by default, all six
#   DIST          the folder to fill; by default, dist/
#   CGO_ENABLED and BUILD_FLAGS let a test build from a warm cache
set -euo pipefail

fail() {
  echo "$*" >&2
  exit 1
}

number='(0|[1-9][0-9]*)'
[[ ${VERSION:-} =~ ^v$number\.$number\.$number(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$ && ${#VERSION} -le 63 ]] ||
  fail "VERSION is '${VERSION:-}', and must be like v1.2.3 or v1.2.3-rc.1: make dist VERSION=v1.2.3"
prefix=${IMAGE_PREFIX:-}
[[ $prefix =~ ^([a-z0-9][a-z0-9._:/-]*)?$ ]] ||
  fail "IMAGE_PREFIX is '$prefix', and must be in lower case, like registry.example.com/team/"
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64}
read -ra platforms <<<"${platforms//,/ }"
for platform in "${platforms[@]}"; do
  go tool dist list | grep -Fx -- "$platform" >/dev/null || fail "PLATFORMS has '$platform', which go tool dist list does not"
  [[ $platform != windows/* ]] || command -v zip >/dev/null || fail "Install zip, for the archive of $platform"
done
read -ra flags <<<"${BUILD_FLAGS--trimpath -tags grpcnotrace}"

root=$(cd "$(dirname "$0")/.." && pwd -P)
dist=${DIST:-$root/dist}
[[ $dist = /* ]] || dist=$PWD/$dist
cd "$root"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/out"
export COPYFILE_DISABLE=1 # Keeps macOS's tar from adding files of its own.

# The CLI embeds the very files that are packaged, through an overlay.
overlay=
for side in hub spoke; do
  chart=$stage/hubward-$side
  cp -R "charts/$side" "$chart"
  : >"$chart/image-tag" # A release asks for its own images, whatever `make images` has built here.
  sed -E "s/^version: .*/version: ${VERSION#v}/; s/^appVersion: .*/appVersion: $VERSION/" "charts/$side/Chart.yaml" >"$chart/Chart.yaml"
  sed -E "s|^( +repository: )(hubward-[a-z]+)\$|\\1$prefix\\2|" "charts/$side/values.yaml" >"$chart/values.yaml"
  grep -qF "repository: ${prefix}hubward-$side" "$chart/values.yaml" || fail "charts/$side/values.yaml has no line 'repository: hubward-$side'"
  tar -C "$stage" -czf "$stage/out/hubward-$side-${VERSION#v}.tgz" "hubward-$side"
  for file in Chart.yaml values.yaml image-tag; do
    overlay+="${overlay:+,}\"charts/$side/$file\": \"$chart/$file\""
  done
done
echo "{\"Replace\": {$overlay}}" >"$stage/overlay.json"

# archive NAME PLATFORM PACKAGE... builds the packages into one archive.
archive() {
  local name=$1_${VERSION}_${2/\//_} os=${2%/*} arch=${2#*/}
  echo "Building $name"
  mkdir "$stage/$name"
  CGO_ENABLED=${CGO_ENABLED:-0} GOOS=$os GOARCH=$arch go build ${flags[@]+"${flags[@]}"} -overlay "$stage/overlay.json" \
    -ldflags "-s -w -X github.com/hubward/hubward/internal/names.version=$VERSION" -o "$stage/$name/" "${@:3}"
  cp LICENSE "$stage/$name"
  if [ "$os" = windows ]; then
    (cd "$stage/$name" && zip -q "../out/$name.zip" -- *)
  else
    (cd "$stage/$name" && tar -czf "../out/$name.tar.gz" -- *)
  fi
  rm -r "${stage:?}/$name"
}

for platform in "${platforms[@]}"; do
  archive hubward "$platform" ./cmd/hubward
  if [[ $platform = linux/* ]]; then
    archive hubward-servers "$platform" ./cmd/hubward-hub ./cmd/hubward-spoke ./cmd/hubward-engine ./cmd/hubward-node
  fi
done

sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256)
(cd "$stage/out" && "${sum[@]}" hubward* >checksums.txt)

# Only a whole release replaces the last one.
mkdir -p "$dist"
rm -f "$dist"/hubward{,-servers}_v*.{tar.gz,zip} "$dist"/hubward-{hub,spoke}-*.tgz
mv "$stage"/out/* "$dist"
echo "Wrote $dist"
