"""What a run will need of each disk, against what is free there."""

import shutil
import socket
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from distributed import Worker

from gpfdask.clusters.capacity import PlannedClient
from gpfdask.engine.run import Run
from gpfdask.storage.files import mount_point, nearest_existing, size_text

# An estimate may be off by this factor. Within it a run may fit, so it only gets a note.
MARGIN = 1.3


@dataclass(frozen=True)
class DiskUse:
    """The bytes that a run has at one of its fullest moments."""

    checkpoints: float = 0  # kept only in an output folder, or if a worker can be lost
    results: float = 0  # of tasks, which spill beyond their share of the memory
    shuffle: float = 0
    earlier_shuffles: float = 0  # kept only if a worker can be lost
    known_sites: float = 0
    depth: float = 0  # each sample's counts and model of copy number
    outputs: float = 0
    aligner_files: float = 0  # the reads set aside for insert sizes, and a program's own files
    index: float = 0  # of the reference, and its clean copy, if this run has to build them


class Folders(NamedTuple):
    of_outputs: Path | None
    of_index: Path | None


class Place(NamedTuple):
    folder: Path
    disk: tuple[str, int]  # its machine and its device, which several mounts may share
    mount: Path
    free: int

    @staticmethod
    def of(folder: Path) -> "Place":
        there = nearest_existing(folder)
        disk = socket.gethostname(), there.stat().st_dev
        return Place(folder, disk, mount_point(there), shutil.disk_usage(there).free)


class Shortage(NamedTuple):
    places: Sequence[Place]  # on one disk
    uses: Counter[str]

    @property
    def is_certain(self) -> bool:
        return self.places[0].free * MARGIN < self.uses.total()

    def __str__(self) -> str:
        _, (machine, _), mount, free = self.places[0]
        folders = " and ".join(dict.fromkeys(str(place.folder) for place in self.places))
        elsewhere = f" of {machine}" * (machine != socket.gethostname())
        uses = ", ".join(f"{size_text(size)} for {use}" for use, size in self.uses.most_common())
        return (
            f"the run needs about {size_text(self.uses.total())} of disk in {folders} ({uses}),"
            f" but {mount}{elsewhere} has {size_text(free)} free"
        )


def shortages(moments: Sequence[DiskUse], folders: Folders, run: Run) -> Iterator[Shortage]:
    """The disks that may be too small, each at its fullest moment."""
    by_disk = defaultdict[object, list[Shortage]](list)
    spills = _spill_places(run) if any(moment.results for moment in moments) else []
    for moment in moments:
        now = defaultdict[object, Shortage](lambda: Shortage([], Counter()))
        for place, use, size in _uses(moment, folders, spills, run):
            if size >= 1:
                places, uses = now[place.disk]
                now[place.disk] = Shortage([*places, place], uses + Counter({use: int(size)}))
        for disk, shortage in now.items():
            by_disk[disk].append(shortage)
    for own in by_disk.values():
        fullest = max(own, key=lambda shortage: shortage.uses.total())
        if fullest.places[0].free < MARGIN * fullest.uses.total():
            yield fullest


def _uses(
    moment: DiskUse, folders: Folders, spills: Sequence[tuple[Place, float]], run: Run
) -> Iterator[tuple[Place, str, float]]:
    scratch = Place.of(run.scratch.parent)
    yield scratch, "the shuffle", moment.shuffle + moment.earlier_shuffles * run.can_lose_workers
    yield scratch, "known sites", moment.known_sites
    yield scratch, "copy number", moment.depth
    for place, in_memory in spills:
        yield place, "spilling", moment.results / len(run.threads) - in_memory
    yield scratch, "the aligner's files", moment.aligner_files
    if folders.of_outputs:
        yield Place.of(folders.of_outputs), "outputs", moment.outputs
    if folders.of_index:
        yield Place.of(folders.of_index), "the index", moment.index
    if run.workspace:
        there = sum(path.stat().st_size for path in run.workspace.checkpoints.glob("*/*/*"))
        yield Place.of(run.workspace.folder), "checkpoints", moment.checkpoints - there
    elif run.can_lose_workers:
        yield scratch, "checkpoints", moment.checkpoints


def _spill_places(run: Run) -> list[tuple[Place, float]]:
    """Where each worker that has started spills, and the bytes that it holds before it does."""
    if not (run.is_local or isinstance(run.client, PlannedClient)):
        return []  # it is not known how many workers will share the results
    found = run.client.run(_spill_place, on_error="ignore")
    return list(filter(None, found.values()))


def _spill_place(dask_worker: Worker) -> tuple[Place, float] | None:
    manager = dask_worker.memory_manager
    if not (manager.memory_limit and manager.memory_target_fraction):
        return None
    given = Path(dask_worker.local_directory).parents[1]
    return Place.of(given), manager.memory_limit * manager.memory_target_fraction
