"""Counts one sample's errors in one partition, for the calls of fractions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpfdask.caller.fractions.noise import DAMAGED
from gpfdask.caller.settings import CallSettings
from gpfdask.haplotypes.mismatches import Depths, Molecules, orientations
from gpfdask.haplotypes.pile import pile_up
from gpfdask.haplotypes.substitution_errors import SUBSTITUTIONS, ErrorCounts, ErrorModel
from gpfdask.haplotypes.thresholds import Thresholds
from gpfdask.reads import flags
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.schema import Reads

KINDS_OF_DAMAGE = {("C", "T"): "as in FFPE", ("G", "T"): "as after oxidation"}
NOTABLE_DAMAGE = 5e-4
RAREST_READS = 20  # that an allele at the lowest fraction keeps, where reads are left out
FRACTIONS = Thresholds(
    most_trust=60,
    most_scored=round(RAREST_READS / CallSettings.lowest_fraction),
    most_assembled=400,
)


@dataclass(frozen=True)
class Errors:
    """Whether duplicates count, as those of amplicons do, is known only after the survey."""

    without_duplicates: ErrorCounts
    with_duplicates: ErrorCounts

    @staticmethod
    def of(reads: Reads, genome: Genome, spans: Spans, least_quality: int) -> "Errors":
        """With a `least_quality` of 0, the counts are the same before and after recalibration."""
        if not len(spans.contig):
            return Errors(ErrorCounts.none(), ErrorCounts.none())
        thresholds = FRACTIONS._replace(least_end_quality=min(least_quality, 10))
        pile = pile_up(reads, np.zeros(reads.size, np.int64), np.ones(1), genome, thresholds)
        molecules = Molecules(pile, 0, genome.bases, orientations(reads, pile))
        origins = genome.starts[spans.contig]
        places = Depths.of(origins + spans.start, origins + spans.end)
        is_fresh = reads.flag[pile.reads["row"]] & flags.DUPLICATE == 0
        kinds = is_fresh, np.ones_like(is_fresh)
        return Errors(*(ErrorCounts.of(molecules, own, places, least_quality) for own in kinds))

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(
            self.without_duplicates + other.without_duplicates,
            self.with_duplicates + other.with_duplicates,
        )

    def counted(self, duplicate_share: float) -> ErrorCounts:
        return self.with_duplicates if duplicate_share > 0.5 else self.without_duplicates


def note_damage(name: str, model: ErrorModel, note: Callable[[str], None]) -> None:
    """Tell of the usual kinds of damage, in whichever orientation the library shows them."""
    for (ref, alt), cause in KINDS_OF_DAMAGE.items():
        substitution = "ACGT".index(ref) << 2 | "ACGT".index(alt)
        low, high = sorted(
            model.rates[own == SUBSTITUTIONS].mean() for own in (substitution, 15 - substitution)
        )
        if high > max(DAMAGED * low, NOTABLE_DAMAGE):
            note(
                f"{name} has {ref}>{alt} in {high:.2%} of the bases of one read orientation,"
                f" {cause}. Its calls allow for that"
            )
