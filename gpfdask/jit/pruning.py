"""Removes the kernels of versions and CPUs that are no longer used."""

import contextlib
import shutil
import time
from collections.abc import Container
from pathlib import Path

UNUSED_DAYS = 30
FINGERPRINT = "[0-9a-f]" * 16


def prune(kernels: Path, but: Container[Path]) -> None:
    """Remove the folders that nothing has been loaded from, or saved to, for a month.

    A run that still wants one only compiles again, and what it has loaded stays in its memory.
    """
    oldest = time.time() - UNUSED_DAYS * 24 * 3600
    for folder in kernels.glob(FINGERPRINT):
        with contextlib.suppress(OSError):  # another run is pruning too
            if folder not in but and folder.stat().st_mtime < oldest:
                shutil.rmtree(folder, ignore_errors=True)
