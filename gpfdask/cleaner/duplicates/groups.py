"""Which read groups share a library, and so can hold duplicates of one another."""

from typing import NamedTuple

import numpy as np

from gpfdask.formats.header import SamHeader
from gpfdask.reads.ragged import Array

UNKNOWN_LIBRARY = "Unknown Library"


class Groups(NamedTuple):
    ids: tuple[str, ...]
    libraries: tuple[str, ...]  # in alphabetical order
    library: Array  # of each read group, and last of the reads that have none; int32
    umi_source: Array  # likewise: where its UMIs are, or 0

    @staticmethod
    def of(header: SamHeader) -> "Groups":
        ids = tuple(group.get("ID", "") for group in header.read_groups)
        names = [group.get("LB", UNKNOWN_LIBRARY) for group in (*header.read_groups, {})]
        libraries, library = np.unique(names, return_inverse=True)
        return Groups(ids, tuple(libraries.tolist()), library.astype(np.int32), 0 * library)

    @property
    def has_any_umis(self) -> bool:
        return bool(self.umi_source.any())

    def has_umis(self, library: Array | int) -> Array:
        return np.isin(library, self.library[self.umi_source != 0])
