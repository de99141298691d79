"""Inputs that must exist, and outputs that are whole or absent."""

import errno
import filecmp
import gzip
import json
import os
import re
import shutil
import string
import tempfile
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from gpfdask.errors import DiskFullError, InputError
from gpfdask.waits import disk_wait

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

STAGING = ".gpfdask-"  # begins the name of a folder of unfinished files
END_BYTES = 1 << 14

NO_ROOM = {
    errno.ENOSPC: "the disk at {} is full",
    errno.EDQUOT: "your quota on the disk at {} is used up",
    errno.EFBIG: "a file grew larger than `ulimit -f`, or the disk at {}, allows",
}


def existing(path: PathLike) -> Path:
    """Check an input, and make its path absolute: workers have their own working folders."""
    refuse_url(path)
    try:
        path = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's fails on "~$a.csv")
        path.stat()
    except (FileNotFoundError, ValueError):
        raise InputError(f"{path}: no such file") from None
    except OSError as error:  # such as a folder above it that is closed to us
        raise InputError(f"{path}: cannot be reached ({error.strerror})") from None
    if path.is_dir():
        raise InputError(f"{path}: this is a folder, not a file")
    if not path.is_file():
        raise InputError(f"{path}: a pipe cannot be read in parallel; save it to a file first")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: no permission to read it")
    return path


def refuse_url(path: PathLike) -> None:
    """Refuse a URL where only a local path will do, also if pathlib has made a path of it."""
    found = re.search(r"(?:^|/)([a-z][a-z0-9]+):(?:/+(.*))?$", text := os.fspath(path))
    if found and not os.path.lexists(text[: found.end(1) + 1]):
        rest = quote(os.fsencode(found[2] or ""), safe=string.punctuation)
        raise InputError(
            f"{found[1]}://{rest}: this must be a"
            " local path. In Python, gpf.Mirror gives one that stands in for a URL"
        )


def fingerprint(path: Path) -> dict[str, object]:
    """Facts that change when a file does, found without reading it through.

    A downloaded copy has those of its original, so it is the same whenever it is fetched.
    """
    with suppress(OSError, ValueError):
        return json.loads(origin_file(path).read_bytes())
    status = path.stat()
    facts = {"path": str(path.resolve()), "bytes": status.st_size, "modified": status.st_mtime}
    return facts | {"ends": _checksum_of_ends(path, status.st_size)} if path.is_file() else facts


def _checksum_of_ends(path: Path, size: int) -> int:
    """Tells apart files of one size and date, as in an archive. Gzip ends in a checksum of all."""
    with path.open("rb") as file:
        first = file.read(END_BYTES)
        file.seek(max(size - END_BYTES, 0))
        return zlib.crc32(first + file.read(END_BYTES))


def origin_of(path: Path) -> str:
    """A file's real path or, for a downloaded copy, the URL of its original."""
    return str(fingerprint(path)["path"] if origin_file(path).exists() else path.resolve())


def origin_file(copy: Path) -> Path:
    """Where a downloaded copy's fingerprint is kept."""
    return copy.parent / f"{STAGING}origin" / copy.name


def index_names(name: str) -> list[str]:
    """The names under which htslib or Picard would look for the index of a file."""
    ending = name.lower()
    if ending.endswith((".bam", ".cram")):
        return [f"{name[:-1]}i", *(name + suffix for suffix in (".bai", ".crai", ".csi"))]
    if ending.endswith(".vcf"):
        return [f"{name}.idx"]
    return [f"{name}.tbi", f"{name}.csi"] if ending.endswith((".gz", ".bgz")) else []


def scratch_folder(path: PathLike | None) -> Path:
    folder = Path(path or tempfile.gettempdir()).expanduser().absolute()
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{folder}: the scratch folder must exist, and be writable")
    return folder


def refuse_repeats(paths: Sequence[Path]) -> None:
    """Refuse a file that is given twice, also through a link or as a copy."""
    by_start = defaultdict[tuple[int, int], list[Path]](list)
    for path in paths:
        with path.open("rb") as file:  # a cohort's files may all have one size
            alike = by_start[path.stat().st_size, hash(file.read(4096))]
        for earlier in alike:
            if path.samefile(earlier):
                raise InputError(f"{path}: the file is given twice")
            if filecmp.cmp(path, earlier, shallow=False) and not _is_empty(path):
                raise InputError(f"{path} is a copy of {earlier}, which is given too")
        alike.append(path)


def _is_empty(path: Path) -> bool:
    """Whether it has no bytes, or is gzip of none."""
    with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
        return not file.read(1)
    return False


@contextmanager
def made_if_needed(folder: Path) -> Iterator[None]:
    """Make a folder and its parents. Those that stay empty are removed again after the block."""
    refuse_url(folder)
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    with writing_in(folder):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for path in made:
            if not any(path.iterdir()):
                path.rmdir()


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Turn the system's errors in the block into messages that name the folder."""
    try:
        yield
    except OSError as error:
        other = InputError(f"{folder}: cannot write there ({error.strerror})")
        raise full_disk(error, folder) or other from None


def nearest_existing(path: Path) -> Path:
    return next(one for one in (path, *path.parents) if one.exists())


def size_text(size: float) -> str:
    """Bytes as kB, MB or GB, to three figures."""
    unit, name = (1e9, "GB") if size >= 1e9 else (1e6, "MB") if size >= 1e6 else (1e3, "kB")
    return f"{float(f'{size / unit:.3g}'):,g} {name}"


def mount_point(path: Path) -> Path:
    path = path.resolve()
    return next(folder for folder in (path, *path.parents) if folder.is_mount())


def full_disk(error: OSError, folder: Path) -> DiskFullError | None:
    """The error for the user, if the system's says that there is no room in the folder."""
    if isinstance(error, DiskFullError):
        return error
    if error.errno not in NO_ROOM:
        return None
    cause = NO_ROOM[error.errno].format(mount_point(folder))
    return DiskFullError(error.errno, f"cannot write in {folder}: {cause}")


@contextmanager
def naming_full_disk(folder: Path) -> Iterator[None]:
    """If the block fails for lack of room, name the folder's disk, which the system does not."""
    try:
        yield
    except OSError as error:
        if named := full_disk(error, folder):
            raise named from None
        raise


@contextmanager
def staging(folder: Path, within: Path | None = None) -> Iterator[Path]:
    """Yield a hidden folder whose files move into `folder` if the block succeeds.

    Folders made inside it are scratch space, and are dropped. A failure leaves nothing behind,
    not even `folder` if it was made here. The indexes of a file that is replaced go with it.
    """
    with made_if_needed(folder):
        with writing_in(folder):
            hidden = Path(tempfile.mkdtemp(prefix=STAGING, dir=within or folder))
        try:
            yield hidden
            files = sorted(filter(Path.is_file, hidden.iterdir()))
            for index in (index for path in files for index in index_names(path.name)):
                (folder / index).unlink(missing_ok=True)
            for path in files:
                path.replace(folder / path.name)
        finally:
            # Under a new name, so that tasks that are still running cannot add to it.
            shutil.rmtree(hidden.rename(f"{hidden}-dropped"), ignore_errors=True)


@disk_wait()
def write_whole(path: Path, *content: bytes | memoryview) -> None:
    """Write a file in one step, so that a task that runs twice at once does no harm."""
    unfinished = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with naming_full_disk(path.parent), unfinished.open("wb") as file:
            file.writelines(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def concatenate(path: Path, pieces: Iterable[bytes | Path]) -> None:
    """Join bytes and files into one file. The files are used up, to spare the disk."""
    with disk_wait(), naming_full_disk(path.parent), path.open("wb") as whole:
        for piece in pieces:
            append_piece(whole, piece)


def append_piece(whole: BinaryIO, piece: bytes | bytearray | Path) -> None:
    """Write bytes, or the content of a file, which is then removed."""
    if isinstance(piece, Path):
        with piece.open("rb") as part:
            shutil.copyfileobj(part, whole, 1 << 22)
        piece.unlink()
    else:
        whole.write(piece)
