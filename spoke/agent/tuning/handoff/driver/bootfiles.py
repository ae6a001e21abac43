"""Guards the node's files that TuneD edits: it writes them in place, and its rollback leaves traces."""

import contextlib
import os

from tuned import consts
from tuned.utils.commands import commands

FILES = {
    "bootloader": [*consts.GRUB2_CFG_FILES, consts.GRUB2_DEFAULT_ENV_FILE],
    "irqbalance": [consts.IRQBALANCE_SYSCONFIG_FILE],
    "modules": [consts.MODULES_FILE],
    "systemd": [consts.SYSTEMD_SYSTEM_CONF_FILE],
}


def write_atomically():
    """Has TuneD replace these files whole, so that a killed agent cannot leave half a grub.cfg."""
    write_to_file = commands.write_to_file

    def replace(cmd, path, data, *args, **kwargs):
        if not any(path in paths for paths in FILES.values()):
            return write_to_file(cmd, path, data, *args, **kwargs)
        try:
            write(path, data.encode())
        except OSError as error:
            cmd._error(f"cannot write {path}: {error.strerror}")
            return False
        return True

    commands.write_to_file = replace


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
    path = os.path.realpath(path)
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
