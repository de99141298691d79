"""The text of a compressed file, kept by its scan as far as there is room, to be inflated once.

A copy is only a short cut. Whatever it lacks is read from the file itself.
"""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.waits import disk_wait

PREFIX = "text-"


class PlainCopy(NamedTuple):
    path: Path
    room: int  # bytes, from the start of the text

    @staticmethod
    def new(scratch: Path, room: int) -> "PlainCopy":
        path = scratch / f"{PREFIX}{uuid.uuid4().hex}"
        with suppress(OSError):
            path.touch()
        return PlainCopy(path, room)

    def write(self, text: Array, offset: int) -> None:
        """Add text that leaves no gap. A copy that cannot be written is given up."""
        if offset >= self.room:
            return
        try:
            with disk_wait(), self.path.open("r+b") as file:
                file.seek(offset)
                file.write(text[: self.room - offset].data)
        except OSError:
            with suppress(OSError):
                self.path.unlink()

    def read(self, start: int, end: int) -> Array | None:
        """None unless all of it is there."""
        text = np.empty(end - start, np.uint8)
        with suppress(OSError), disk_wait(), self.path.open("rb") as file:
            file.seek(start)
            if end <= self.room and file.readinto(text.data) == len(text):
                return text
        return None


def copies_in(scratch: Path) -> list[Path]:
    return list(scratch.glob(f"{PREFIX}*"))
