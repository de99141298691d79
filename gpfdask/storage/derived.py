"""Files that are built once from a source file, and used only while both are unchanged."""

import contextlib
import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from gpfdask.errors import InputError
from gpfdask.jit import cache_folder
from gpfdask.storage.files import (
    STAGING,
    naming_full_disk,
    nearest_existing,
    size_text,
    staging,
    write_whole,
)

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Derived:
    """A set of files called `name`, which belongs to `source` and depends on `settings` too.

    They live in SOURCE.gpfdask, or in the user's cache if the source's folder is read-only.
    A manifest, written last, holds the size and checksum of each file and of the source.
    """

    source: Path
    name: str
    settings: str = ""
    size: int = 0  # the bytes of disk that building them takes
    is_whole: Callable[[Path], bool] = lambda folder: True  # by the files' own format

    @property
    def target(self) -> Path:
        """The folder in which the files would be built."""
        beside, *_ = folders = self._folders()
        if beside.is_symlink() and not beside.exists():
            raise InputError(
                f"{beside} is a link to {beside.readlink()}, which is not there. Make that folder,"
                " or mount its disk, or remove the link"
            )
        return folders[-1]

    @property
    def was_built(self) -> bool:
        """Whether there are such files, up to date or not. Nothing is read."""
        return any(self._manifest(folder).exists() for folder in self._folders())

    @property
    def is_in_cache(self) -> bool:
        """Whether the files are in the user's cache, or would be built there."""
        beside, *cached = self._folders()
        return bool(cached) and not self._is_valid(beside)

    def find(self) -> Path | None:
        """The folder that has the files, whole and up to date."""
        return next(filter(self._is_valid, self._folders()), None)

    def ensure(self, build: Callable[[Path], None]) -> Path:
        """Find the folder, or have `build` write the files into the folder that it is given."""
        if found := self.find():
            return found
        folder = self.target
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            if folder.parent == self.source.parent:  # such as a file of the folder's name
                raise InputError(f"{folder}: cannot make this folder ({error.strerror})") from None
            raise InputError(
                f"{self.source}: its index can be kept neither beside it nor in {cache_folder()}"
                f" ({error.strerror}); set GPFDASK_CACHE to a folder that you can write"
            ) from None
        try:
            with FileLock(folder / "lock"):
                if not self._is_valid(folder):  # another run may have built it meanwhile
                    self._build(folder, build)
        except BaseException:
            is_empty = [path.name for path in folder.iterdir()] in ([], ["lock"])
            if is_empty and not folder.is_symlink():
                (folder / "lock").unlink(missing_ok=True)
                folder.rmdir()
            raise
        return folder

    def check_room(self) -> None:
        """Refuse if the files have to be built, and their disk cannot hold them."""
        folder = self.target
        outdated = [*folder.glob(f"{STAGING}*/*"), *folder.glob(f"{self.name}.*")]
        free = shutil.disk_usage(nearest_existing(folder)).free
        free += sum(path.stat().st_size for path in outdated)
        if free < self.size and not self.find():
            raise InputError(
                f"{folder} needs {size_text(self.size)} of disk, and has {size_text(free)}."
                f" Make room, or link {self.source.name} into a folder on a larger disk"
            )

    def checksum(self, folder: Path) -> int:
        """The checksum of the source that the files were built from."""
        return json.loads(self._manifest(folder).read_bytes())["source"]["crc32"]

    def _folders(self) -> list[Path]:
        """The cache is left out if it is not needed, or a copy there would stay the only one."""
        beside = self.source.with_name(f"{self.source.name}.gpfdask")
        if _is_writable(beside if beside.exists() else beside.parent):
            return [beside]
        digest = hashlib.sha256(os.fsencode(self.source.resolve())).hexdigest()[:16]
        return [beside, cache_folder() / "references" / digest / beside.name]

    def _manifest(self, folder: Path) -> Path:
        return folder / f"{self.name}.manifest.json"

    def _build(self, folder: Path, build: Callable[[Path], None]) -> None:
        self.check_room()
        for abandoned in folder.glob(f"{STAGING}*"):  # by a build that was killed
            shutil.rmtree(abandoned, ignore_errors=True)
        for outdated in folder.glob(f"{self.name}.*"):  # the manifest among them
            outdated.unlink()
        source = _describe(self.source)
        with naming_full_disk(folder), staging(folder) as hidden:
            build(hidden)
            names = [path.name for path in hidden.iterdir() if path.is_file()]
        files = {name: _describe(folder / name) for name in names}
        manifest = {"version": FORMAT_VERSION, "settings": self.settings, "source": source}
        write_whole(self._manifest(folder), json.dumps(manifest | {"files": files}).encode())

    def _is_valid(self, folder: Path) -> bool:
        try:
            manifest = json.loads(text := self._manifest(folder).read_text())
            described = [(folder / name, known) for name, known in manifest["files"].items()]
            if (manifest["version"], manifest["settings"]) != (FORMAT_VERSION, self.settings):
                return False
            if not all(_matches(*pair) for pair in [(self.source, manifest["source"]), *described]):
                return False
            if not self.is_whole(folder):
                return False
        except (OSError, ValueError, KeyError, TypeError):
            return False
        if json.dumps(manifest) != text and _is_writable(folder):
            with contextlib.suppress(OSError):  # spare the next run the checksums
                write_whole(self._manifest(folder), json.dumps(manifest).encode())
        return True


def _is_writable(folder: Path) -> bool:
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & 0o222)


def _stamp(path: Path) -> list[int]:
    """Facts that change with every write to a file: unlike mtime, ctime cannot be set back."""
    status = path.stat()
    return [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]


def _describe(path: Path) -> dict[str, Any]:
    stamp, crc = _stamp(path), 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            crc = zlib.crc32(block, crc)
    return {"size": stamp[0], "crc32": crc, "stamp": stamp}


def _matches(path: Path, known: dict[str, Any]) -> bool:
    """Whether the content is as known. If only the stamp differs, it is brought up to date."""
    if _stamp(path) == known["stamp"]:
        return True
    if path.stat().st_size != known["size"] or (now := _describe(path))["crc32"] != known["crc32"]:
        return False
    known.update(now)
    return True
