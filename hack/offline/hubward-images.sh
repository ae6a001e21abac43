#!/usr/bin/env bash
# Builds the Dockerfile with Buildah, which unlike the engine can reach Debian's
# packages, and gives the engine the images. The bases are this machine's Go and
# a fresh Debian.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
. "$here/parts.sh"
cd "$here/../.."

buildah() {
  BUILDAH_ISOLATION=chroot command buildah --root "$parts/buildah" --storage-driver overlay "$@"
}

if ! buildah inspect --type image offline/debian >/dev/null 2>&1; then
  base=$(buildah from scratch)
  buildah add --quiet "$base" "$(rootfs offline/debian minbase ca-certificates)" /
  buildah config --env "PATH=$path" "$base"
  buildah commit --quiet "$base" offline/debian
  buildah config --env "PATH=/usr/local/go/bin:$path" --env GOCACHE=/host/cache --env GOMODCACHE=/host/modules --env GOPROXY=off "$base"
  buildah commit --quiet --rm "$base" offline/go
fi

go mod download
for target in hub spoke node; do
  image=hubward-$target:offline
  buildah build --layers --target $target --tag "$image" \
    --build-arg GO_IMAGE=offline/go --build-arg DEBIAN_IMAGE=offline/debian --build-arg VERSION=offline \
    --volume "$(go env GOROOT):/usr/local/go:ro" --volume "$(go env GOCACHE):/host/cache" --volume "$(go env GOMODCACHE):/host/modules" .
  rm -f "$parts/image.tar"
  buildah push --quiet "$image" "docker-archive:$parts/image.tar:$image"
  docker load --input "$parts/image.tar"
done
