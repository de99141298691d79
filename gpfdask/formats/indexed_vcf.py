"""The records of a local VCF file with an index, as tables of variants."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pysam

from gpfdask.formats import vcf_parser
from gpfdask.formats.vcf_text import VcfLines
from gpfdask.variants.header import VcfHeader

FIRST_BATCH, LARGEST_BATCH = 1 << 16, 1 << 22  # bytes; a view may want only the first records


@dataclass(frozen=True)
class IndexedVcf:
    path: Path
    header: VcfHeader  # only its fields are parsed

    def lines(self, regions: Iterable[tuple[str, int, int]]) -> Iterator[Iterator[str]]:
        """For each contig, start and end in turn, the records that overlap it."""

        def fetched(file: pysam.TabixFile, region: tuple[str, int, int]) -> Iterator[str]:
            with contextlib.suppress(ValueError):  # pysam refuses a contig without variants
                yield from file.fetch(*region)

        with open_tabix(self.path) as file:
            yield from (fetched(file, region) for region in regions)

    def tables(self, regions: Iterable[tuple[str, int, int]]) -> Iterator[pa.Table]:
        """The records that overlap each region, in ever larger tables."""
        size, lines = FIRST_BATCH, itertools.chain.from_iterable(self.lines(regions))
        for first in lines:
            yield self.parsed([first, *itertools.islice(lines, size // len(first))])
            size = min(4 * size, LARGEST_BATCH)

    def parsed(self, lines: list[str]) -> pa.Table:
        records = VcfLines(self.path, pa.array(lines, pa.string()), np.zeros(len(lines), np.int64))
        return vcf_parser.parse_records(records, self.header)


def index_of(path: Path) -> Path | None:
    return next(filter(Path.exists, (Path(f"{path}.{end}") for end in ("tbi", "csi"))), None)


def open_tabix(path: Path) -> pysam.TabixFile:
    return pysam.TabixFile(str(path), index=str(index_of(path)), encoding="utf-8")
