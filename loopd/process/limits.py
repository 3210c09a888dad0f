"""The limits that a job or a container sets on this process, through control groups of either version."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class MemoryLimit(NamedTuple):
    total: int
    used: int
    """Without the file cache, which the kernel can reclaim."""


class CoreLimit(NamedTuple):
    cores: float
    seconds_used: float


class Limits:
    def __init__(self, membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> None:
        lines = membership.read_text().splitlines() if membership.exists() else []
        entries = (line.split(":", 2) for line in lines)
        self._groups = {name: Path(group) for _, names, group in entries for name in names.split(",")}
        self._root = root

    def memory(self) -> list[MemoryLimit]:
        found = []
        for controller, limit, usage, prefix in (
            ("", "memory.max", "memory.current", ""),
            ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
        ):
            for folder in self._folders_with(controller, limit):
                if (total := (folder / limit).read_text().strip()) != "max":
                    stat = _table(folder / "memory.stat")
                    cache = stat.get(f"{prefix}inactive_file", 0) + stat.get(f"{prefix}active_file", 0)
                    found.append(MemoryLimit(int(total), int((folder / usage).read_text()) - cache))
        return found

    def cores(self) -> CoreLimit | None:
        """The tightest quota of CPU time. A limit on which cores may be used shows in the affinity instead."""
        found = []
        for folder in self._folders_with("", "cpu.max"):
            quota, period = (folder / "cpu.max").read_text().split()
            if quota != "max":
                found.append(CoreLimit(int(quota) / int(period), _table(folder / "cpu.stat")["usage_usec"] / 1e6))
        for folder in self._folders_with("cpu", "cpu.cfs_quota_us"):
            share = int((folder / "cpu.cfs_quota_us").read_text()) / int((folder / "cpu.cfs_period_us").read_text())
            usage = self._root / "cpuacct" / folder.relative_to(self._root / "cpu") / "cpuacct.usage"
            if share > 0:
                found.append(CoreLimit(share, int(usage.read_text()) / 1e9 if usage.exists() else 0))
        return min(found, default=None)

    def free_threads(self) -> int | None:
        """How many more threads and processes the tightest `pids.max` allows."""
        found = [
            int(most) - int((folder / "pids.current").read_text())
            for controller in ("", "pids")
            for folder in self._folders_with(controller, "pids.max")
            if (most := (folder / "pids.max").read_text().strip()) != "max"
        ]
        return min(found, default=None)

    def _folders_with(self, controller: str, file: str) -> Iterator[Path]:
        """The process's control group and its parents, if they have this file. Slurm sets limits on a parent group."""
        if group := self._groups.get(controller):
            folders = (self._root / controller / each.relative_to("/") for each in (group, *group.parents))
            yield from (folder for folder in folders if (folder / file).exists())


def _table(file: Path) -> dict[str, int]:
    lines = file.read_text().splitlines() if file.exists() else []
    return {key: int(value) for key, value in map(str.split, lines)}
