"""Takes the node from the sections that TuneD last applied to the ones wanted now."""

import bootfiles
import log
import special
from state import State

# What these plugins write is read at boot, so until then it cannot verify.
BOOT_PLUGINS = ("bootloader", "modules")

# The options that matter only with dynamic tuning, which is off.
DYNAMIC_OPTIONS = ("dynamic", "load_threshold", "latency_low", "latency_high")

MAX_MESSAGE = 400


class Engine:
    def __init__(self, boot_id, expect_state):
        self.state = State(boot_id)
        self.state_lost = expect_state and not self.state.plugins
        self.running = {}
        self.not_undone = []
        self.not_repaired = []

    def converge(self, sections, retry):
        wanted = {}
        for section in sections:
            wanted.setdefault(section["plugin"], []).append(section)

        outdated = [name for name, record in self.state.plugins.items()
                    if record["sections"] != wanted.get(name) or name in retry or record.get("not_undone")]
        bootfiles.remove_temporaries(self.state, outdated + self.state.interrupted)
        for name in reversed(outdated):
            self.undo(name, wanted.get(name, []))

        for name, sections in wanted.items():
            record = self.state.plugins.setdefault(name, self.new_record(sections, []))
            with log.collect() as lines:
                plugin = self.running[name] = self.start(name, sections, lines)
                if record["done"] and plugin.is_intact():
                    plugin.resume()
                    continue
                first_time, record["started"], record["active"] = not record["started"], True, bool(plugin.instances)
                # After a lost record, the files already have TuneD's edits, and are no originals.
                with bootfiles.recording(self.state, name, first_time and not self.state_lost):
                    plugin.apply(keep=record["holding"])
            self.verify(name, lines)
        self.state.save()

    def start(self, name, sections, lines):
        plugin = special.create(self.state, name, sections)
        if self.state.plugins[name]["active"] and not plugin.instances:
            # Going on would lose the originals of what it has changed.
            raise RuntimeError(f"[{name}] has changed the node, and no longer starts: " + "; ".join(text for _, text in lines))
        return plugin

    def new_record(self, sections, holding):
        return {
            "sections": sections,
            "since": self.state.boot_id,  # the boot in which the sections last changed
            "started": False,  # applying has begun, in any boot
            "active": False,  # the plugin has run in this boot
            "done": False,  # applying has ended in this boot
            "holding": holding,  # the settings that verified then
            "findings": [],
            "not_undone": [],  # earlier sections, with their findings, that could not be undone
        }

    def undo(self, name, next_sections):
        old = self.state.plugins[name]
        keep = unchanged(old, next_sections)
        failed = []
        for applied in [{"sections": old["sections"], "findings": old["findings"]}, *old.get("not_undone", [])]:
            snapshot = self.state.snapshot()
            errors = self.roll_back(name, applied, keep)
            self.not_undone += [finding(name, "failure", f"while undoing: {text}; mend that, or reboot the node") for text in errors]
            # It is tried again, and reported, until it works or the node reboots.
            if errors and old["active"]:
                self.state.recall(snapshot)
                failed += [applied] if applied["sections"] != next_sections else []

        if next_sections:
            self.state.plugins[name] = {**self.new_record(next_sections, keep), "not_undone": failed}
            if next_sections == old["sections"]:
                self.state.plugins[name]["since"] = old["since"]
        elif failed:
            old.update(failed[0], not_undone=failed[1:], done=False, holding=[])
        else:
            del self.state.plugins[name]
        self.state.save()

    def roll_back(self, name, applied, keep):
        """Returns the errors, less those that applying had too: what was never set needs no undoing."""
        self.state.repair()
        with log.collect() as lines:
            plugin = self.start(name, applied["sections"], lines)
        with log.collect() as lines, bootfiles.restoring(self.state, name):
            plugin.undo(keep)
        # A node without GRUB has nothing to undo, whatever the plugin says.
        if name == "bootloader" and not getattr(plugin.plugin, "_grub2_cfg_file_names", None):
            return []
        known = [found["message"] for found in applied["findings"]]
        # Stock profiles ask for much that a node lacks, so only a refused write counts for them.
        return [text for is_error, text in lines
                if is_error and text[:MAX_MESSAGE] not in known and (is_own(applied["sections"]) or text.startswith("Writing to file"))]

    def verify(self, name, applying):
        record, plugin = self.state.plugins[name], self.running[name]
        record["holding"] = []
        with log.collect() as verifying:
            plugin.verify_rest()
        for setting in plugin.settings():
            lines, holds = plugin.verify(setting)
            verifying += lines
            if holds:
                record["holding"].append(setting)
        record["findings"] = to_findings(name, record["sections"], applying, verifying, fresh=record["since"] == self.state.boot_id)
        record["done"] = True
        self.state.save()

    def repair(self):
        """Sets back the settings that held once and no longer do."""
        self.state.repair()
        repairs, self.not_repaired = [], []
        for name, plugin in self.running.items():
            if not plugin.is_intact():
                with log.collect() as lines, bootfiles.recording(self.state, name, first_time=False):
                    plugin.apply(keep=[])
                self.verify(name, lines)
                if not any(is_error for is_error, _ in lines):
                    repairs.append(f"the files of [{name}] were changed, and TuneD has set them back")
            for setting in self.state.plugins[name]["holding"]:
                if setting not in plugin.settings() or plugin.verify(setting)[1]:
                    continue
                with log.collect():
                    plugin.set(setting)
                if plugin.verify(setting)[1]:
                    repairs.append("[%s] %s was changed, and TuneD has set it back" % setting)
                else:
                    self.not_repaired.append(finding(name, "failure", f"{setting[1]} was changed, and cannot be set back"))
        return repairs

    def findings(self):
        return self.not_undone + self.not_repaired + [found for name in self.running for found in self.state.plugins[name]["findings"]]

    def close(self):
        """Waits for a save that one of TuneD's threads may have begun, and allows no other."""
        self.state.lock.acquire()


def unchanged(record, sections):
    """Returns the settings that hold, and that the new sections leave as they are."""
    def describe(sections, setting):
        name, option = setting
        # A section's devices depend on those that the sections before it took.
        devices = [(s["name"], [pair for pair in s["options"] if pair[0].startswith("devices")]) for s in sections]
        return devices, [dict(s["options"]).get(option) for s in sections if s["name"] == name]

    return [setting for setting in record["holding"] if describe(record["sections"], setting) == describe(sections, setting)]


def to_findings(name, sections, applying, verifying, fresh):
    """Turns log lines into findings. fresh says that the node has not booted since the sections changed."""
    options = [key for section in sections for key, _ in section["options"]]
    differences = [text for is_error, text in verifying if is_error]
    findings = []
    if name == "bootloader" and not differences and all(key.startswith("cmdline") or key == "skip_grub_config" for key in options) \
            and not any("skipping plugin" in text for _, text in applying):
        applying = []  # the kernel has the arguments, whoever gave them
    written = not any(is_error for is_error, _ in applying)
    if fresh and written and name in BOOT_PLUGINS:
        findings += [finding(name, "reboot", text) for text in differences]
        verifying = [line for line in verifying if not line[0]]
    if fresh and written and (name == "systemd" or any(key.startswith("initrd_add") for key in options)):
        findings.append(finding(name, "reboot", "the change is read at boot"))

    findings += [finding(name, "failure" if is_error and is_own(sections) else "note", text) for is_error, text in applying + verifying]
    findings += [finding(name, "note", f"{key} has no effect, as dynamic tuning is off") for key in options if key in DYNAMIC_OPTIONS]
    return [found for i, found in enumerate(findings[:100]) if found not in findings[:i]]


def is_own(sections):
    return not all(section.get("stock") for section in sections)


def finding(plugin, level, message):
    return {"plugin": plugin, "level": level, "message": message[:MAX_MESSAGE]}
