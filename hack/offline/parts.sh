# shellcheck shell=bash
# How the scripts beside this one make images with no registry to pull from.

parts=${HUBWARD_ENGINE_DIR:-/var/tmp/hubward-engine}/parts
mkdir -p "$parts"
path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

docker() {
  "$(dirname "${BASH_SOURCE[0]}")/engine.sh" run env DOCKER_BUILDKIT=0 /usr/bin/docker "$@"
}

# rootfs NAME VARIANT PACKAGES prints the path of a tar of Debian bookworm, which it makes once.
rootfs() {
  local tar=$parts/${1//[\/:]/-}.tar
  if [ ! -s "$tar" ]; then
    mmdebstrap --quiet --variant "$2" --include "$3" --format tar \
      --dpkgopt 'path-exclude=/usr/share/doc/*' --dpkgopt 'path-exclude=/usr/share/locale/*' bookworm "$tar.part" >&2 || return
    mv "$tar.part" "$tar"
  fi
  echo "$tar"
}

# debian IMAGE VARIANT PACKAGES [LINE] makes an image of that, unless it exists.
debian() {
  docker image inspect "$1" >/dev/null 2>&1 ||
    docker import --change "ENV PATH=$path" ${4:+--change "$4"} "$(rootfs "$1" "$2" "$3")" "$1"
}

# program IMAGE FILE [LINE] makes an image with FILE on its PATH. LINE ends its Dockerfile.
program() {
  local context
  context=$(mktemp --directory --tmpdir="$parts")
  cp "$2" "$context/"
  printf 'FROM offline/shell:v1\nCOPY %s /usr/local/bin/\n%s\n' "$(basename "$2")" "${3:-}" >"$context/Dockerfile"
  docker build --quiet --tag "$1" "$context"
  rm -r "$context"
}
