"""One TuneD plugin with its instances, driven option by option where TuneD allows it."""

import contextlib
import copy

import log
from tuned import hardware, monitors, plugins, storage, units
from tuned.profiles.unit import Unit
from tuned.utils.global_config import GlobalConfig


class FinalValues:
    """Stands in for TuneD's variables. The agent has expanded and checked every value."""

    def __init__(self, environment):
        self.environment = environment

    def expand(self, value):
        return None if value is None else str(value)

    def get_env(self):
        return self.environment


class Plugin:
    """A setting is a pair of a section's name and an option that TuneD can get, set and verify by itself."""

    def __init__(self, state, sections):
        self.given = {section["name"]: dict(section["options"]) for section in sections}
        config = GlobalConfig()
        inventory = hardware.Inventory()
        monitor_repository = monitors.Repository()
        environment = {"TUNED_" + name: value for section in sections for name, value in section.get("variables", {}).items()}
        repository = plugins.Repository(
            monitor_repository, storage.Factory(state), inventory, hardware.DeviceMatcher(),
            hardware.DeviceMatcherUdev(), plugins.instance.Factory(), config, FinalValues(environment))
        self.manager = units.Manager(repository, monitor_repository, 0, inventory, config)

        state.hidden = True
        self.manager._try_call("start", None, self.manager.create, {section["name"]: unit(section) for section in sections})
        state.hidden = False
        self.instances = self.manager.instances
        self.plugin = self.instances[0].plugin if self.instances else None

    def settings(self):
        return [(instance.name, name) for instance in self.instances if instance.active
                for name, command in self.plugin._commands.items()
                if not command["custom"] and name in self.given[instance.name]]

    def apply(self, keep):
        for instance in self.instances:
            with self.without(instance, keep):
                self.manager._try_call("apply", None, instance.apply_tuning)

    def resume(self):
        """Takes over what an earlier driver applied."""
        for instance in self.instances:
            self.adopt(instance)

    def is_intact(self):
        """Whether the part of its work that is no setting is still in place, where the driver can tell."""
        return True

    def undo(self, keep):
        for instance in reversed(self.instances):
            self.adopt(instance)
            with self.without(instance, keep):
                self.manager._try_call("undo", None, instance.unapply_tuning, True)
        self.manager._hardware_inventory.stop_processing_events()
        self.manager.destroy_all()

    def verify(self, setting):
        """Returns what TuneD logs about a setting, and whether it holds."""
        view, instance = self.only(setting)
        with log.collect() as lines:
            holds = self.manager._try_call("verify", False, lambda: False not in (
                view._verify_all_non_device_commands(instance, True),
                view._verify_all_device_commands(instance, instance.processed_devices.copy(), True)))
        # TuneD says nothing of a bound that is met, nor of a setting that no device has.
        if holds and not lines and not lines.passed and not str(instance.options[setting[1]]).startswith(("<", ">")):
            lines.append((False, f"{setting[1]} cannot be verified, so the hardware may lack it"))
        return lines, holds and not lines

    def verify_rest(self):
        for instance in self.instances:
            with self.without(instance, self.settings()):
                self.manager._try_call("verify", None, instance.verify_tuning, True)

    def set(self, setting):
        view, instance = self.only(setting)
        view._execute_all_non_device_commands(instance)
        view._execute_all_device_commands(instance, instance.processed_devices.copy())

    @staticmethod
    def adopt(instance):
        instance.processed_devices.update(instance.assigned_devices)
        instance.assigned_devices.clear()

    def only(self, setting):
        section, option = setting
        view = copy.copy(self.plugin)
        view._commands = {option: self.plugin._commands[option]}
        return view, next(instance for instance in self.instances if instance.name == section)

    @contextlib.contextmanager
    def without(self, instance, settings):
        commands = self.plugin._commands
        self.plugin._commands = {name: command for name, command in commands.items() if (instance.name, name) not in settings}
        try:
            yield
        finally:
            self.plugin._commands = commands


def unit(section):
    options = dict(section["options"], type=section["plugin"])
    if "script" in options:
        options["script"] = options["script"].split("\n")
    return Unit(section["name"], options)
