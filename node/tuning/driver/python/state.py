"""What the driver keeps on the node, so that a later one can go on or undo."""

import copy
import fcntl
import os
import pickle
import threading

from tuned import consts
from tuned.storage.interfaces import Provider

# Links to the node's folders for the record and for its second copy.
STATE_DIR, BACKUP_DIR = consts.PERSISTENT_STORAGE_DIR, "/var/backups/tuned"
STATE_FILES = [STATE_DIR + "/state.pickle", BACKUP_DIR + "/state.pickle"]

# The systemd plugin keeps its original in a file of its own.
PLUGIN_FILES = [STATE_DIR + "/systemd"]


class State(Provider):
    """Also serves as TuneD's storage, to which a plugin gives a value before it changes it.

    The file outlives upgrades, so it holds plain data and TuneD's own types only.
    """

    def __init__(self, boot_id):
        # The driver of an agent that was just replaced may still be ending.
        os.makedirs(os.path.realpath(STATE_DIR), mode=0o700, exist_ok=True)
        fcntl.flock(os.open(STATE_DIR, os.O_RDONLY), fcntl.LOCK_EX)
        self.lock = threading.RLock()
        for path in STATE_FILES + PLUGIN_FILES:
            remove(path + ".new")

        # stored is what the files should hold. It is pickled again only after a
        # change, since equal data need not give equal bytes.
        self.stored, self.saved_at, data = load()
        self.saved = None
        # By path: the content of those PLUGIN_FILES that exist.
        self.plugin_files = data.get("plugin_files", {})

        self.boot_id = boot_id
        rebooted = data.get("boot_id") != boot_id
        # By plugin: its sections, and how applying them went.
        self.plugins = data.get("plugins", {})
        self.interrupted = [name for name, record in self.plugins.items() if not record["done"]]
        # By path: a file's content before TuneD edited it, and after.
        self.files = data.get("files", {})
        self.originals = {} if rebooted else data["originals"]
        if rebooted:
            for record in self.plugins.values():
                record.update(active=False, done=False, holding=[], not_undone=[])
        else:
            self.saved = self.content()

        # While hidden, plugins find no originals. The scheduler would otherwise
        # take them for the remains of a crash, and roll back.
        self.hidden = False
        self.repair()
        self.note_plugin_files()

    def content(self):
        return pickle.dumps({"boot_id": self.boot_id, "plugins": self.plugins, "files": self.files, "originals": self.originals,
                             "plugin_files": self.plugin_files})

    def save(self):
        with self.lock:
            content = self.content()
            if content != self.saved:
                self.stored, self.saved = content if self.plugins else None, content
            # A backup that outlived the first copy would be taken for a lost record.
            for path in STATE_FILES if self.stored else reversed(STATE_FILES):
                store(path, self.stored)

    def repair(self):
        """Writes again whatever has been deleted or damaged."""
        with self.lock:
            for path in STATE_FILES:
                store(path, self.stored)
            for path, content in self.plugin_files.items():
                store(path, content)

    def note_plugin_files(self):
        self.plugin_files = {path: read(path) for path in PLUGIN_FILES if os.path.exists(path)}

    def snapshot(self):
        with self.lock:
            return {key: copy.copy(value) for key, value in self.originals.items()}, dict(self.plugin_files)

    def recall(self, snapshot):
        """Takes back the originals that TuneD has dropped, which it does also if it could not restore them."""
        with self.lock:
            self.originals.update(snapshot[0])
            self.plugin_files.update(snapshot[1])
            self.repair()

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


def load():
    """Returns the bytes, the time and the data of the first copy that makes sense."""
    for path in STATE_FILES:
        content = read(path)
        try:
            data = pickle.loads(content)
            if data["plugins"] and all(isinstance(data[key], dict) for key in ("plugins", "files", "originals")):
                return content, os.stat(path).st_mtime_ns, data
        except ImportError:
            raise  # The record is sound, and this TuneD lacks one of its types.
        except Exception:  # Damaged bytes make pickle raise almost anything.
            continue
    return None, 0, {}


def store(path, content):
    """Makes a file hold content, or removes it for None."""
    if read(path) == content:
        return
    if content is None:
        remove(path)
        return
    try:
        os.makedirs(os.path.realpath(os.path.dirname(path)), mode=0o700, exist_ok=True)
        replace(path, path + ".new", content, 0o600)
    except OSError:
        # A node whose root is read-only does without the copy. A stale one would mislead.
        if not path.startswith(BACKUP_DIR) or os.path.lexists(path):
            raise


def replace(path, temporary, content, mode):
    try:
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            os.fchmod(file.fileno(), mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        remove(temporary)


def read(path):
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None


def remove(path):
    if os.path.lexists(path):
        os.remove(path)
