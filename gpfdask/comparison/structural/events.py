"""The structural variants that one sample has, from the truth and from the calls."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gpfdask.formats.fasta import Reference
from gpfdask.formats.structural_alleles import BND, INS, StructuralAllele, parse_allele, parse_info
from gpfdask.formats.vcf_text import VcfLines
from gpfdask.reads.ragged import Array
from gpfdask.variants.header import COLUMNS

SHORTEST, SHORTEST_CALL = 50, 30  # a call between the two may match, but is never false
CONTIG_BITS = 32


class Event(NamedTuple):
    """`start` and `end` are cuts, in order, each with its contig's number in its high bits."""

    start: int
    end: int
    type: str
    size: int
    sides: str
    is_breakend: bool
    is_from_end: bool  # its record stands at `end`
    slack: int
    side: int
    copies: int
    ploidy: int
    qual: float
    id: str


def parse_lines(lines: VcfLines, numbers: Array) -> Iterator[tuple[StructuralAllele | None, str]]:
    """One ALT allele of each line, with its record's ID."""
    columns = (column.to_pylist() for column in lines.columns(len(COLUMNS) - 1))
    for contig, pos, name, ref, alts, _, _, info, n in zip(*columns, numbers.tolist(), strict=True):
        yield parse_allele(contig, pos, ref, alts.split(",")[n], parse_info(info), n), name


def is_long(allele: StructuralAllele) -> bool:
    """Whether it is long enough to match. An unknown size is taken to be."""
    return allele.size >= SHORTEST_CALL or (allele.size == 0 and allele.type in (BND, INS))


def placed(
    allele: StructuralAllele, reference: Reference, lengths: Mapping[str, int]
) -> tuple[int, int, str, int, str, bool, bool, int] | None:
    """The first fields of its `Event`; None if the reference lacks one of its contigs."""
    cuts = []
    for name, cut in (allele.contig, allele.start), (allele.end_contig, allele.end):
        if not (ours := reference.synonyms.find(name, lengths.get(name)).name):
            return None
        cut = min(max(cut, 0), reference.synonyms.length_of(ours))  # a telomere lies beyond
        cuts.append(reference.synonyms.numbers[ours] << CONTIG_BITS | cut)
    is_from_end = (cuts[0], allele.sides[:1]) > (cuts[1], allele.sides[1:]) and allele.is_breakend
    sides = allele.sides[::-1] if is_from_end else allele.sides
    facts = allele.type, allele.size, sides, allele.is_breakend, is_from_end, allele.slack
    return min(cuts), max(cuts), *facts


def as_records(events: Iterable[Event]) -> np.recarray:
    """An array with a field for each of theirs, in an order that the files' order cannot change."""
    types = {int: np.int64, str: object, bool: np.bool_, float: np.float64}
    fields = [(name, types[kind]) for name, kind in Event.__annotations__.items()]
    return np.array(sorted(events), fields).view(np.recarray)
