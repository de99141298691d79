"""The index of the dataframes of reads and variants, and the regions that users ask for."""

import logging
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from gpfdask.errors import InputError
from gpfdask.formats.contig_synonyms import Synonyms, note_on
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array, offsets_of

LOCUS = "locus"  # a position from 0, with all contigs end to end
Regions = str | Iterable[str]


def loci(contigs: Contigs, contig: Array, pos: Array) -> Array:
    """A position outside its contig counts as the nearest end. Contig -1 lies past the genome."""
    last = np.append(contigs.lengths - 1, 0).clip(0)
    return offsets_of(contigs.lengths)[contig] + np.clip(pos, 0, last[contig])


def indexed(frame: pd.DataFrame, places: Array) -> pd.DataFrame:
    return frame.set_axis(pd.Index(places, np.int64, name=LOCUS))


def divisions(info: PartitionInfo, ranks: Sequence[int]) -> list[int]:
    """The first locus of each of these partitions, and the last one's last.

    Each partition of unplaced reads has one locus, past the genome.
    """
    starts, end = info.starts, int(info.contigs.lengths.sum())
    placed = loci(info.contigs, starts >> 32, starts & 0xFFFFFFFF)
    edges = np.r_[placed, end + np.arange(len(info.unplaced_starts) + 1)]
    return [*edges[list(ranks)].tolist(), int(edges[ranks[-1] + 1]) - 1]


def parse_regions(regions: Regions, contigs: Contigs) -> Spans:
    """Of contigs' names, and of stretches such as "chr1:1,001-2,000", which count from 1."""
    synonyms, renamed, rows = Synonyms(contigs), {}, []
    numbers = synonyms.numbers
    for region in [regions] if isinstance(regions, str) else regions:
        found = re.fullmatch(r"(.+):(\d[\d,]{0,30})-(\d[\d,]{0,30})", region)
        typed, *edges = found.groups() if found and region not in numbers else (region,)
        name, doubt = synonyms.find(typed)
        if not name:
            unknown = f"'{region}' is neither a contig, nor a stretch of one as in 'c:1-9'"
            raise InputError(doubt or unknown)
        if name != typed:
            renamed[typed] = name
        length = int(contigs.lengths[numbers[name]])
        first, last = [int(edge.replace(",", "")) for edge in edges] or (1, length)
        if not 1 <= first <= min(last, length):
            raise InputError(f"'{region}' holds no base of {name}, which goes from 1 to {length:,}")
        rows.append((numbers[name], first - 1, min(last, length)))
    if renamed:
        logging.getLogger("gpfdask").warning(note_on(renamed))
    return Spans(*np.array(sorted(rows), np.int64).reshape(-1, 3).T).merged()


def ranks_near(spans: Spans | None, info: PartitionInfo, reach: int) -> list[int]:
    """The partitions that own the spans, or the `reach` bases before one. At least one."""
    if spans is None:
        return list(range(len(info)))
    firsts = info.rank_at(spans.contig, spans.start - reach).tolist()
    lasts = info.rank_at(spans.contig, spans.end - 1).tolist()
    pairs = set(zip(firsts, lasts, strict=True))
    return sorted({rank for first, last in pairs for rank in range(first, last + 1)}) or [0]
