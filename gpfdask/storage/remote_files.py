"""Inputs from URLs, and outputs to them: local copies stand in for both during a run."""

import json
import logging
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, Self

from gpfdask.errors import InputError
from gpfdask.storage import uploads
from gpfdask.storage.files import (
    PathLike,
    fingerprint,
    index_names,
    origin_file,
    size_text,
    write_whole,
    writing_in,
)
from gpfdask.storage.remote_reading import RemoteFile, download
from gpfdask.storage.stamps import checksum
from gpfdask.storage.urls import address_of, digest, inside, is_url, name_of, parent_of, public

COPIES = ".gpfdask-copies-"  # begins the name of a folder that holds nothing else

_current = ContextVar["Mirror | None"]("mirror", default=None)


class Mirror:
    """Turns URLs into paths within a `folder`, and leaves other paths as they are.

    The ready pipelines that are made within its block keep their copies there too. If the block
    succeeds, the outputs are uploaded and its copies are removed. If not, they stay, so that the
    run can be resumed without fetching anything again.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._is_folder_new = not self.folder.exists()
        self._inputs: dict[Path, str] = {}  # the URL of each copy
        self._outputs: dict[Path, str] = {}
        self._uploads: dict[Path, Callable[[], None]] = {}
        self._blocks = ExitStack()

    @staticmethod
    def for_output(output: PathLike | None, parent: PathLike) -> "Mirror":
        """A mirror in a hidden folder of `parent`, where the next run for the output finds it."""
        name = digest(address_of(output)) if output else uuid.uuid4().hex[:12]
        return Mirror(Path(parent, COPIES + name))

    @staticmethod
    def current() -> "Mirror | None":
        """The mirror whose block this is."""
        return _current.get()

    def input(self, url: Any) -> Any:
        """Fetch a file, unless an up-to-date copy is there, and return the copy's path."""
        if not (is_url(url) and is_url(url := address_of(url))):  # file:// gives a path
            return url
        path = self._copy_of(url, "input")
        if path not in self._inputs or not path.exists():
            self._refuse_both(url, self._outputs)
            _fetch(url, path)
            self._inputs[path] = url
        return str(path)

    def output(self, url: Any) -> Any:
        """Check that a file or a folder can be written, and return the path that stands for it."""
        if not (is_url(url) and is_url(url := address_of(url))):
            return url
        path = self._copy_of(url, "output")
        self._refuse_both(url, self._inputs)
        uploads.check_writable(url, may_be_a_file=True)
        self._outputs[path] = url
        return str(path)

    def url_of(self, path: PathLike) -> str | None:
        """The URL, with its secrets, for which a path stands."""
        return self._inputs.get(Path(path)) or self._outputs.get(Path(path))

    def upload_by(self, path: Path, upload: Callable[[], None]) -> None:
        """Have a function upload this output, in place of the plain copying."""
        self._uploads[path] = upload

    def __enter__(self) -> Self:
        for url in list(self._inputs.values()):  # a block that succeeded has removed the copies
            self.input(url)
        self._blocks.enter_context(self.being_current())
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._blocks.close()
        if kind is None and (self._inputs or self._outputs):
            for path, url in self._outputs.items():
                try:
                    self._uploads.get(path, partial(_upload, path, url))()
                except InputError as error:
                    raise InputError(f"{error}\nThe output is kept in {path}") from None
            self._remove_copies()

    @contextmanager
    def being_current(self) -> Iterator[None]:
        """A block like its own, at whose end nothing is uploaded or removed."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def _remove_copies(self) -> None:
        """A folder that the user chose may also hold their files, or another mirror's."""
        own = [path.parent for path in (*self._inputs, *self._outputs)]
        for folder in [self.folder] if self.folder.name.startswith(COPIES) else own:
            shutil.rmtree(folder, ignore_errors=True)
        if self._is_folder_new:
            with suppress(OSError):
                self.folder.rmdir()

    def _copy_of(self, url: str, role: str) -> Path:
        """The copy keeps the file's name, which tells its format and its sample."""
        name = name_of(url).lstrip(".").replace("\0", "") or "download"
        return self.folder / f"{role}-{digest(url)}" / name

    def _refuse_both(self, url: str, others: dict[Path, str]) -> None:
        if public(url) in map(public, others.values()):
            raise InputError(f"{url}: this is an input, which the output would destroy")


class DryMirror(Mirror):
    """For a dry run: it reaches no URL, and raises at the first that it is given."""

    class UrlError(Exception):
        pass

    def _copy_of(self, url: str, role: str) -> Path:
        raise DryMirror.UrlError


def _fetch(url: str, path: Path) -> None:
    with RemoteFile(url) as file:
        version = file.version
        origin = {"path": public(url), "link": digest(url), **version._asdict()}
        if version.is_telling and path.exists() and fingerprint(path) == origin:
            return
        size = f" ({size_text(version.size)})" if version.size else ""
        logging.getLogger("gpfdask").warning(f"Fetching {public(url)}{size}")
        with writing_in(path.parent):
            origin_file(path).parent.mkdir(parents=True, exist_ok=True)
        origin_file(path).unlink(missing_ok=True)
        download(file, path)
    if not version.is_telling:
        origin["tag"] = str(checksum(path))
    write_whole(origin_file(path), json.dumps(origin).encode())


def _upload(path: Path, url: str) -> None:
    """Upload a file with its index, or a folder's files, in the order in which they were written.

    Any earlier index is removed first, so that none ever stands beside the new file.
    """
    root, folder = (path, url) if path.is_dir() else (path.parent, parent_of(url))
    names = [one.relative_to(root) for one in root.rglob("*") if one.is_file()]
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    names.sort(key=lambda name: (root / name != path, (root / name).stat().st_mtime_ns))
    for index in index_names(path.name) if path.is_file() else ():
        uploads.remove(inside(folder, index))
    for name in names:
        uploads.put(root / name, inside(folder, name.as_posix()))
