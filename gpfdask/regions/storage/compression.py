"""Opens the text of a stored file, whatever its compression."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager

from xopen import xopen

from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.formats.text import DAMAGE, compression_by
from gpfdask.storage.stores import open_file


def is_compressed(address: str) -> bool:
    with open_file(address, buffer_size=8) as file:
        return compression_by(file.read(8)) is not None


@contextmanager
def open_text(address: str) -> Iterator[io.BufferedReader]:
    """Its bytes, whatever its compression and whatever its name claims."""
    with open_file(address) as file:
        compression = compression_by(file.peek(8))
        try:
            if compression == "gz" and file.seekable():
                _check_end(file)
            with xopen(file, "rb", threads=0, format=compression) if compression else file as text:
                yield text  # type: ignore[misc]
        except DAMAGE as error:
            raise InputError(f"{address}: the file is cut short or damaged ({error})") from None


def _check_end(file: io.BufferedReader) -> None:
    """What an interrupted bgzip leaves is valid gzip, and lacks only its last, empty block."""
    if file.peek(16)[10:16] == bgzf.EOF[10:16]:
        file.seek(-len(bgzf.EOF), os.SEEK_END)
        if file.read() != bgzf.EOF:
            raise EOFError("the end-of-file marker is missing")
        file.seek(0)
