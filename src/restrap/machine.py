"""The cores and the memory that this process may use."""

import os

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory() -> int:
    """Give the bytes that this process can still take."""
    import psutil

    available, process = psutil.virtual_memory().available, psutil.Process()
    if hasattr(process, "rlimit"):
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        available = min(available, limit - process.memory_info().vms) if limit > 0 else available
    return int(available)
