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
from gpfdask.reads.ragged import Array

GERMLINE, IN_NORMAL, CONTAMINATION = "Germline", "NormalArtifact", "Contamination"
PANEL, UNMATCHED = "PanelOfNormals", "UnmatchedNormal"
REASONS = verdicts.REASONS | {
    GERMLINE: "ALT may be inherited, by the normal's reads or by the germline resource",
    IN_NORMAL: "The normal has a like share of ALT, as at an artifact or in a mosaic",
    CONTAMINATION: "The reads of another person in the tumour explain ALT",
    PANEL: "The panel of normals lists ALT",
    UNMATCHED: "The normal is another person's, so ALT may be inherited",
}

# The parts of a normal that may be tumour, and the chance of each before the reads are seen.
TUMOUR_IN_NORMAL = np.array([0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35])
USUAL_NORMAL = np.array([0.7, 0.09, 0.07, 0.06, 0.05, 0.025, 0.005])
_SPILLED = np.exp([[around(part * share) for share in SHARES] for part in TUMOUR_IN_NORMAL[1:]])
HETEROZYGOUS = {True: around(0.49, 0.12), False: around(0.46, 0.3)}  # for a SNP, and an indel
# Gains and losses of copies give an inherited allele any share in a tumour.
INHERITED = np.logaddexp(around(0.48, 0.3) + math.log(0.8), EVEN + math.log(0.2))
SHARED_ARTIFACTS, IN_REPEATS = 0.8, 4  # for each usual mutation; and times more in a repeat
IN_ANOTHER_TUMOUR = math.log(0.1)  # the prior of a mutation that another of the patient's has
UNLISTED = 0.03  # the part of a person's variants that a germline resource lacks
UNLISTED_ALONE = 1e-7  # without a normal they look just like mutations, and must pass with them
# Over this share, another person's alleles have the fractions that mutations have. Then only the
# resource filters them. The rest are flagged, and the checks of quality fail the sample.
AS_A_CLONE = (0.06, 0.1)
NEVER = -1e300  # a log that can still be subtracted from itself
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


class Burden(NamedTuple):
    """What all of a tumour's alleles say, by which each of them is judged."""

    excess: float  # the log of its rate of mutations, over the usual
    in_normal: Array  # the chance of each of TUMOUR_IN_NORMAL


USUAL = Burden(0.0, USUAL_NORMAL)


class CauseLikelihoods(NamedTuple):
    """The logs of the likelihoods of one allele's causes in one tumour."""

    prior: float  # of a mutation, in a usual tumour
    as_mutation: Array  # for each of TUMOUR_IN_NORMAL
    rivals: dict[str, float]  # with their priors, by the filters that name them
    as_foreign: float  # with its whole prior, which the rival lacks in a much mixed tumour

    def may_be_foreign(self, burden: Burden) -> bool:
        """Whether another person's reads explain the allele as well as a mutation does."""
        return self._replace(rivals={CONTAMINATION: self.as_foreign}).verdict(burden).odds < 0

    def verdict(self, burden: Burden, is_in_another_tumour: bool = False) -> Verdict:
        prior = IN_ANOTHER_TUMOUR if is_in_another_tumour else self.prior + burden.excess
        likelihood = float(log_sum(self.as_mutation + np.log(burden.in_normal)))
        return Verdict.of(prior + likelihood, self.rivals)

    @property
    def by_tumour_in_normal(self) -> Array:
        """The log likelihood of each of TUMOUR_IN_NORMAL, whatever the allele's cause."""
        rivals = log_sum(np.array(list(self.rivals.values())))
        logs = np.logaddexp(self.prior + self.as_mutation, rivals)
        return np.asarray(logs - logs.max())


@dataclass
class Causes:
    """The causes that one allele's reads in one tumour may have."""

    tumour: Curves
    normal: Curves | None
    priors: Priors
    foreign: Contamination | None

    def __post_init__(self) -> None:
        tumour, normal, prior = self.tumour, self.normal, self.priors.mutation
        self._errors = as_errors(tumour, normal) if normal else as_errors(tumour)
        self._absent = as_errors(normal) if normal else 0.0
        rivals = verdicts.artifacts(tumour, self._errors, prior + self._absent)
        rivals[GERMLINE] = self._germline()
        if normal:
            shared = math.log(SHARED_ARTIFACTS * (IN_REPEATS if self.priors.is_in_repeat else 1))
            rivals[IN_NORMAL] = prior + shared + normal.given(ANY_SHARE + tumour.whole)
        as_mutation, as_foreign = log_sum(ANY_SHARE + tumour.whole + self._in_normal()), NEVER
        if self.foreign and self.foreign.for_calling:
            trust = 10 ** np.interp(self.foreign.share, AS_A_CLONE, (0, -6))
            rivals[CONTAMINATION] = self._contamination(self.foreign, trust) + self._absent
            as_foreign = self._contamination(self.foreign, 1) + self._absent
        self.likelihoods = CauseLikelihoods(prior, as_mutation, rivals, as_foreign)

    @property
    def is_worth_a_record(self) -> bool:
        """Whether it is neither plainly errors, nor plainly the normal's own variant."""
        true = self.priors.mutation + log_sum(self.likelihoods.as_mutation + np.log(USUAL_NORMAL))
        is_in_normal = self.normal and self.normal.given(EVEN) > self._absent + 1
        if is_in_normal and PHRED * (self.likelihoods.rivals[GERMLINE] - true) > SURELY_GERMLINE:
            return False
        return bool(PHRED * (true - self._errors) >= WRITTEN)

    def _in_normal(self) -> Array:
        """The normal's log likelihood, by TUMOUR_IN_NORMAL and by the share in the tumour."""
        logs = np.full((len(TUMOUR_IN_NORMAL), len(SHARES)), self._absent)
        if self.normal:
            top = self.normal.whole.max()
            logs[1:] = np.log(_SPILLED @ np.exp(self.normal.whole - top) + 1e-300) + top
        return logs

    def _germline(self) -> float:
        tumour, normal = self.tumour, self.normal
        if not normal and self.priors.frequency is None:
            return -math.inf
        one, two = self.priors.genotypes(self.priors.unlisted if normal else UNLISTED_ALONE)
        half = HETEROZYGOUS[tumour.noise.is_substitution]
        one += tumour.given(INHERITED) + (normal.given(half) if normal else 0)
        two += tumour.given(WHOLE) + (normal.given(WHOLE) if normal else 0)
        return float(np.logaddexp(one, two))

    def _contamination(self, foreign: Contamination, trust: float) -> float:
        share, low, high = foreign[:3]
        leeway = max(math.log(high / max(low, NEGLIGIBLE)) / 4, 0.15)
        one, two = self.priors.genotypes(self.priors.unlisted * trust)
        one += self.tumour.given(around(share / 2, leeway))
        two += self.tumour.given(around(share, leeway))
        return float(np.logaddexp(one, two))
