#!/usr/bin/env bash
# Prints a folder with the files of the guest of `make test-vm`, and builds it from Debian 12's
# packages the first time. It is a node without TuneD, and has the agent's image below /agent.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$PWD/.tools/vm-root-$(cat hack/vm-root.sh Dockerfile | sha256sum | cut -c -12)

bootstrap() {
  mmdebstrap --quiet --architectures amd64 --variant essential \
    --dpkgopt 'path-exclude=/usr/share/doc/*' --dpkgopt 'path-exclude=/usr/share/locale/*' "$@" >&2
}

if [ ! -d "$dir" ]; then
  command -v mmdebstrap >/dev/null || { echo 'Found no mmdebstrap: apt-get install mmdebstrap' >&2; exit 1; }
  echo "Building the guest's files, which takes some minutes" >&2
  mkdir -p .tools
  scratch=$(mktemp -d "$dir.XXXXXX")
  trap 'rm -rf --one-file-system "$scratch"' EXIT
  chmod 755 "$scratch"

  # The kernel has drivers for the guest's disk, so an empty program stands in for the initrd's builder.
  # shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1.
  bootstrap --include linux-image-cloud-amd64,grub2-common,grub-pc-bin,containerd,iproute2,kmod,procps,mount \
    --essential-hook 'chroot "$1" dpkg-divert --quiet --no-rename /usr/sbin/update-initramfs' \
    --essential-hook 'ln -s /bin/true "$1/usr/sbin/update-initramfs"' bookworm "$scratch/root"
  bootstrap --include "$(sed -n 's/^ *\(ca-certificates .* tuned\) \\$/\1/p' Dockerfile | tr ' ' ,)" bookworm "$scratch/root/agent"

  # QEMU starts this GRUB, which reads /boot/grub/grub.cfg from the disk.
  mkdir -p "$scratch/root/boot/grub"
  cp -r "$scratch/root/usr/lib/grub/i386-pc" "$scratch/root/boot/grub/"
  chroot "$scratch/root" grub-mkimage --format i386-pc --prefix '(hd0)/boot/grub' --output /boot/grub/core.img biosdisk ext2
  mv -T "$scratch/root" "$dir"
fi
echo "$dir"
