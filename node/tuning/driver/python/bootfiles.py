"""Guards the node's files that TuneD edits: it writes them in place, and its rollback leaves traces."""

import contextlib
import os

from state import read, remove, replace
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

    def write_whole(cmd, path, data, *args, **kwargs):
        if not any(path in paths for paths in FILES.values()):
            return write_to_file(cmd, path, data, *args, **kwargs)
        try:
            write(path, data.encode())
        except OSError as error:
            cmd._error(f"cannot write {path}: {error.strerror}")
            return False
        return True

    commands.write_to_file = write_whole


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
    state.note_plugin_files()


@contextlib.contextmanager
def restoring(state, plugin):
    forget_edited(state, plugin)
    yield
    state.note_plugin_files()
    for path in FILES.get(plugin, []):
        if path in state.files:
            write(path, state.files.pop(path)["before"])


def forget_edited(state, plugin):
    """A file that someone has edited since is theirs, and gets only TuneD's rollback."""
    for path in FILES.get(plugin, []):
        if path in state.files and read(path) != state.files[path]["after"]:
            del state.files[path]


def write(path, content, mode=0o644):
    path = os.path.realpath(path)
    if content == read(path):
        return
    if content is None:
        os.remove(path)
        return
    replace(path, temporary(path), content, os.stat(path).st_mode if os.path.exists(path) else mode)


def temporary(path):
    """Names a file that no administrator would, and that no program reads with its folder."""
    folder, name = os.path.split(os.path.realpath(path))
    return f"{folder}/.{name}.hubward-tmp"


def remove_temporaries(state, unfinished):
    """Removes what a killed driver left. unfinished are the plugins that it may have been at work on."""
    for plugin, paths in FILES.items():
        for path in paths:
            remove(temporary(path))
            # TuneD's systemd plugin uses this name, and drivers once did for all files. So might an
            # administrator, but not while the plugin was at work, which is after the last save.
            plain = os.path.realpath(path) + consts.TMP_FILE_SUFFIX
            if plugin in unfinished and os.path.isfile(plain) and os.stat(plain).st_mtime_ns >= state.saved_at:
                remove(plain)
