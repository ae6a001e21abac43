#!/usr/bin/env bash
# A Docker engine for kind that cannot reach the network, nor the machine's
# kernel settings, devices or console. It needs root and cgroup v1.
#
#   engine.sh start | stop | run COMMAND...
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
state=${HUBWARD_ENGINE_DIR:-/var/tmp/hubward-engine}
cgroup=hubward-engine

# Prints the engine's folder in each hierarchy, beneath the caller's own.
cgroups() {
  local controller path
  while IFS=: read -r _ controller path; do
    controller=${controller#name=}
    echo "/sys/fs/cgroup/${controller:-unified}${path%/}/$cgroup"
  done </proc/self/cgroup
}

join_cgroups() {
  local folder limit
  while read -r folder; do
    mkdir -p "$folder"
    for limit in cpuset.cpus cpuset.mems; do
      [ ! -e "$folder/$limit" ] || [ -n "$(cat "$folder/$limit")" ] || cat "$folder/../$limit" >"$folder/$limit"
    done
    echo $$ >"$folder/cgroup.procs"
  done <"$state/cgroups"
}

# Docker gives a privileged container every device that it sees itself.
hide_devices() {
  local dev=$state/dev device
  mkdir -p "$dev"
  mount -t tmpfs -o mode=755 tmpfs "$dev"
  for device in null zero full random urandom tty; do cp -a "/dev/$device" "$dev/"; done
  mkdir "$dev/pts" "$dev/shm"
  mount -t devpts -o newinstance,ptmxmode=666 devpts "$dev/pts"
  ln -s pts/ptmx "$dev/ptmx"
  ln -s /proc/self/fd "$dev/fd"
  ln -s fd/0 "$dev/stdin" && ln -s fd/1 "$dev/stdout" && ln -s fd/2 "$dev/stderr"
  mount --move "$dev" /dev
}

# The engine's own cgroups become the roots of all that it can see.
confine_sys() {
  local controller
  mount -t tmpfs tmpfs /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controller _; do
    [ -n "$controller" ] || continue
    mkdir "/sys/fs/cgroup/${controller#name=}"
    mount -t cgroup -o "${controller/name=/none,name=}" cgroup "/sys/fs/cgroup/${controller#name=}"
  done </proc/self/cgroup
  for folder in /proc/sys/*; do
    [ "$folder" = /proc/sys/net ] || mount --bind -o ro "$folder" "$folder"
  done
}

serve() {
  hide_devices
  confine_sys
  mount -t tmpfs tmpfs /run
  # Docker writes a key to /etc/docker, and makes /lib/modules for kind.
  mkdir -p /etc/docker /lib/modules
  mount -t tmpfs tmpfs /etc/docker
  echo 'nameserver 127.0.0.1' >"$state/resolv.conf"
  mount --bind "$state/resolv.conf" /etc/resolv.conf
  mount --make-rshared /
  ip link set lo up
  dockerd --data-root "$state/docker" --oom-score-adjust 0 \
    --add-runtime "guarded=$here/guarded-runc" --default-runtime guarded &
  # As the first process, this one reaps, and takes all others with it.
  trap exit TERM
  wait
}

first_process() {
  local launcher
  launcher=$(cat "$state/pid" 2>/dev/null) && pgrep --parent "$launcher" --full "engine.sh serve"
}

run() {
  local pid
  pid=$(first_process) || { echo "The engine is not running: $0 start" >&2; exit 1; }
  exec nsenter --target "$pid" --net --mount --pid --wdns="$PWD" env -u DOCKER_HOST -u HTTP_PROXY -u HTTPS_PROXY -u http_proxy -u https_proxy "$@"
}

start() {
  ! first_process >/dev/null || return 0
  mkdir -p "$state"
  cgroups >"$state/cgroups"
  setsid --fork "$0" launch >"$state/log" 2>&1 </dev/null
  for _ in {1..120}; do
    (run docker info) >/dev/null 2>&1 && return
    sleep 0.5
  done
  echo "The engine did not start: see $state/log" >&2
  exit 1
}

launch() {
  echo $$ >"$state/pid"
  join_cgroups
  exec unshare --net --mount --pid --ipc --uts --cgroup --fork --mount-proc "$0" serve
}

stop() {
  local pid folder
  pid=$(first_process) || return 0
  kill "$pid"
  tail --pid "$(cat "$state/pid")" --follow /dev/null
  while read -r folder; do find "$folder" -depth -type d -delete; done <"$state/cgroups"
}

case ${1:-} in
start | stop | run | launch | serve) "$@" ;;
*) echo "Usage: $0 start | stop | run COMMAND..." >&2; exit 2 ;;
esac
