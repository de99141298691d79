"""The check before the work starts, which lists all problems together."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dask.utils import format_bytes
from distributed import Client

from gpfdask.engine.capacity import is_local
from gpfdask.engine.memory import Budget
from gpfdask.engine.record_files import versions
from gpfdask.errors import InputError


@dataclass(frozen=True)
class Needs:
    """What a pipeline can tell before it has read anything. Sizes are the least that will do."""

    inputs: Sequence[Path] = ()
    memory: dict[str, int] = field(default_factory=dict)  # in each worker, by what takes it
    data_bytes: int = 0  # of one copy, as in checkpoints or in a shuffle
    core_hours: float = 0.0

    @property
    def estimate(self) -> str:
        hours = float(f"{self.core_hours:.2g}")
        amount = f"about {hours:g}" if hours >= 0.1 else "under 0.1"
        return f"The run should take {amount} core-hours"


def check(client: Client, needs: Needs, scratch: Path, checkpoints: Path | None) -> None:
    folders = [checkpoints] if checkpoints and not checkpoints.exists() else []
    problems: list[str] = []
    if not is_local(client):  # a local run's memory is checked later, against exact figures
        shared = [scratch, checkpoints.parent] if checkpoints else [scratch]
        problems += _worker_problems(client, needs.inputs, shared)
        problems += _memory_problems(client, needs)
    problems += _disk_problems([*folders, scratch], needs.data_bytes)
    if problems:
        lines = "".join(f"\n- {problem}" for problem in problems)
        raise InputError(f"the run cannot start:{lines}")


def _worker_problems(client: Client, inputs: Sequence[Path], folders: Sequence[Path]) -> list[str]:
    sizes = {path: path.stat().st_size for path in inputs}
    try:
        found = client.run(_look_around, versions(), sizes, folders, on_error="return")
    except ImportError as error:
        return [f"the workers lack this version of gpfdask ({error})"]
    workers = defaultdict[str, list[str]](list)
    for worker, problems in found.items():
        if isinstance(problems, Exception):  # an OSError says only that it has just left
            problems = [] if isinstance(problems, OSError) else [f"gpfdask fails ({problems!r})"]
        for problem in problems:
            workers[problem].append(worker)
    return [
        f"{problem}, on {len(own)} of {len(found)} workers, such as {own[0]}"
        for problem, own in workers.items()
    ]


def _look_around(
    wanted: dict[str, str], sizes: dict[Path, int], folders: Sequence[Path]
) -> list[str]:
    """What is wrong on this worker."""
    problems = [
        f"{name} is version {version}, not {wanted.get(name)}"
        for name, version in versions().items()
        if version != wanted.get(name)
    ]
    for path, size in sizes.items():
        if not os.access(path, os.R_OK):
            problems.append(f"{path} cannot be read")
        elif path.stat().st_size != size:
            problems.append(f"{path} is another file")
    hidden = [folder for folder in folders if not os.access(folder, os.W_OK)]
    return problems + [f"{folder.parent} is not shared, or not writable" for folder in hidden]


def _memory_problems(client: Client, needs: Needs) -> Iterator[str]:
    try:
        Budget(client, dict(needs.memory)).check()
    except InputError as error:
        yield str(error)


def _disk_problems(folders: Sequence[Path], size: int) -> Iterator[str]:
    """Each of the folders is to take that much."""
    by_disk = defaultdict[int, list[Path]](list)
    for folder in folders:
        by_disk[folder.parent.stat().st_dev].append(folder.parent)
    for own in by_disk.values():
        if (free := shutil.disk_usage(own[0]).free) < (needed := size * len(own)):
            yield f"{own[0]} needs {format_bytes(needed)} of disk, and has {format_bytes(free)}"
