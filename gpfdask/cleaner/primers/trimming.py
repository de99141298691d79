"""Takes the primers off some samples' reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.primers.allele_dropout import rows_at_risk
from gpfdask.cleaner.primers.clipping import clipped
from gpfdask.cleaner.primers.cuts import Side, convincing, sides_of
from gpfdask.cleaner.primers.ends import aligned_rows
from gpfdask.cleaner.primers.sites import Primers
from gpfdask.formats.primers.reading import LONGEST_PRIMER
from gpfdask.haplotypes.events import LONGEST_INDEL
from gpfdask.haplotypes.pile import LONGEST_SPAN
from gpfdask.reads import flags
from gpfdask.reads.adapter import FAR
from gpfdask.reads.dropout_marks import marked
from gpfdask.reads.genome import Genome
from gpfdask.reads.molecules import has_molecule
from gpfdask.reads.schema import Reads


class Amplified(NamedTuple):
    """What is known of the library of a sample whose reads start with primers."""

    scheme: tuple[Primers, Primers] | None  # without one, the primers are guessed
    read_length: int  # the longest
    loses_duplicates: bool  # its amplicons are too shallow or too close for callers to know them


def reach(longest_span: int) -> int:
    """A read's mark depends on its amplicon's neighbour, which is known by both of its ends."""
    longest_amplicon = min(longest_span, LONGEST_SPAN) + LONGEST_INDEL
    return 2 * longest_amplicon + LONGEST_PRIMER


def without_primers(
    samples: Sequence[Reads], libraries: Sequence[Amplified], genome: Genome
) -> list[Reads]:
    """Each sample's reads, row for row, with their primers hard-clipped.

    Those of an amplicon from which an allele may have dropped out are marked.
    """
    sides = [
        sides_of(reads, genome, library.scheme, library.read_length)
        for reads, library in zip(samples, libraries, strict=True)
    ]
    on_left, on_right = map(convincing, zip(*sides, strict=True))
    trimmed = []
    for reads, library, (left, right) in zip(samples, libraries, sides, strict=True):
        rows = aligned_rows(reads)
        origins = reads.contig[rows].astype(np.int64) << 32
        start, end = np.full(reads.size, -FAR), np.full(reads.size, FAR)
        cuts = left.cuts(on_left), right.cuts(on_right)
        start[rows], end[rows] = cuts[0] - origins, -cuts[1] - origins
        at_risk = rows_at_risk(
            reads, genome, (left, right), cuts, library.scheme, library.read_length
        )
        reads = marked(reads, at_risk)
        if library.scheme and library.loses_duplicates:
            reads = _as_molecules(reads, left, right, *library.scheme)
        trimmed.append(clipped(reads, start, end))
    return trimmed


def _as_molecules(reads: Reads, left: Side, right: Side, lefts: Primers, rights: Primers) -> Reads:
    """Unflag the duplicates whose ends are those of primers, since all such molecules share them.

    Reads with a UMI stay as they were judged.
    """
    rows = aligned_rows(reads)
    is_whole = ~has_molecule(reads.tags)[rows]
    for ends, primers in ((left.ends, lefts), (right.ends, rights)):
        is_whole &= ends.is_open | primers.have_edge_at(ends.molecule)
    flag = reads.flag.copy()
    flag[rows[is_whole]] &= ~np.uint16(flags.DUPLICATE)
    return reads._replace(flag=flag)
