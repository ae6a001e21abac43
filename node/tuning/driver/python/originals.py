"""Keeps TuneD from fighting the agent over a file that both of them set.

The agent's value stays in the file. TuneD reads and writes the file's original
instead, which the agent restores when it stops setting the file.
"""

import contextlib
import json
import os

from state import BACKUP_DIR, STATE_DIR
from state import read as read_bytes
from tuned.utils.commands import commands

ORIGINALS_FILES = [STATE_DIR + "/held.json", BACKUP_DIR + "/held.json"]


class SharedOriginals:
    def __init__(self):
        self.contents = None
        # By real path: the agent's name for the file, and its original.
        self.originals = {}
        self.written = {}
        self.unreported = {}

        read_file, write_to_file = commands.read_file, commands.write_to_file

        def read(cmd, path, *args, **kwargs):
            name, value = self.find(path)
            return self.written.get(name, value) + "\n" if name else read_file(cmd, path, *args, **kwargs)

        def write(cmd, path, data, *args, **kwargs):
            name, _ = self.find(path)
            if not name:
                return write_to_file(cmd, path, data, *args, **kwargs)
            self.written[name] = self.unreported[name] = str(data).strip()
            return True

        commands.read_file, commands.write_to_file = read, write

    def find(self, path):
        contents = [read_bytes(name) for name in ORIGINALS_FILES]
        if contents != self.contents:
            self.contents, values = contents, parse(contents)
            if values is not None:
                self.originals = {os.path.realpath(name): (name, value) for name, value in values.items()}
                self.written = {name: value for name, value in self.written.items() if name in values}
        return self.originals.get(os.path.realpath(path), (None, None))

    def take_writes(self):
        writes, self.unreported = self.unreported, {}
        return writes


def parse(contents):
    """Returns the first sound copy, or None if all are damaged, which the agent repairs within a second."""
    for content in filter(None, contents):
        with contextlib.suppress(ValueError):
            if isinstance(values := json.loads(content), dict):
                return values
    return {} if all(content is None for content in contents) else None
