"""The cores and the memory that this process may use."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# By the controller's name in /proc/self/cgroup: where Linux mounts its groups, the files of a
# group's limit and usage, and the prefix in memory.stat of totals that include subgroups.
_CGROUP_MEMORY = {
    "": ("/sys/fs/cgroup", "memory.max", "memory.current", ""),  # version 2
    "memory": ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


@functools.cache
def cores() -> int:
    """Return the number of cores, within this process's affinity and its container's quota."""
    import joblib  # small calls never ask, and are spared the import

    return int(joblib.cpu_count())


def available_memory() -> int:
    """Return the bytes that this process can still take."""
    import psutil

    room = [psutil.virtual_memory().available, *_room_in_cgroups()]
    process = psutil.Process()
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(limit - process.memory_info().vms)
    return max(0, int(min(room)))


def _room_in_cgroups() -> Iterator[int]:
    """Yield the bytes left in each control group that limits this process, as containers do."""
    try:
        memberships = Path("/proc/self/cgroup").read_text().splitlines()
    except OSError:  # not Linux
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        for controller in _CGROUP_MEMORY.keys() & controllers.split(","):
            mount, *names = _CGROUP_MEMORY[controller]
            group = PurePosixPath(path.lstrip("/"))
            for enclosing in (group, *group.parents):
                # A container may see only its own group, and the limit may be the word "max".
                with contextlib.suppress(OSError, ValueError):
                    yield _room_in(Path(mount, enclosing), *names)


def _room_in(group: Path, limit_file: str, usage_file: str, prefix: str) -> int:
    limit = int((group / limit_file).read_text())
    usage = int((group / usage_file).read_text())
    counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    # Cached files count as usage, but the kernel drops them when the memory is wanted.
    cached = sum(int(counts.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return limit - usage + cached
