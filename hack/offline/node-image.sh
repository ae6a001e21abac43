#!/usr/bin/env bash
# Assembles a kind node image, offline/node:v1, in the engine of engine.sh: from
# Debian's packages, conda-forge's Kubernetes and CoreDNS, and etcd's Go module.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
. "$here/parts.sh"

# kubeadm's flags and probes need a newer etcd than conda-forge's.
etcd=v3.6.17

kubernetes=$("$here/../control-plane.sh")
version=$("$kubernetes/kubeadm" version --output short)

if [ ! -x "$parts/etcd/etcd" ]; then
  mkdir -p "$parts/etcd"
  (cd "$parts/etcd" && rm -f go.mod && go mod init etcd && go get go.etcd.io/etcd/server/v3@$etcd && go build -o etcd go.etcd.io/etcd/server/v3)
fi
[ -x "$parts/coredns/bin/coredns" ] || micromamba create --quiet --yes --prefix "$parts/coredns" --override-channels --channel conda-forge coredns

debian offline/shell:v1 essential iptables,iproute2,conntrack
debian offline/systemd:v1 minbase systemd,systemd-sysv,dbus,containerd,runc,containernetworking-plugins,iptables,iproute2,conntrack,jq,procps,ethtool,mount,ca-certificates

mapfile -t images < <("$kubernetes/kubeadm" config images list --kubernetes-version "$version")
for image in "${images[@]}"; do
  name=${image##*/} name=${name%:*}
  case $name in
  pause) pause=$image && docker build --quiet --tag "$image" - <<<$'FROM offline/shell:v1\nENTRYPOINT ["sleep", "infinity"]' ;;
  # This CoreDNS is older than the cache's option `disable`, and a pipe cannot be reloaded.
  coredns) program "$image" "$parts/coredns/bin/coredns" \
    'ENTRYPOINT ["bash", "-c", "exec coredns -conf <(grep -v -e disable -e reload /etc/coredns/Corefile)"]' ;;
  etcd) program "$image" "$parts/etcd/etcd" ;;
  *) program "$image" "$kubernetes/$name" ;;
  esac
done

root=$parts/node
rm -rf "$root"
cp -r "$here/node" "$root"
cp "$here/guarded-runc" "$kubernetes"/{kubeadm,kubectl,kubelet} "$root/usr/local/bin/"
sed -i "s|@PAUSE@|$pause|" "$root/etc/containerd/config.toml"
echo "$version" >"$root/kind/version"
docker save offline/shell:v1 "${images[@]}" >"$root/kind/images.tar"

docker build --quiet --tag offline/node:v1 --file - "$root" <<'END'
FROM offline/systemd:v1
COPY . /
RUN systemctl enable kubelet containerd \
    && systemctl mask getty.target console-getty.service systemd-sysctl.service systemd-modules-load.service \
       systemd-binfmt.service systemd-random-seed.service systemd-pstore.service systemd-logind.service \
       systemd-journald-audit.socket proc-sys-fs-binfmt_misc.automount dev-hugepages.mount sys-fs-fuse-connections.mount \
       sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
    && sed -i '/^Limit\|^OOMScoreAdjust\|modprobe/d' /lib/systemd/system/containerd.service \
    && echo ReadKMsg=no >>/etc/systemd/journald.conf \
    && rm -f /etc/machine-id /var/lib/dbus/machine-id
ENV container=docker
STOPSIGNAL SIGRTMIN+3
ENTRYPOINT ["/usr/local/bin/boot"]
END
