"""What a running process has at hand: the cluster, a scratch folder, and the record."""

import logging
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from dask.typing import Key
from dask.utils import key_split
from distributed import Client, Future, KilledWorker, as_completed

from gpfdask import waits
from gpfdask.clusters.capacity import explaining_no_workers, is_local, spill_folder, worker_sizes
from gpfdask.clusters.memory import Budget
from gpfdask.clusters.spilling import SpillWatch
from gpfdask.engine.cancellation import Cancellation
from gpfdask.engine.checkpoints import Checkpoint, Facts
from gpfdask.engine.profiling.blocked_time import Step
from gpfdask.engine.profiling.profiler import Profiler
from gpfdask.engine.record import RunRecord
from gpfdask.engine.resource import Resource
from gpfdask.engine.shuffle import remove_shuffled
from gpfdask.engine.tasks import Task, batches, submit, tasks
from gpfdask.engine.workspace import Workspace
from gpfdask.errors import InputError, WorkerLostError
from gpfdask.storage.files import PathLike, naming_full_disk, scratch_folder, staging
from gpfdask.storage.stamps import Stamp

Progress = Callable[[str, int, int], None]
Inode = tuple[int, int]  # a file, under any of its names
Result = TypeVar("Result")

COPIES_OF_A_BATCH = 5  # that a task works with


def no_progress(step: str, done: int, total: int) -> None:
    """Progress that nobody watches."""


class Run:
    def __init__(
        self,
        client: Client,
        record: RunRecord,
        scratch: Path,
        progress: Progress | None,
        cancellation: Cancellation | None = None,
        workspace: Workspace | None = None,
    ) -> None:
        self.client = client
        self.is_local = is_local(client)
        self.workspace = workspace
        self.record = record
        self.scratch = scratch
        self.memory = Budget(client)
        self.unneeded: set[Resource] = set()  # what nothing reads after the present stage
        self.process = ""  # whose work the tasks are recorded as
        self._cancellation = cancellation or Cancellation()
        self._profiler = Profiler(client)
        self._spills = SpillWatch(client)
        self._cleanup = ExitStack()
        self._inputs: set[Inode] = set()
        self._outputs: set[Path] = set()
        self._replaced: dict[Inode, Path] = {}  # the files that have the names of outputs now
        self._progress = progress or no_progress
        self._memo: dict[Hashable, Any] = {}
        self._start = time.time()

    @staticmethod
    @contextmanager
    def started(
        client: Client,
        record: RunRecord,
        scratch: PathLike | None,
        progress: Progress | None,
        cancellation: Cancellation | None = None,
        workspace: Workspace | None = None,
    ) -> Iterator["Run"]:
        """When the block ends, its scratch files go, and its outputs appear unless it failed."""
        with _own_scratch(scratch, workspace, client) as own, _explaining_deaths():
            run = Run(client, record, own, progress, cancellation, workspace)
            profiling = run._profiler.filling(record.log, lambda: run.elapsed)
            with run._cleanup, client.as_current(), waits.stopwatch(), profiling:
                yield run
                run._cancellation.check()
            record.outputs = {path: Stamp.of(path) for path in run._outputs if path.is_file()}

    @property
    def elapsed(self) -> float:
        return time.time() - self._start

    @property
    def threads(self) -> list[int]:
        """The threads of each worker. An empty cluster of unknown size counts as one thread."""
        return [size.threads for size in worker_sizes(self.client)] or [1]

    @property
    def can_lose_workers(self) -> bool:
        """The one worker of a local cluster is lost only with the client."""
        return not self.is_local or len(self.threads) > 1

    def wait_for_a_worker(self) -> None:
        if not self.client.nthreads():
            self.compute("wait for the first worker", tasks("arrive", bool, [None]))

    def checkpoint(self, step: str, facts: Facts | None) -> Checkpoint:
        """Where a step keeps its results. Without `facts`, they are of no use to a later run."""
        if self.workspace and facts is not None:
            return Checkpoint.open(self.workspace.checkpoints, step, facts, self.note)
        if not self.can_lose_workers:
            return Checkpoint()
        return Checkpoint.open(self.scratch, step, {}, self.note)

    def note(self, text: str) -> None:
        """Tell the user that something was skipped, assumed or capped."""
        if text not in self.record.notes:
            self.record.notes.append(text)
            logging.getLogger("gpfdask").warning(text)

    def once(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """Make a value that several processes need."""
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]

    def has(self, key: Hashable) -> bool:
        return key in self._memo

    def remember(self, key: Hashable, value: Any) -> None:
        self._memo[key] = value

    def recall(self, key: Hashable) -> Any:
        return self._memo[key]

    def forget(self, key: Hashable) -> None:
        self._memo.pop(key, None)

    def protect(self, path: Path) -> None:
        """Declare an input, so that no output can take its place."""
        if self.workspace:
            self.workspace.protect(path)
        if file := _inode(path):
            self._inputs.add(file)
            self._check_spared(file)

    def staged(self, path: Path) -> Path:
        """Where to write an output. All outputs get their names together, if the run succeeds."""
        path = path.expanduser().absolute()
        if path in self._outputs:
            raise InputError(f"{path}: two outputs have this name")
        if path.is_dir():
            raise InputError(f"{path}: this is a folder, so no file can be written there")
        self._outputs.add(path)
        if file := _inode(path):
            self._replaced[file] = path
            self._check_spared(file)
        if self.workspace and self.workspace.folder == path.parent:
            self.workspace.declare(path.name)
        return self.once(path.parent, lambda: self._stage(path.parent)) / path.name

    def _stage(self, folder: Path) -> Path:
        own = self.workspace
        hidden = own.staging() if own and own.folder == folder else staging(folder)
        # Whatever writes elsewhere names its own disk.
        self._cleanup.enter_context(naming_full_disk(folder))
        return self._cleanup.enter_context(hidden)

    def _check_spared(self, file: Inode) -> None:
        if file in self._inputs and (output := self._replaced.get(file)):
            raise InputError(f"{output}: this is an input, which the output would destroy")

    def report(self, step: str, done: int, total: int) -> None:
        """Show how far long work outside of tasks is. It raises if the run has been cancelled."""
        self._cancellation.check()
        self._progress(step, done, total)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Show and time work that the client does itself."""
        with self.timed(name):
            self._progress(name, 0, 1)
            yield
            self._progress(name, 1, 1)

    def compute(self, name: str, *groups: Sequence[Task]) -> list[list[Future]]:
        """Compute tasks together, and keep the results on the workers.

        Progress is that of the first group. The first failure cancels the rest, and is raised.
        """
        with self.timed(name):
            with self._profiler.marking(len(self.record.steps), name, self.process):
                flat = submit(self.client, list(chain.from_iterable(groups)))
            remaining = iter(flat)
            futures = [[next(remaining) for _ in group] for group in groups]
            try:
                with self._cancellation.waking(lambda: self._cancel(futures)):
                    self._wait(name, flat, shown={future.key for future in futures[0]})
            except BaseException:
                self._cancel(futures)
                raise
            if not self.can_lose_workers:
                remove_shuffled(self.scratch)
        return futures

    def _cancel(self, groups: Sequence[Sequence[Future]]) -> None:
        """Last first: Dask's scheduler drops a client that cancels the parts of a tree of sums."""
        for futures in reversed(groups):
            self.client.cancel([future for future in futures if not future.cancelled()])

    def _wait(self, name: str, futures: Sequence[Future], shown: set[Key]) -> None:
        self._progress(name, done := 0, len(shown))
        for future in as_completed(set(futures), loop=self.client.loop):
            self._cancellation.check()
            self._spills.check()
            if future.status != "finished":
                future.result()
            if future.key in shown:
                self._progress(name, done := done + 1, len(shown))

    def batches(self, parts: Sequence[Task]) -> list[list[Task]]:
        """Neighbours in lists, of fewer where that many results would not fit in one task."""
        keys = [part.key for part in parts if isinstance(part, Future)]
        largest = max([1, *self.client.nbytes(keys, summary=False).values()])
        return batches(parts, int(self.memory.for_a_task // (COPIES_OF_A_BATCH * largest)))

    def gather(self, name: str, tasks: Sequence[Task], watch: Sequence[Task] = ()) -> list[Any]:
        """Fetch small results. Progress is that of the tasks to `watch`, if there are any."""
        return self.client.gather(self.compute(name, watch or tasks, tasks)[1])

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """Record a step, without showing it."""
        self._cancellation.check()
        start = self.elapsed
        yield
        watch, self.record.seconds = waits.current(), self.elapsed
        self.record.steps.append(Step(name, start, self.record.seconds, max(watch.disk, 0.0)))
        watch.disk = 0.0


def _inode(path: Path) -> Inode | None:
    status = path.stat() if path.exists() else None
    return (status.st_dev, status.st_ino) if status else None


@contextmanager
def _own_scratch(
    scratch: PathLike | None, workspace: Workspace | None, client: Client
) -> Iterator[Path]:
    """Workers elsewhere do not see this machine's TMPDIR, so for them it lies with the outputs."""
    is_here = scratch or is_local(client)
    parent = scratch_folder(scratch or spill_folder(client)) if is_here else None
    with workspace.claimed(parent) if workspace else nullcontext():
        prefix = workspace.scratch_prefix if workspace else ".gpfdask-"
        parent = parent or (workspace.temporary if workspace else scratch_folder(Path.cwd()))
        with naming_full_disk(parent):
            folder = TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True)
        with folder as own:
            yield Path(own)


@contextmanager
def _explaining_deaths() -> Iterator[None]:
    try:
        with explaining_no_workers():
            yield
    except KilledWorker as error:
        raise WorkerLostError(
            f"{error.allowed_failures + 1} workers died in a task of '{key_split(error.task)}'."
            " Most likely they ran out of memory or of walltime: give them more, or make the tasks"
            " smaller with --chunk-bases or --partition-length. Their logs say which"
        ) from None
