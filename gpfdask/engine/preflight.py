"""The check before the work starts, which lists all problems together."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from distributed import Client

from gpfdask.clusters.memory import Budget
from gpfdask.engine.disk_space import DiskUse, Folders, shortages
from gpfdask.engine.record import versions
from gpfdask.engine.run import Run
from gpfdask.errors import InputError

SURE_SHARE = 0.9  # of an estimate of memory; a run is checked again against exact figures


@dataclass(frozen=True)
class Needs:
    """What a pipeline can tell before it has read anything. Sizes are estimates."""

    inputs: Sequence[Path] = ()
    memory: dict[str, int] = field(default_factory=dict)  # in each worker, by what takes it
    disk: Sequence[DiskUse] = ()
    core_hours: float = 0.0
    output: Path | None = None  # the folder
    index: Path | None = None  # the folder of the reference's
    checks: Sequence[Callable[[], None]] = ()  # of what is known exactly; each may raise

    @property
    def estimate(self) -> str:
        hours = float(f"{self.core_hours:.2g}")
        amount = f"about {hours:g}" if hours >= 0.1 else "under 0.1"
        return f"The run should take {amount} core-hours"


def check(needs: Needs, run: Run) -> None:
    problems: list[str] = []
    if not run.is_local:
        shared = [run.scratch, run.workspace.hidden] if run.workspace else [run.scratch]
        problems += _worker_problems(run.client, needs.inputs, shared)
    problems += _memory_problems(run.client, needs)
    for exact_check in needs.checks:
        try:
            exact_check()
        except InputError as error:
            problems.append(str(error))
    for shortage in shortages(needs.disk, Folders(needs.output, needs.index), run):
        if shortage.is_certain:
            problems.append(str(shortage))
        else:
            run.note(f"The disk may fill up: {shortage}")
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
    """List this worker's problems: other versions, and files or folders that it cannot use."""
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
    sure = {what: int(SURE_SHARE * size) for what, size in needs.memory.items()}
    if Budget(client, sure).shortage():
        yield Budget(client, dict(needs.memory)).shortage()
