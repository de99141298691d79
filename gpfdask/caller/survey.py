"""What the caller learns about a sample from all its alignments, before it calls any of them."""

import operator
from dataclasses import dataclass

import numpy as np

from gpfdask.caller.pile import LEAST_MAPQ
from gpfdask.caller.ploidy import Depths
from gpfdask.caller.slippage import SlipCounts
from gpfdask.formats.human import Human
from gpfdask.reads import flags
from gpfdask.reads.genome import coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

SURE_MAPQ = 30
SMALLEST_STACK = 20
STACK_WINDOW = 50  # bases on either side, of which a stack holds a good share of the starts
STACK_SHARE = 0.25


@dataclass(frozen=True)
class Findings:
    slips: SlipCounts
    depths: Depths
    usable: int  # reads
    mapped: int  # duplicates included
    stacked: int

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(*map(operator.add, vars(self).values(), vars(other).values()))

    @property
    def is_amplicons(self) -> bool:
        """Their reads start at the primers, so that nearly all look like duplicates."""
        return 2 * self.stacked > self.mapped


def survey(
    reads: Reads, is_own: Array, owned: Array, slips: SlipCounts, pile: Array, human: Human | None
) -> Findings:
    """`is_own` masks the sample's reads, and `owned` the partition's. `pile` is the sample's."""
    usable = pile["row"][owned[pile["row"]]]
    sure = usable[reads.mapq[usable] >= SURE_MAPQ]
    is_primary = reads.flag & (flags.UNMAPPED | flags.NOT_PRIMARY) == 0
    mapped = np.flatnonzero(is_own & is_primary & (reads.mapq >= LEAST_MAPQ))
    is_stacked = _is_stacked(coordinate(reads.contig[mapped], reads.pos[mapped]))
    depths = Depths.of(reads.contig[sure], reads.pos[sure], human)
    counted = owned[mapped]
    return Findings(slips, depths, len(usable), int(counted.sum()), int(is_stacked[counted].sum()))


def _is_stacked(starts: Array) -> Array:
    """Which of some sorted reads share their start with many. Mere depth makes no stack."""
    places, sizes = np.unique(starts, return_counts=True)
    is_stack = sizes >= SMALLEST_STACK
    first, last = (
        np.searchsorted(starts, places[is_stack] + way * STACK_WINDOW) for way in (-1, 1)
    )
    is_stack[is_stack] = sizes[is_stack] >= STACK_SHARE * (last - first)
    return np.repeat(is_stack, sizes)
