# shellcheck shell=bash
# How the scripts beside this one make images with no registry to pull from.

parts=${HUBWARD_ENGINE_DIR:-/var/tmp/hubward-engine}/parts
mkdir -p "$parts"

docker() {
  "$(dirname "${BASH_SOURCE[0]}")/engine.sh" run env DOCKER_BUILDKIT=0 /usr/bin/docker "$@"
}

# debian IMAGE VARIANT PACKAGES makes an image of Debian bookworm, unless it exists.
debian() {
  local tar=$parts/${1//[\/:]/-}.tar
  ! docker image inspect "$1" >/dev/null 2>&1 || return 0
  if [ ! -s "$tar" ]; then
    mmdebstrap --quiet --variant "$2" --include "$3" --format tar \
      --dpkgopt 'path-exclude=/usr/share/doc/*' --dpkgopt 'path-exclude=/usr/share/locale/*' bookworm "$tar.part"
    mv "$tar.part" "$tar"
  fi
  docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' "$tar" "$1"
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
