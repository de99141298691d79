"""The hidden folder among a run's outputs: its lock, its checkpoints and its unfinished files."""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from gpfdask.errors import InputError
from gpfdask.storage.files import STAGING, made_if_needed, staging, writing_in
from gpfdask.storage.stamps import Stamp

HIDDEN = ".gpfdask"

_locked_here: set[Path] = set()  # by the runs of this process


@dataclass
class Workspace:
    """An output folder, which one run at a time can claim. A subclass can guard its files."""

    folder: Path  # of the outputs
    keeps_checkpoints: bool = False  # also when the run succeeds
    has_finished_work: bool = False  # until then, bad input leaves nothing behind

    @property
    def hidden(self) -> Path:
        return self.folder / HIDDEN

    @property
    def checkpoints(self) -> Path:
        return self.hidden / "checkpoints"

    @property
    def temporary(self) -> Path:
        """The folder for what is of no use after the run."""
        return self.hidden / "temporary"

    @property
    def scratch_prefix(self) -> str:
        """Begins the names of its runs' scratch folders, so that leftovers can be found."""
        return f"gpfdask-{hashlib.sha256(os.fsencode(self.folder.resolve())).hexdigest()[:12]}-"

    @contextmanager
    def claimed(self, scratch: Path | None) -> Iterator[None]:
        """Lock the folder for one run, and clear away what a killed run left."""
        with made_if_needed(self.folder), self._locked():
            elsewhere = scratch.glob(f"{self.scratch_prefix}*") if scratch else ()
            for leftover in (self.temporary, *elsewhere):  # of a run that was killed
                shutil.rmtree(leftover, ignore_errors=True)
            self.temporary.mkdir(exist_ok=True)
            self.has_finished_work, keep = self.checkpoints.exists(), True
            try:
                yield
                keep = self.keeps_checkpoints
            except InputError:
                keep = self.has_finished_work
                raise
            finally:
                self._tidy(keep)

    def protect(self, path: Path) -> None:
        """Hear of one of the run's inputs."""

    def declare(self, name: str) -> None:
        """Hear of a file that the run will write in the folder, and raise if it may not."""

    def notes(self) -> list[str]:
        """What to tell the user about the folder, once inputs and outputs are known."""
        return []

    def carried(self) -> dict[Path, Stamp]:
        """The outputs of an earlier run that stay, as outputs of this one."""
        return {}

    def staging(self) -> AbstractContextManager[Path]:
        """A hidden folder, whose files move into the output folder if the run succeeds."""
        return staging(self.folder, self.temporary)

    def drop_checkpoints(self) -> None:
        self.has_finished_work = False
        if self.checkpoints.exists():
            # They are renamed first, so that tasks that are still running cannot add to them.
            dropped = self.temporary / f"dropped-{uuid.uuid4().hex}"
            shutil.rmtree(self.checkpoints.rename(dropped), ignore_errors=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if (folder := self.folder.resolve()) in _locked_here:
            raise InputError(
                f"{self.folder}: another run is writing there, which this program or notebook"
                " started. Wait for it, or cancel it by its handle or its dashboard"
            )
        with writing_in(self.folder):
            self.hidden.mkdir(mode=0o700, exist_ok=True)
            if not self._is_ours():
                raise InputError(f"{self.hidden} is another user's; remove it, or write elsewhere")
            try:
                held = FileLock(lock := self.hidden / "lock").acquire(blocking=False)
            except Timeout:  # without flock, a lock can outlast a job that is killed
                raise InputError(
                    f"{self.folder}: another run is writing there. If none is, remove {lock}"
                ) from None
        _locked_here.add(folder)
        try:
            with held:
                yield
        finally:
            _locked_here.discard(folder)
            with suppress(OSError):  # NFS keeps a removed file, and its folder, while it is open
                self.hidden.rmdir()

    def _is_ours(self) -> bool:
        """Whether the hidden folder has the owner that a new file of ours gets.

        Docker, WSL, CIFS and NFS may show all our files as another user's.
        """
        if (owner := self.hidden.stat().st_uid) == os.getuid():
            return True
        with tempfile.NamedTemporaryFile(prefix=STAGING, dir=self.folder) as new:
            return owner == Path(new.name).stat().st_uid

    def _tidy(self, keep: bool) -> None:
        if not keep:
            self.drop_checkpoints()
        is_needed = self.checkpoints.exists()
        shutil.rmtree(self.temporary if is_needed else self.hidden, ignore_errors=True)
