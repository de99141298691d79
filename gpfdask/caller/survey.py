"""What the caller learns about a sample from all its alignments, before it calls any of them."""

import operator
from dataclasses import dataclass

from gpfdask.caller.sex import Depths
from gpfdask.formats.human import Human
from gpfdask.haplotypes.str_error_model import SlipCounts
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.reads.stacks import Stacking

SURE_MAPQ = 30


@dataclass(frozen=True)
class Findings:
    slips: SlipCounts
    depths: Depths
    usable: int  # reads
    stacking: Stacking

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(*map(operator.add, vars(self).values(), vars(other).values()))


def survey(
    reads: Reads, is_own: Array, owned: Array, slips: SlipCounts, pile: Array, human: Human | None
) -> Findings:
    """One sample's findings in one partition.

    `is_own` masks the sample's reads, and `owned` the partition's. `pile` is the sample's.
    """
    usable = pile["row"][owned[pile["row"]]]
    sure = usable[reads.mapq[usable] >= SURE_MAPQ]
    depths = Depths.of(reads.contig[sure], reads.pos[sure], human)
    return Findings(slips, depths, len(usable), Stacking.of(reads, is_own & owned))
