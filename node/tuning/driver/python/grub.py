"""Keeps TuneD's kernel arguments in a grub.cfg that the node generates anew, as it does for each new kernel.

TuneD leaves that to a script of its own in /etc/grub.d, which only the agent's image has.
"""

import os

import bootfiles
from plugin import Plugin
from state import read
from tuned import consts

# It runs after the 00_tuned of a TuneD that is installed on the node, which would empty the variables.
SCRIPT = "/host/etc/grub.d/01_hubward"

# Cloud images have a file here that replaces the line which TuneD adds to /etc/default/grub.
DEFAULTS = "/etc/default/grub.d/zz-hubward.cfg"

HEADER = "# Hubward's node agent keeps this file for a Tuning's [bootloader], and removes it afterwards.\n"

USE_VARIABLE = r"""case "$GRUB_CMDLINE_LINUX_DEFAULT" in
*'$tuned_params'*) ;;
*) GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT \$tuned_params" ;;
esac
"""


class Bootloader(Plugin):
    def __init__(self, state, sections):
        super().__init__(state, sections)
        # "lines" set GRUB's variables, "configs" are the files into which TuneD has put them, and "unwritable" those of files() that failed.
        self.applied = state.table("grub")

    def apply(self, keep):
        super().apply(keep)
        plugin = self.plugin
        self.applied.update(lines=[], configs=[], unwritable=[])
        if not plugin or plugin._skip_grub_config_val or not (plugin._cmdline_val or plugin._initrd_val):
            return
        self.applied["lines"] = [f'set {consts.GRUB2_TUNED_VAR}="{plugin._cmdline_val}"', f'set {consts.GRUB2_TUNED_INITRD_VAR}="{plugin._initrd_val}"']
        for path in plugin._grub2_cfg_file_names:
            if self.is_patched(path):
                self.applied["configs"].append(path)
            else:
                plugin._cmd._error(f"cannot patch {path}: give the kernel these arguments yourself")
        for path, (content, mode) in self.files().items():
            try:
                bootfiles.write(path, content, mode)
            except OSError as error:
                self.applied["unwritable"].append(path)
                plugin._cmd._error(f"cannot write {path.removeprefix('/host')}, so a new kernel would lack the arguments: {error.strerror}")

    def is_intact(self):
        return "configs" in self.applied and all(map(self.is_patched, self.applied["configs"])) \
            and all(read(path) == content for path, (content, _) in self.files().items() if path not in self.applied["unwritable"])

    def undo(self, keep):
        for path in (SCRIPT, DEFAULTS):
            bootfiles.write(path, None)
        super().undo(keep)
        self.applied.clear()

    def is_patched(self, path):
        config = (read(path) or b"").decode(errors="replace")
        return all(line in config for line in self.applied["lines"]) and f"${consts.GRUB2_TUNED_VAR}" in config

    def files(self):
        """Returns the content and the mode of each file that this node needs."""
        if not self.applied["configs"]:
            return {}
        # A submenu sees only the variables that are exported.
        lines = "\n".join([*self.applied["lines"], f"export {consts.GRUB2_TUNED_VAR} {consts.GRUB2_TUNED_INITRD_VAR}"])
        files = {SCRIPT: (f"#!/bin/sh\n{HEADER}cat <<'END'\n{lines}\nEND\n", 0o755), DEFAULTS: (HEADER + USE_VARIABLE, 0o644)}
        return {path: (text.encode(), mode) for path, (text, mode) in files.items() if os.path.isdir(os.path.dirname(path))}
