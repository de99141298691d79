"""Weighs a mutation of a tumour against the germline, contamination and artifacts."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpfdask.caller.contamination.estimate import NEGLIGIBLE, Contamination
from gpfdask.caller.fractions import verdicts
from gpfdask.caller.fractions.curves import (
    ANY_SHARE,
    EVEN,
    SHARES,
    WHOLE,
    Curves,
    around,
    as_errors,
    log_sum,
)
from gpfdask.caller.fractions.verdicts import PHRED, WRITTEN, Verdict

GERMLINE, IN_NORMAL, CONTAMINATION = "Germline", "NormalArtifact", "Contamination"
PANEL, UNMATCHED = "PanelOfNormals", "UnmatchedNormal"
REASONS = verdicts.REASONS | {
    GERMLINE: "ALT may be inherited, by the normal's reads or by the germline resource",
    IN_NORMAL: "The normal has a like share of ALT, as at an artifact or in a mosaic",
    CONTAMINATION: "The reads of another person in the tumour explain ALT",
    PANEL: "The panel of normals lists ALT",
    UNMATCHED: "The normal is another person's, so ALT may be inherited",
}

# How much of a normal is tumour, with the chance of each.
NO_TUMOUR, TUMOUR_IN_NORMAL = 0.55, {0.02: 0.13, 0.05: 0.17, 0.1: 0.1, 0.2: 0.04, 0.3: 0.01}
_SPILLED = sum(
    chance * np.exp([around(part * share, 0.4) for share in SHARES])
    for part, chance in TUMOUR_IN_NORMAL.items()
)
HETEROZYGOUS = around(0.47, 0.3)
# Gains and losses of copies give an inherited allele any share in a tumour.
INHERITED = np.logaddexp(HETEROZYGOUS + math.log(0.8), EVEN + math.log(0.2))
SHARED_ARTIFACTS, IN_REPEATS = 0.3, 30  # for each mutation; and how many times more in a repeat
UNLISTED = 0.03  # the part of a person's variants that a germline resource lacks
UNLISTED_ALONE = 1e-7  # without a normal they look just like mutations, and must pass with them
# Over this share, another person's alleles have the fractions that mutations have. Then only the
# resource marks them, and the checks of quality fail the sample.
AS_A_CLONE = (0.06, 0.1)
SURELY_GERMLINE = 30  # Phred odds, from which an allele is left to the normal's own calls


class Priors(NamedTuple):
    """What is known of an allele before its reads are seen."""

    mutation: float  # a log, like the next
    inherited: float  # for any such event, in any person
    frequency: float | None  # in the germline resource: 0 if that lacks it, None without one
    is_in_repeat: bool

    def genotypes(self, unlisted: float) -> tuple[float, float]:
        """The logs of the chances that a person has one copy, and two."""
        frequency = min(self.frequency or 0, 0.99)
        one, two = 2 * frequency * (1 - frequency) + unlisted, frequency**2 + unlisted / 2
        return math.log(one + 1e-300), math.log(two + 1e-300)

    @property
    def unlisted(self) -> float:
        return math.exp(self.inherited) * (1 if self.frequency is None else UNLISTED)


@dataclass
class Causes:
    """The causes that one allele's reads in one tumour may have."""

    tumour: Curves
    normal: Curves | None
    priors: Priors
    foreign: Contamination | None

    def __post_init__(self) -> None:
        tumour, normal, prior = self.tumour, self.normal, self.priors.mutation
        self.errors = as_errors(tumour, normal) if normal else as_errors(tumour)
        self._absent = as_errors(normal) if normal else 0.0
        self.likelihood = float(log_sum(ANY_SHARE + tumour.whole + self._in_normal()))
        self.rivals = verdicts.artifacts(tumour, self.errors, prior + self._absent)
        self.rivals[GERMLINE] = self._germline()
        if normal:
            shared = SHARED_ARTIFACTS * (IN_REPEATS if self.priors.is_in_repeat else 1)
            self.rivals[IN_NORMAL] = (
                prior + math.log(shared) + normal.given(ANY_SHARE + tumour.whole)
            )
        if self.foreign and self.foreign.for_calling:
            self.rivals[CONTAMINATION] = self._contamination(self.foreign) + self._absent

    def verdict(self, prior: float | None = None) -> Verdict:
        """With another `prior` of a mutation, if another tumour of the patient has it."""
        return Verdict.of((prior or self.priors.mutation) + self.likelihood, self.rivals)

    @property
    def is_worth_a_record(self) -> bool:
        """Whether it is neither plainly errors, nor plainly the normal's own variant."""
        true = self.priors.mutation + self.likelihood
        if self.normal and PHRED * (self.rivals[GERMLINE] - true) > SURELY_GERMLINE:
            return False
        return PHRED * (true - self.errors) >= WRITTEN

    def _in_normal(self) -> np.ndarray | float:
        """The normal's log likelihood, for each share that a mutation may have in the tumour."""
        if not self.normal:
            return 0.0
        top = self.normal.whole.max()
        spilled = np.log(_SPILLED @ np.exp(self.normal.whole - top) + 1e-300) + top
        return np.logaddexp(spilled, self._absent + math.log(NO_TUMOUR))

    def _germline(self) -> float:
        tumour, normal = self.tumour, self.normal
        if not normal and self.priors.frequency is None:
            return -math.inf
        one, two = self.priors.genotypes(self.priors.unlisted if normal else UNLISTED_ALONE)
        one += tumour.given(INHERITED) + (normal.given(HETEROZYGOUS) if normal else 0)
        two += tumour.given(WHOLE) + (normal.given(WHOLE) if normal else 0)
        return float(np.logaddexp(one, two))

    def _contamination(self, foreign: Contamination) -> float:
        share, low, high, _ = foreign
        leeway = max(math.log(high / max(low, NEGLIGIBLE)) / 4, 0.15)
        trust = 10 ** np.interp(share, AS_A_CLONE, (0, -6))
        one, two = self.priors.genotypes(self.priors.unlisted * trust)
        one += self.tumour.given(around(share / 2, leeway))
        two += self.tumour.given(around(share, leeway))
        return float(np.logaddexp(one, two))
