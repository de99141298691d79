"""Keys that sign checkpoints in folders which other users may be able to write.

Checkpoints are pickles, so whoever can forge one can run code as the user who resumes from it.
"""

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gpfdask.jit import cache_folder

KEY_BYTES = 32


def key_for(folder: Path, note: Callable[[str], None]) -> bytes | None:
    """The user's own key, which lies in the cache. None if only the user can write the folder."""
    if is_private(folder):
        return None
    path = cache_folder() / f"checkpoints-{os.getuid()}.key"
    with suppress(OSError):
        if not path.exists():
            _make_key(path)
        if is_private(path) and len(key := path.read_bytes()) == KEY_BYTES:
            return key
    note(
        f"This run cannot be resumed: others may be able to write {folder}, and {path.parent}"
        " cannot keep the key that would sign its checkpoints secret. Set GPFDASK_CACHE to a"
        " folder on a disk of your own"
    )
    return secrets.token_bytes(KEY_BYTES)


def is_private(path: Path) -> bool:
    """Whether the file system says that it is this user's, and closed to all others."""
    status = path.stat()
    return status.st_uid == os.getuid() and not status.st_mode & 0o077


def _make_key(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{secrets.token_hex(8)}")
    unfinished.touch(0o600, exist_ok=False)
    unfinished.write_bytes(secrets.token_bytes(KEY_BYTES))
    unfinished.replace(path)
