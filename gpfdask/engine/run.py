"""What a running process has at hand: the cluster, a scratch folder, and the record."""

import functools
import logging
import secrets
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from distributed import Client, Future

from gpfdask import waits
from gpfdask.clusters.capacity import is_local, spill_folder
from gpfdask.clusters.memory import Budget
from gpfdask.engine.checkpoint_keys import KEY_BYTES, is_private, key_for
from gpfdask.engine.checkpoints import Checkpoint, Facts
from gpfdask.engine.monitor import Monitor, monitored
from gpfdask.engine.resource import Resource
from gpfdask.engine.runner import Runner
from gpfdask.engine.shuffle import shuffle_files
from gpfdask.engine.tasks import Task, batches
from gpfdask.engine.workspace import Workspace
from gpfdask.errors import InputError
from gpfdask.storage.files import PathLike, naming_full_disk, scratch_folder, staging
from gpfdask.storage.stamps import Stamp

Inode = tuple[int, int]  # a file, under any of its names
Result = TypeVar("Result")

SMALLER_TASKS = "--chunk-bases or --partition-length"
COPIES_OF_A_BATCH = 5  # that a task works with


class Run(Runner):
    """A runner with what processes need besides: memory, checkpoints, inputs and outputs."""

    def __init__(
        self, client: Client, monitor: Monitor, scratch: Path, workspace: Workspace | None = None
    ) -> None:
        super().__init__(client, monitor)
        self.is_local = is_local(client)
        self.workspace = workspace
        self.scratch = scratch
        self.memory = Budget(client)
        self.unneeded: set[Resource] = set()  # what nothing reads after the present stage
        self.later: Sequence[Any] = ()  # the processes that follow that stage
        self._cleanup = ExitStack()
        self._remover = self._cleanup.enter_context(ThreadPoolExecutor(1))
        self._inputs: set[Inode] = set()
        self._outputs: set[Path] = set()
        self._replaced: dict[Inode, Path] = {}  # the files that have the names of outputs now
        self._memo: dict[Hashable, Any] = {}

    @staticmethod
    @contextmanager
    def started(
        client: Client, scratch: PathLike | None, workspace: Workspace | None = None
    ) -> Iterator["Run"]:
        """When the block ends, its scratch files go, and its outputs appear unless it failed."""
        with monitored() as monitor, _own_scratch(scratch, workspace, client) as own:
            run = Run(client, monitor, own, workspace)
            with run._cleanup, client.as_current(), waits.stopwatch(), run.running(SMALLER_TASKS):
                yield run
                monitor.cancellation.check()
            run.record.outputs |= {path: Stamp.of(path) for path in run._outputs if path.is_file()}

    @property
    def can_lose_workers(self) -> bool:
        """Whether the run can outlive a worker. A local cluster's only one dies with it."""
        return not self.is_local or len(self.threads) > 1

    def checkpoint(self, step: str, facts: Facts | None) -> Checkpoint:
        """Where a step keeps its results. Without `facts`, they are of no use to a later run."""
        if self.workspace and facts is not None:
            key = self.once("key", functools.partial(key_for, self.workspace.hidden, self.note))
            return Checkpoint.open(self.workspace.checkpoints, step, facts, self.note, key)
        if not self.can_lose_workers:
            return Checkpoint()
        key = None if is_private(self.scratch) else secrets.token_bytes(KEY_BYTES)
        return Checkpoint.open(self.scratch, step, {}, self.note, key)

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

    def discard(self, paths: Iterable[Path]) -> None:
        """Remove scratch files beside the next step, since that waits for the disk."""
        for path in paths:
            self._remover.submit(path.unlink, missing_ok=True)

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
        hidden = self.once(path.parent, lambda: self._stage(path.parent)) / path.name
        self.record.staged.append(hidden)
        return hidden

    def _stage(self, folder: Path) -> Path:
        own = self.workspace
        hidden = own.staging() if own and own.folder == folder else staging(folder)
        # Whatever writes elsewhere names its own disk.
        self._cleanup.enter_context(naming_full_disk(folder))
        return self._cleanup.enter_context(hidden)

    def _check_spared(self, file: Inode) -> None:
        if file in self._inputs and (output := self._replaced.get(file)):
            raise InputError(f"{output}: this is an input, which the output would destroy")

    def _compute(
        self, name: str, shown: Sequence[Task], groups: Sequence[Sequence[Task]]
    ) -> list[list[Future]]:
        futures = super()._compute(name, shown, groups)
        if not self.can_lose_workers:  # then no task will ever read a shuffle's files again
            self.discard(shuffle_files(self.scratch))
        return futures

    def batches(self, parts: Sequence[Task]) -> list[list[Task]]:
        """Group neighbouring results into lists that each fit in a task's memory."""
        keys = [part.key for part in parts if isinstance(part, Future)]
        largest = max([1, *self.client.nbytes(keys, summary=False).values()])
        return batches(parts, int(self.memory.for_a_task // (COPIES_OF_A_BATCH * largest)))


def _inode(path: Path) -> Inode | None:
    status = path.stat() if path.exists() else None
    return (status.st_dev, status.st_ino) if status else None


@contextmanager
def _own_scratch(
    scratch: PathLike | None, workspace: Workspace | None, client: Client
) -> Iterator[Path]:
    """Make the run's scratch folder: with the outputs, if workers cannot see this TMPDIR."""
    is_here = scratch or is_local(client)
    parent = scratch_folder(scratch or spill_folder(client)) if is_here else None
    with workspace.claimed(parent) if workspace else nullcontext():
        prefix = workspace.scratch_prefix if workspace else ".gpfdask-"
        parent = parent or (workspace.temporary if workspace else scratch_folder(Path.cwd()))
        with naming_full_disk(parent):
            folder = TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True)
        with folder as own:
            yield Path(own)
