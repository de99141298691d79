"""The results of costly tasks, in files: for a task that runs again, and for a run that does."""

import contextlib
import hashlib
import json
import pickle
import shutil
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from gpfdask.engine.record import versions
from gpfdask.storage.files import write_whole
from gpfdask.waits import disk_wait

Result = TypeVar("Result")
Facts = Mapping[str, object]  # all that results depend on, under names that suit a message

FACTS, SUFFIX = "facts.json", ".kept"
CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class Checkpoint:
    """The results of one step. Without a folder, nothing is kept."""

    folder: Path | None = None

    @staticmethod
    def open(root: Path, step: str, facts: Facts, note: Callable[[str], None]) -> "Checkpoint":
        """Find what an earlier run kept of the step. If that had other facts, it is dropped."""
        text = json.dumps({**facts, "the version": versions()}, default=str)
        # Named by the facts too, so that a stray task of an earlier run cannot add to it.
        folder = root / _digest(step) / _digest(text)
        for earlier in set(folder.parent.glob("*")) - {folder}:
            if changed := _differences(earlier / FACTS, json.loads(text)):
                note(f"'{step}' starts anew, because of a change in {', '.join(changed)}")
            shutil.rmtree(earlier, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        for unfinished in folder.glob(".*"):
            unfinished.unlink(missing_ok=True)
        write_whole(folder / FACTS, text.encode())
        return Checkpoint(folder)

    def recall(self, name: str, make: Callable[..., Result], *arguments: Any) -> Result:
        """The value that was kept under the name. If it is absent or damaged, it is made anew."""
        kept = self.find(name)
        return self.keep(name, make(*arguments)) if kept is None else kept

    def find(self, name: str) -> Any:
        """The value that was kept under the name, or None if it is absent or damaged."""
        content = _read(self.folder / f"{name}{SUFFIX}") if self.folder else None
        return pickle.loads(content) if content else None

    def keep(self, name: str, value: Result) -> Result:
        if self.folder:
            _write(self.folder / f"{name}{SUFFIX}", pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
        return value

    def has(self, name: str) -> bool:
        return self.folder is not None and (self.folder / f"{name}{SUFFIX}").exists()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _differences(path: Path, facts: Facts) -> list[str]:
    try:
        earlier = json.loads(path.read_bytes())
        return [name for name in facts if facts[name] != earlier.get(name)]
    except (OSError, ValueError, AttributeError):
        return []


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(CHECKSUM_BYTES)


def _read(path: Path) -> memoryview | None:
    try:
        with disk_wait():
            whole = memoryview(path.read_bytes())
    except OSError:
        return None
    checksum, content = whole[:CHECKSUM_BYTES], whole[CHECKSUM_BYTES:]
    return content if checksum == _checksum(content) else None


def _write(path: Path, content: bytes) -> None:
    with contextlib.suppress(FileNotFoundError):  # the run is over, and its folder gone
        write_whole(path, _checksum(content), content)
