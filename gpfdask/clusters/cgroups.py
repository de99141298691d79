"""The limits that Linux puts on the memory of a batch job.

Dask reads only those of the top control group. That is a container's own, but a job's lies below.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

# By a hierarchy's controller (version 2 names none): where it is mounted, and its limit's file.
HIERARCHIES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


def memory_limits(root: Path = Path("/")) -> list[int]:
    """In bytes, of this process's control groups and of those above them."""
    limits = []
    for path in _limit_files(root):
        with contextlib.suppress(OSError, ValueError):  # no such group here, or "max"
            limits.append(int(path.read_text()))
    return limits


def _limit_files(root: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError):  # not Linux
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if controller in HIERARCHIES:
                mount, file = HIERARCHIES[controller]
                own = Path(name.lstrip("/"))
                for group in (own, *own.parents):
                    yield root / "sys/fs/cgroup" / mount / group / file
