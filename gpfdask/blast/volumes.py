"""The index of one volume of a BLAST database, which tells where its sequences lie."""

import bisect
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from gpfdask.errors import InputError
from gpfdask.reads.ragged import Array

INTEGER = np.dtype(">u4")


class Volume(NamedTuple):
    index_file: Path  # .nin or .pin
    sequences: int
    longest: int
    size: int  # in bytes: one for a residue, or for four bases
    offsets_at: int

    @staticmethod
    def open(path: Path) -> "Volume":
        try:
            with path.open("rb") as file:
                sequences, longest = _read_head(file, path)
                offsets_at = file.tell() + (sequences + 1) * INTEGER.itemsize  # after the titles'
            volume = Volume(path, sequences, longest, 0, offsets_at)
            first, last = volume._offsets()[[0, -1]].tolist()
            if first > last:
                raise ValueError("its sequences end before they start")
        except (OSError, struct.error, ValueError) as error:
            raise InputError(f"{path}: the index is missing or damaged ({error})") from None
        return volume._replace(size=last - first)

    def sequence_near(self, byte: int) -> tuple[int, int]:
        """The sequence that starts nearest to one of its `size` bytes, and where it starts."""
        offsets = self._offsets()
        first = int(offsets[0])
        after = bisect.bisect_left(offsets, first + byte)  # NumPy's would read all of the file
        starts = {place: int(offsets[place]) - first for place in (max(after - 1, 0), after)}
        return min(starts.items(), key=lambda start: abs(start[1] - byte))

    def _offsets(self) -> Array:
        """The first byte of each sequence, and the end of the last."""
        return np.memmap(self.index_file, INTEGER, "r", self.offsets_at, self.sequences + 1)


def _read_head(file: BinaryIO, path: Path) -> tuple[int, int]:
    """Return the number of sequences, and the length of the longest."""
    version, _is_protein = _unpack(file, ">II")
    if version not in (4, 5):
        raise InputError(f"{path}: only databases of versions 4 and 5 can be read, not {version}")
    if version == 5:
        _unpack(file, ">I")  # the number of the volume
    for _ in range(3 if version == 5 else 2):  # the title, the file of names, and the date
        file.seek(_unpack(file, ">I")[0], 1)
    sequences, _letters, longest = _unpack(file, ">IQI")
    return sequences, longest


def _unpack(file: BinaryIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
