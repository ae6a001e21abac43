"""Puts back the node's files that TuneD edits, as its own rollback leaves traces."""

import contextlib
import os

from tuned import consts

FILES = {
    "bootloader": [*consts.GRUB2_CFG_FILES, consts.GRUB2_DEFAULT_ENV_FILE],
    "irqbalance": [consts.IRQBALANCE_SYSCONFIG_FILE],
    "modules": [consts.MODULES_FILE],
    "systemd": [consts.SYSTEMD_SYSTEM_CONF_FILE],
}


@contextlib.contextmanager
def recording(state, plugin, first_time):
    forget_edited(state, plugin)
    paths = [path for path in FILES.get(plugin, []) if path in state.files or first_time]
    for path in paths:
        state.files.setdefault(path, {"before": read(path), "after": read(path)})
    state.save()
    yield
    for path in paths:
        state.files[path]["after"] = read(path)


@contextlib.contextmanager
def restoring(state, plugin):
    forget_edited(state, plugin)
    yield
    for path in FILES.get(plugin, []):
        if path in state.files:
            write(path, state.files.pop(path)["before"])


def forget_edited(state, plugin):
    """A file that someone has edited since is theirs, and gets only TuneD's rollback."""
    for path in FILES.get(plugin, []):
        if path in state.files and read(path) != state.files[path]["after"]:
            del state.files[path]


def read(path):
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None


def write(path, content):
    if content == read(path):
        return
    if content is None:
        os.remove(path)
        return
    with open(path + consts.TMP_FILE_SUFFIX, "wb") as file:
        os.fchmod(file.fileno(), os.stat(path).st_mode if os.path.exists(path) else 0o644)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)
