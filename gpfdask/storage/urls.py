"""Paths that may be URLs of fsspec."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import fsspec

from gpfdask.errors import InputError


def is_url(path: object) -> bool:
    return isinstance(path, str) and bool(re.match(r"[a-z][a-z0-9]+://", path))


@contextmanager
def reaching(address: str) -> Iterator[tuple[fsspec.AbstractFileSystem, str]]:
    """The store and the key. Whatever goes wrong with them is the user's to mend."""
    try:
        yield fsspec.url_to_fs(address) if is_url(address) else (fsspec.filesystem("file"), address)
    except InputError:
        raise
    except FileNotFoundError:
        other = "bucket" if is_url(address) else "folder"
        raise InputError(f"{address}: no such file or {other}") from None
    except Exception as error:  # each store has its own, for keys, networks and missing packages
        raise InputError(f"{address}: {getattr(error, 'strerror', None) or error}") from None
