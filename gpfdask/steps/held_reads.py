"""The reads that a partition holds between the passes of a stage."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gpfdask.reads.ragged import Array, Ragged
from gpfdask.reads.schema import Reads


@dataclass(frozen=True)
class Held:
    blocks: pa.Table  # as they are ROUTED
    unpacked: dict[str, Reads] = field(default_factory=dict)  # by resource, and sorted

    @property
    def size(self) -> int:
        return self.blocks["count"].to_numpy().sum() + sum(x.size for x in self.unpacked.values())

    def __sizeof__(self) -> int:
        """Dask spills by this."""
        return self.blocks.nbytes + sum(reads.nbytes for reads in self.unpacked.values())

    def reads(self, name: str) -> Reads:
        return Reads._make(
            Ragged._make(map(_usual, column)) if isinstance(column, Ragged) else _usual(column)
            for column in self.unpacked[name]
        )


def _usual(array: Array) -> Array:
    """One from a disk or another worker may be of a kind that kernels are not compiled for."""
    return np.require(array, requirements=["ALIGNED", "WRITEABLE"])
