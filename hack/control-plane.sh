#!/usr/bin/env bash
# Prints a folder that holds etcd, kube-apiserver and kubectl, and fetches them
# into .tools/ if this machine has none.
set -euo pipefail

kubernetes=1.34.3
etcd=3.4.16
# setup-envtest serves only some patch releases.
envtest_kubernetes=1.34.1
setup_envtest=v0.25.3

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
programs=(etcd kube-apiserver kubectl)

holds_all() {
  for program in "${programs[@]}"; do
    [ -x "$1/$program" ] || return 1
  done
}

from_path() {
  local dir=$tools/control-plane-path found
  for program in "${programs[@]}"; do
    command -v "$program" >/dev/null || return 1
  done
  mkdir -p "$dir"
  for program in "${programs[@]}"; do
    found=$(command -v "$program")
    [ "$found" -ef "$dir/$program" ] || ln -sf "$found" "$dir/$program"
  done
  echo "$dir"
}

from_conda() {
  local prefix=$tools/control-plane-$kubernetes-$etcd
  if ! holds_all "$prefix/bin"; then
    command -v micromamba >/dev/null || return 1
    echo "Fetching Kubernetes $kubernetes and etcd $etcd from conda-forge" >&2
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
      "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" "etcd=$etcd" >&2 || return 1
  fi
  echo "$prefix/bin"
}

from_envtest() {
  local dir=$tools/setup-envtest-$setup_envtest
  [ -x "$dir/setup-envtest" ] ||
    GOBIN=$dir go install "sigs.k8s.io/controller-runtime/tools/setup-envtest@$setup_envtest" >&2 || return 1
  "$dir/setup-envtest" use "$envtest_kubernetes" --bin-dir "$tools/envtest" --print path
}

if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
  if ! holds_all "$KUBEBUILDER_ASSETS"; then
    echo "KUBEBUILDER_ASSETS is $KUBEBUILDER_ASSETS, which lacks one of: ${programs[*]}. Unset it to have them fetched." >&2
    exit 1
  fi
  cd "$KUBEBUILDER_ASSETS" && pwd
elif ! from_path && ! from_conda && ! from_envtest; then
  echo "Could not fetch ${programs[*]}. Put them on PATH, or in a folder named by KUBEBUILDER_ASSETS." >&2
  exit 1
fi
