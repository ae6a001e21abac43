#!/usr/bin/env bash
# Prints a folder that holds prometheus and promtool. If they are not on PATH,
# it unpacks the distribution's package into .tools/, which needs no root and
# starts no service. conda-forge's package has no promtool.
set -euo pipefail

dir=$(cd "$(dirname "$0")/.." && pwd)/.tools/prometheus
programs=(prometheus promtool)

from_path() {
  local found
  command -v prometheus >/dev/null && command -v promtool >/dev/null || return 1
  mkdir -p "$dir-path"
  for program in "${programs[@]}"; do
    found=$(command -v "$program")
    [ "$found" -ef "$dir-path/$program" ] || ln -sf "$found" "$dir-path/$program"
  done
  echo "$dir-path"
}

# The package lists are the script's own, so the machine's stay as they are.
download() (
  command -v apt-get >/dev/null || return 1
  echo "Fetching Prometheus with apt-get" >&2
  mkdir -p "$(dirname "$dir")"
  scratch=$(mktemp -d "$dir.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch" && mkdir -p lists/partial cache || return 1
  apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2 && "${apt[@]}" download prometheus >&2 && dpkg-deb --extract prometheus_*.deb root || return 1
  # Newer releases have a package for each.
  if [ ! -x root/usr/bin/promtool ]; then
    "${apt[@]}" download promtool >&2 && dpkg-deb --extract promtool_*.deb root || return 1
  fi
  mv -T root/usr/bin "$dir" || [ -x "$dir/promtool" ]
)

if from_path; then
  :
elif [ -x "$dir/promtool" ] || download; then
  echo "$dir"
else
  echo "Found no prometheus and promtool. Put both on PATH: brew install prometheus, apt-get install prometheus, or a release from prometheus.io." >&2
  exit 1
fi
