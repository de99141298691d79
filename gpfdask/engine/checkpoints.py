"""Keeps the results of costly tasks in files, so that a repeated task or run need not redo them."""

import contextlib
import hashlib
import hmac
import json
import pickle
import shutil
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from gpfdask.engine.record import versions
from gpfdask.storage.files import write_whole
from gpfdask.waits import disk_wait

Result = TypeVar("Result")
Facts = Mapping[str, object]  # all that results depend on, under names that suit a message

FACTS, SUFFIX = "facts.json", ".kept"


@dataclass(frozen=True)
class Checkpoint:
    """The results of one step. Without a folder, nothing is kept."""

    folder: Path | None = None
    key: bytes | None = field(default=None, repr=False)  # signs each file, in place of a checksum

    @staticmethod
    def open(
        root: Path, step: str, facts: Facts, note: Callable[[str], None], key: bytes | None = None
    ) -> "Checkpoint":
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
        # The workers get a key that is good for this one step and these facts.
        return Checkpoint(
            folder, key and hmac.digest(key, f"{_digest(step)}{text}".encode(), "sha256")
        )

    def recall(self, name: str, make: Callable[..., Result], *arguments: Any) -> Result:
        """The value that was kept under the name. If it is absent or damaged, it is made anew."""
        kept = self.find(name)
        return self.keep(name, make(*arguments)) if kept is None else kept

    def find(self, name: str) -> Any:
        """The value that was kept under the name. None if it is absent, damaged or forged."""
        content = _read(self.folder / f"{name}{SUFFIX}", self.key) if self.folder else None
        return pickle.loads(content) if content else None

    def keep(self, name: str, value: Result) -> Result:
        if self.folder:
            content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
            _write(self.folder / f"{name}{SUFFIX}", content, self.key)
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


def _seal(path: Path, content: bytes | memoryview, key: bytes | None) -> bytes:
    """A checksum or, with a key, a signature of the file's name and content."""
    if key is None:
        return zlib.crc32(content).to_bytes(4)
    signature = hmac.new(key, f"{path.name}/".encode(), "sha256")
    signature.update(content)
    return signature.digest()


def _read(path: Path, key: bytes | None) -> memoryview | None:
    try:
        with disk_wait():
            whole = memoryview(path.read_bytes())
    except OSError:
        return None
    size = len(_seal(path, b"", key))
    seal, content = whole[:size], whole[size:]
    return content if hmac.compare_digest(seal, _seal(path, content, key)) else None


def _write(path: Path, content: bytes, key: bytes | None) -> None:
    with contextlib.suppress(FileNotFoundError):  # the run is over, and its folder gone
        write_whole(path, _seal(path, content, key), content)
