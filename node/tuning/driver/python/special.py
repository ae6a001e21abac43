"""The plugins that keep a part of their work in their process, which the driver must carry over."""

from grub import Bootloader
from plugin import Plugin


def create(state, name, sections):
    return {"bootloader": Bootloader, "cpu": CPU, "scheduler": Scheduler}.get(name, Plugin)(state, sections)


class CPU(Plugin):
    PSTATE = ("min_perf_pct", "max_perf_pct", "no_turbo")

    def __init__(self, state, sections):
        super().__init__(state, sections)
        self.pstate = state.table("intel_pstate")
        self.state = state

    def apply(self, keep):
        for instance in self.instances[:1]:
            for name in self.PSTATE:
                if self.plugin._has_intel_pstate and instance.options[name] is not None:
                    self.pstate.setdefault(name, self.plugin._get_intel_pstate_attr(name))
        self.state.save()
        super().apply(keep)

    def resume(self):
        super().resume()
        # The kernel honours a latency only while the file that asked for it is open.
        for instance in self.instances[:1]:
            if instance.options["force_latency"] is not None:
                self.plugin._set_latency(instance.options["force_latency"])

    def undo(self, keep):
        for name, value in self.pstate.items():
            setattr(self.plugin, f"_{name}_save", value)
        super().undo(keep)
        self.pstate.clear()


class Scheduler(Plugin):
    def __init__(self, state, sections):
        super().__init__(state, sections)
        if self.plugin:
            self.plugin._scheduler_original = self.plugin._storage.get(self.plugin._scheduler_storage_key, {})
            self.plugin._cgroups_original_affinity = state.table("cgroups")

    def resume(self):
        # The watch for new processes starts only as a part of applying, which
        # gives the running ones the priorities and CPUs that they have.
        if any(instance._runtime_tuning and key.startswith("group.") for instance in self.instances for key in instance.options):
            self.apply(keep=self.settings())
        else:
            super().resume()

    def undo(self, keep):
        for instance in self.instances:
            instance._runtime_tuning = False
            self.plugin._cgroup_mount_point = instance.options["cgroup_mount_point"]
            for flag in ("cgroup_mount_point_init", "cgroup_groups_init"):
                setattr(self.plugin, "_" + flag, self.plugin._cmd.get_bool(instance.options[flag]) == "1")
        super().undo(keep)
        if self.plugin:
            self.plugin._cgroups_original_affinity.clear()
