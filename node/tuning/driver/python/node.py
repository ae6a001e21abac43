"""Moves this process into a root made of the agent's programs and the node's state."""

import ctypes
import os

CLONE_NEWNS = 0x20000
MS_BIND, MS_REC, MS_SLAVE = 0x1000, 0x4000, 0x80000

# What TuneD and the programs that it starts need of the agent's image.
IMAGE_PATHS = ["/usr", "/bin", "/sbin", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/grub.d"]

# With reapply_sysctl, TuneD would write the node's sysctl.d over the Tunings.
# With dynamic_tuning, it would slow down idle disks and network cards.
CONFIGURATION = "daemon = 1\ndynamic_tuning = 0\nreapply_sysctl = 0\n"

libc = ctypes.CDLL(None, use_errno=True)


def enter(node_root, mounts, links):
    """mounts and links map each path in the new root to where the agent finds it.

    A link, unlike a mount, still leads to a folder that was deleted and made again.
    """
    check(libc.unshare(CLONE_NEWNS), "making a mount namespace")
    mount("none", "/", None, MS_REC | MS_SLAVE)

    root = os.path.abspath("root")
    os.mkdir(root)
    mount("tmpfs", root, b"tmpfs", 0)
    for folder in ["/tmp", "/lib", "/etc/tuned"]:
        os.makedirs(root + folder)
    with open(root + "/etc/tuned/tuned-main.conf", "w") as file:
        file.write(CONFIGURATION)
    with open(root + "/etc/tuned/bootcmdline", "w"):
        pass

    # /lib is the image's, but for the node's modules.
    for name in set(os.listdir("/usr/lib")) - {"modules"}:
        os.symlink("/usr/lib/" + name, root + "/lib/" + name)
    for target, source in {**{path: path for path in IMAGE_PATHS}, **mounts, "/host": node_root}.items():
        bind(source, root + target)

    for link, source in links.items():
        os.makedirs(os.path.dirname(root + link), exist_ok=True)
        os.symlink(os.path.join("/host", os.path.relpath(source, node_root)), root + link)

    os.chroot(root)
    os.chdir("/")


def bind(source, target):
    if os.path.isdir(source):
        os.makedirs(target)
    elif os.path.exists(source):
        os.mknod(target)
    else:
        return
    mount(source, target, None, MS_BIND | MS_REC)


def mount(source, target, kind, flags):
    check(libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), None), "mounting " + source)


def check(result, action):
    if result != 0:
        raise OSError(f"{action}: {os.strerror(ctypes.get_errno())}")
