"""A gVCF's reference blocks: how sure it is that a sample has no variant at each position."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.caller.calling import within
from gpfdask.caller.pile import Pile, Stretch, overlapping
from gpfdask.caller.ploidy import MOST_PLOIDY, Ploidy
from gpfdask.caller.records import Formatter
from gpfdask.caller.repeats import PERIODS
from gpfdask.caller.sites import NON_REF, Site
from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar
from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS, GRID, Genome, Spans, coordinate
from gpfdask.reads.ragged import Array, Ragged, row

MOST_READS = 5000  # that overlap one cell of the grid
LEAST_QUALITY = 7
LEAST_TRUST = 10
GAP_QUALITY = 30
INDEL_QUALITY = 45
FLANK = 5  # beyond a repeat that a read must reach to rule out an indel in it
TOP_BAND = 60  # of GQ
ONE_OF_THREE = 10 * math.log10(3)

# The rows of a pile-up. SPANNING counts changes: the reads that begin or cease to rule out indels.
READS, QUALITIES, ALT_READS, ALT_QUALITIES, SPANNING = range(5)


class Blocks(NamedTuple):
    """Each array has a row for each block."""

    piece: Array
    start: Array  # places
    end: Array
    depth: Array  # summed over its positions
    least_depth: Array
    pl: Array


def gvcf_lines(
    sites: Sequence[Site],
    formatter: Formatter,
    pile: Pile,
    genome: Genome,
    owned: Spans,
    spans: Spans,
    ploidy: Ploidy,
) -> bytes:
    """Cover each position of the spans once, by a site or a block, but where the ploidy is 0."""
    pieces, copies = _pieces(spans, sites, ploidy)
    origins = genome.starts[pieces.contig]
    places = Spans(pieces.contig, origins + pieces.start, origins + pieces.end)
    blocks = _blocks(pile, genome.bases, places, copies)
    contig, origin = pieces.contig[blocks.piece], origins[blocks.piece]
    names = pa.array(formatter.contigs, pa.string()).take(contig)
    block_lines = _lines(blocks, names, origin, copies[blocks.piece], genome.bases)

    sites = within(sites, owned)
    places = np.r_[
        coordinate(contig, blocks.start - origin), [(s.contig << 32) + s.pos for s in sites]
    ]
    lines = pa.concat_arrays([block_lines, pa.array(map(formatter.line, sites), pa.string())])
    return Ragged.from_arrow(lines.take(np.argsort(places))).values.tobytes()


def _pieces(spans: Spans, sites: Sequence[Site], ploidy: Ploidy) -> tuple[Spans, Array]:
    """What the sites leave of the spans, cut at the grid and where the ploidy changes."""
    rows = [(site.contig, site.pos, site.pos + len(site.alleles[0])) for site in sites]
    taken = Spans(*np.array(rows, np.int64).reshape(-1, 3).T).merged()
    cells = (spans.end - 1) // GRID - spans.start // GRID
    steps = np.arange(cells.sum()) - np.repeat(np.cumsum(cells) - cells, cells) + 1
    grid = coordinate(
        np.repeat(spans.contig, cells), (np.repeat(spans.start // GRID, cells) + steps) * GRID
    )
    edges = [coordinate(some.contig, edge) for some in (spans, taken) for edge in some[1:]]
    cuts = np.unique(np.concatenate([*edges, grid, ploidy.starts]))
    contig, start, length = cuts[:-1] >> 32, cuts[:-1] & 0xFFFFFFFF, np.diff(cuts)
    copies = np.array(ploidy.copies)[np.searchsorted(ploidy.starts, cuts[:-1], "right") - 1]
    free = spans.contain(contig, start) & ~taken.contain(contig, start) & (copies > 0)
    return Spans(contig[free], start[free], (start + length)[free]), copies[free]


def _blocks(pile: Pile, bases: Array, pieces: Spans, copies: Array) -> Blocks:
    most = int((pieces.end - pieces.start).sum())  # few of its pages are ever touched
    pl = np.empty((most, copies.max(initial=1) + 1), np.int32)
    blocks = Blocks._make([*np.empty((5, most), np.int64), pl])
    count = _find_blocks(pile, bases, pieces, copies, blocks)
    return Blocks._make(column[:count] for column in blocks)


def _lines(
    blocks: Blocks, contigs: pa.Array, origin: Array, copies: Array, bases: Array
) -> pa.Array:
    def text(numbers: Array) -> pa.Array:
        return pa.array(numbers).cast(pa.string())

    is_used = np.arange(blocks.pl.shape[1]) <= copies[:, None]
    pl = pa.ListArray.from_arrays(np.r_[0, np.cumsum(copies + 1)], text(blocks.pl[is_used]))
    genotypes = pa.array(["/".join("0" * count) for count in range(MOST_PLOIDY + 1)]).take(copies)
    letters = pa.array(list(BASE_LETTERS.tobytes().decode())).take(BASE_CODES[bases[blocks.start]])
    mean_depth = np.round(blocks.depth / (blocks.end - blocks.start)).astype(np.int64)
    return pc.binary_join_element_wise(
        *(
            contigs,
            "\t",
            text(blocks.start - origin + 1),
            "\t.\t",
            letters,
            f"\t{NON_REF}\t.\t.\tEND=",
        ),
        *(
            text(blocks.end - origin),
            "\tGT:DP:GQ:MIN_DP:PL\t",
            genotypes,
            ":",
            text(mean_depth),
            ":",
        ),
        *(text(np.minimum(blocks.pl[:, 1], 99)), ":", text(blocks.least_depth), ":"),
        *(pc.binary_join(pl, ","), "\n", ""),
    )


@kernel
def _find_blocks(pile: Pile, bases: Array, pieces: Spans, copies: Array, blocks: Blocks) -> int:
    """Join neighbours whose GQ is 0, in the same ten, or in the top band. Count the blocks."""
    count = 0
    for piece in range(len(copies)):
        stretch = Stretch(pieces.contig[piece], pieces.start[piece], pieces.end[piece])
        counts = _pile_up(pile, bases, stretch)
        pl, band, spanning = np.zeros(copies[piece] + 1, np.int64), -1, 0
        shares = 10 * np.log10(np.arange(len(pl)) / copies[piece])
        for at in range(stretch.end - stretch.start):
            spanning += counts[SPANNING, at]
            _confidence(pl, counts[:, at], spanning, shares)
            band, last_band = min(pl[1], TOP_BAND) // 10 + (pl[1] > 0), band
            if band != last_band:
                blocks.piece[count], blocks.start[count] = piece, stretch.start + at
                blocks.depth[count], blocks.least_depth[count] = 0, counts[READS, at]
                blocks.pl[count].fill(1 << 30)
                count += 1
            block = count - 1
            blocks.end[block] = stretch.start + at + 1
            blocks.depth[block] += counts[READS, at]
            blocks.least_depth[block] = min(blocks.least_depth[block], counts[READS, at])
            for index in range(len(pl)):
                blocks.pl[block, index] = min(blocks.pl[block, index], pl[index])
    return count


@helper
def _confidence(pl: Array, counts: Array, spanning: int, shares: Array) -> None:
    """PL against a SNP or an indel, whichever is less. `shares` are log shares of copies."""
    alts, refs = counts[ALT_READS], counts[READS] - counts[ALT_READS]
    for_alt = counts[ALT_QUALITIES] + ONE_OF_THREE * alts
    for_ref = counts[QUALITIES] - counts[ALT_QUALITIES] + ONE_OF_THREE * refs
    ploidy = len(pl) - 1
    for copies in range(1, ploidy):
        per_read = -shares[ploidy - copies]
        snp = per_read * refs - shares[copies] * alts - for_alt
        pl[copies] = max(round(min(snp, per_read * spanning)), 0)
    pl[ploidy] = max(round(min(for_ref - for_alt, INDEL_QUALITY * spanning)), pl[ploidy - 1])


@helper
def _pile_up(pile: Pile, bases: Array, stretch: Stretch) -> Array:
    counts = np.zeros((SPANNING + 1, stretch.end - stretch.start + 1), np.int32)
    for index in overlapping(pile, 0, stretch, MOST_READS)[0]:
        read = pile.reads[index]
        if read.trust < LEAST_TRUST:
            continue
        seq, qual = row(pile.seq, read.row), row(pile.qual, read.row)
        place, offset = read.start, 0
        for element in row(pile.cigar, read.row):
            operation, length = cigar.split(element)
            if cigar.is_aligned(operation):
                shift = place - offset
                low = max(offset, read.low, stretch.start - shift)
                high = max(min(offset + length, read.high, stretch.end - shift), low)
                block = seq[low:high], qual[low:high], bases[low + shift : high + shift]
                _add_bases(counts, low + shift - stretch.start, block, read.trust)
            elif operation in (cigar.INSERTION, cigar.DELETION):
                _add_gap(counts, place - 1 - stretch.start, length * (operation == cigar.DELETION))
            place += length * cigar.uses_reference(operation)
            offset += length * cigar.uses_read(operation)
        first = max(read.start, read.first, stretch.start)
        last = min(_sure_until(bases, first, min(read.end, read.last)), stretch.end)
        if first < last:
            counts[SPANNING, first - stretch.start] += 1
            counts[SPANNING, last - stretch.start] -= 1
    return counts


@helper
def _add_bases(counts: Array, first: int, block: tuple[Array, Array, Array], trust: int) -> None:
    seq, qual, reference = block
    reads, qualities = counts[READS][first:], counts[QUALITIES][first:]
    for at in range(len(seq)):
        is_used = np.int32(qual[at] >= LEAST_QUALITY)
        reads[at] += is_used
        qualities[at] += is_used * np.int32(min(qual[at], trust))
    for at in range(len(seq)):
        if seq[at] != reference[at] and qual[at] >= LEAST_QUALITY:
            counts[ALT_READS, first + at] += 1
            counts[ALT_QUALITIES, first + at] += min(qual[at], trust)


@helper
def _add_gap(counts: Array, anchor: int, deleted: int) -> None:
    """A gap speaks against the reference at the bases that it deletes, and not for it before."""
    if 0 <= anchor < counts.shape[1] - 1:
        counts[SPANNING, anchor] -= 2
        counts[SPANNING, anchor + 1] += 2
    for at in range(max(anchor + 1, 0), min(anchor + 1 + deleted, counts.shape[1])):
        counts[READS, at] += 1
        counts[ALT_READS, at] += 1
        counts[QUALITIES, at] += GAP_QUALITY
        counts[ALT_QUALITIES, at] += GAP_QUALITY


@helper
def _sure_until(bases: Array, start: int, end: int) -> int:
    """A read cannot rule out an indel in a repeat that runs up to its end."""
    sure = end - FLANK
    for period in range(1, PERIODS + 1):
        at = end - FLANK - period
        while at > start and bases[at - 1] == bases[at - 1 + period]:
            at -= 1
        sure = min(sure, at - 1)
    return sure
