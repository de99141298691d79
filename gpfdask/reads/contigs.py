"""The contigs of a reference, which the tables of reads and of variants refer to by number."""

from typing import NamedTuple

from gpfdask.reads.ragged import Array


class Contigs(NamedTuple):
    names: tuple[str, ...]
    lengths: Array  # int64
