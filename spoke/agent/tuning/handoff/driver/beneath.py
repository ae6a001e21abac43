"""Keeps TuneD from fighting the agent over a file that both of them set.

The agent's value holds. TuneD reads and writes the value beneath it: the one
that the agent puts back when it lets go of the file.
"""

import json
import os

from state import STATE_DIR
from tuned.utils.commands import commands

HELD_FILE = STATE_DIR + "/held.json"


class Beneath:
    def __init__(self):
        self.version = None
        # By real path: the agent's name for the file, and the value beneath.
        self.held = {}
        self.written = {}
        self.news = {}

        read_file, write_to_file = commands.read_file, commands.write_to_file

        def read(cmd, path, *args, **kwargs):
            name, value = self.find(path)
            return self.written.get(name, value) + "\n" if name else read_file(cmd, path, *args, **kwargs)

        def write(cmd, path, data, *args, **kwargs):
            name, _ = self.find(path)
            if not name:
                return write_to_file(cmd, path, data, *args, **kwargs)
            self.written[name] = self.news[name] = str(data).strip()
            return True

        commands.read_file, commands.write_to_file = read, write

    def find(self, path):
        try:
            with open(HELD_FILE) as file:
                stat = os.fstat(file.fileno())
                if self.version != (stat.st_ino, stat.st_mtime_ns):
                    self.version, values = (stat.st_ino, stat.st_mtime_ns), json.load(file)
                    self.held = {os.path.realpath(name): (name, value) for name, value in values.items()}
                    self.written = {name: value for name, value in self.written.items() if name in values}
        except FileNotFoundError:
            self.version, self.held, self.written = None, {}, {}
        return self.held.get(os.path.realpath(path), (None, None))

    def take_news(self):
        news, self.news = self.news, {}
        return news
