"""What every codec is."""

from abc import ABC, abstractmethod

import numpy as np

from gpfdask.errors import InputError
from gpfdask.reads.ragged import Array, Ragged

Bytes = bytes | bytearray | memoryview | Array


class Codec(ABC):
    """Packs a column of bytes, whatever they are, into a block that holds its own code tables.

    A codec travels to the workers by pickle, and many threads use it at once.
    """

    name: str

    @abstractmethod
    def encode(self, column: Ragged) -> bytes:
        """Pack the values. The caller keeps the offsets."""

    @abstractmethod
    def decode(self, data: Bytes, offsets: Array) -> Array:
        """The values of the column with these offsets, as writable uint8."""


class DamagedBlockError(InputError):
    def __str__(self) -> str:
        return "A block of packed reads is damaged."


def read_only(data: Bytes) -> Array:
    """One kind of array for any kind of buffer, so that a decoder is compiled once."""
    array = np.frombuffer(data, np.uint8)
    array.flags.writeable = False
    return array
