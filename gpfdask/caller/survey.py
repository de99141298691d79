"""What the caller learns about a sample from all its alignments, before it calls any of them."""

import operator
from dataclasses import dataclass

from gpfdask.caller.sample_ploidy import SexEvidence
from gpfdask.haplotypes.str_error_model import SlipCounts
from gpfdask.reads.stacks import Stacking


@dataclass(frozen=True)
class Findings:
    slips: SlipCounts
    sex: SexEvidence
    usable: int  # reads
    stacking: Stacking

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(*map(operator.add, vars(self).values(), vars(other).values()))
