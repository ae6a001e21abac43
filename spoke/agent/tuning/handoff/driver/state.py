"""What the driver keeps on the node, so that a later one can go on or undo."""

import fcntl
import os
import pickle
import threading

from tuned import consts
from tuned.storage.interfaces import Provider

STATE_DIR = consts.PERSISTENT_STORAGE_DIR
STATE_FILE = STATE_DIR + "/state.pickle"


class State(Provider):
    """Also serves as TuneD's storage, to which a plugin gives a value before it changes it.

    The file outlives upgrades, so it holds plain data and TuneD's own types only.
    """

    def __init__(self, boot_id):
        # The driver of an agent that was just replaced may still be ending.
        fcntl.flock(os.open(STATE_DIR, os.O_RDONLY), fcntl.LOCK_EX)
        self.lock = threading.RLock()
        self.saved = None
        data = {}
        if os.path.exists(STATE_FILE):
            with open(STATE_FILE, "rb") as file:
                data = pickle.load(file)

        self.boot_id = boot_id
        rebooted = data.get("boot_id") != boot_id
        # By plugin: its sections, and how applying them went.
        self.plugins = data.get("plugins", {})
        # By path: a file's content before TuneD edited it, and after.
        self.files = data.get("files", {})
        self.originals = {} if rebooted else data["originals"]
        if rebooted:
            for record in self.plugins.values():
                record.update(active=False, done=False, holding=[])
        else:
            self.saved = self.content()

        # While hidden, plugins find no originals. The scheduler would otherwise
        # take them for the remains of a crash, and roll back.
        self.hidden = False

    def content(self):
        return pickle.dumps({"boot_id": self.boot_id, "plugins": self.plugins, "files": self.files, "originals": self.originals})

    def save(self):
        with self.lock:
            content = self.content()
            if content == self.saved:
                return
            if self.plugins:
                with open(STATE_FILE + ".new", "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(STATE_FILE + ".new", STATE_FILE)
            elif os.path.exists(STATE_FILE):
                os.remove(STATE_FILE)
            self.saved = content

    def get(self, namespace, option, default=None):
        return default if self.hidden else self.originals.get((namespace, option), default)

    def set(self, namespace, option, value):
        # The first value is the original; a repair or a retry must not replace it.
        with self.lock:
            self.originals.setdefault((namespace, option), value)
            self.save()

    def table(self, name):
        """Returns a dictionary that is saved along with the originals."""
        return self.originals.setdefault(("hubward", name), {})

    def unset(self, namespace, option):
        with self.lock:
            self.originals.pop((namespace, option), None)
            self.save()
