"""The GPF paper's codec for qualities: neighbours differ little, so code the differences."""

import zlib
from dataclasses import dataclass

import numpy as np

from gpfdask.reads.codecs.base import Bytes, Codec, DamagedBlockError, read_only
from gpfdask.reads.ragged import Array, Ragged

_NO_HEADER = -zlib.MAX_WBITS


@dataclass(frozen=True)
class DeltaHuffman(Codec):
    """The Huffman coder is DEFLATE's, with its search for repeats turned off."""

    name = "delta-huffman"

    def encode(self, column: Ragged) -> bytes:
        differences = np.diff(column.values, prepend=np.uint8(0))  # modulo 256
        coder = zlib.compressobj(wbits=_NO_HEADER, memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
        return coder.compress(differences.data) + coder.flush()

    def decode(self, data: Bytes, offsets: Array) -> Array:
        size = int(offsets[-1])
        try:
            differences = zlib.decompress(read_only(data).data, _NO_HEADER, size)
        except zlib.error as error:
            raise DamagedBlockError from error
        if len(differences) != size:
            raise DamagedBlockError
        return np.cumsum(np.frombuffer(differences, np.uint8), dtype=np.uint8)
