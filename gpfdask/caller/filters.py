"""FILTER: our own reasons to doubt a record, and GATK's hard filters on request."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gpfdask.caller.sample_columns import Called
from gpfdask.haplotypes.thresholds import GERMLINE
from gpfdask.reads.ragged import Array

ALLELE_BALANCE, LOW_MAPQ, LOW_QD, STRAND_BIAS = "AlleleBalance", "LowMapQ", "LowQD", "StrandBias"
REASONS = {
    ALLELE_BALANCE: "Most carriers have too few ALT reads for their genotype",
    LOW_MAPQ: "The reads map poorly and some have REF, so ALT may lie in another copy",
    LOW_QD: "Errors, stutter or other copies explain the reads nearly as well, however many",
    STRAND_BIAS: "ALT is nearly absent from one strand, on which REF is well read",
}
MOST_REF_SHARE = 0.2  # with less, this copy of a repeat has ALT, whatever the others have
LEAST_SNP_QD, LEAST_INDEL_QD = 1, 0.1  # a clean heterozygote has 10 to 20
FEW_READS = 30  # so many may leave a true indel in a long repeat with hardly any QUAL
MOST_SNP_FS, MOST_INDEL_FS = 60, 200
LEAST_STRAND_RATIO = 0.2  # of ALT's share on one strand to that on the other

Failures = tuple[str, Array]  # a filter, and a mask of the records that fail it


class HardFilter(NamedTuple):
    """One of GATK's hard filters: a value below `low` or above `high` fails."""

    key: str
    low: float = -math.inf
    high: float = math.inf

    @property
    def name(self) -> str:
        return f"{self.key}{self.low if self.high == math.inf else self.high:g}"

    @property
    def line(self) -> str:
        rule = f"below {self.low:g}" if self.high == math.inf else f"above {self.high:g}"
        return f'##FILTER=<ID={self.name},Description="{self.key} is {rule}">'


BOTH_FILTERS = (HardFilter("QD", 2), HardFilter("QUAL", 30))
SNP_FILTERS = (
    *BOTH_FILTERS,
    HardFilter("FS", high=MOST_SNP_FS),
    HardFilter("MQ", 40),
    HardFilter("MQRankSum", -12.5),
    HardFilter("ReadPosRankSum", -8),
    HardFilter("SOR", high=3),
)
INDEL_FILTERS = (
    *BOTH_FILTERS,
    HardFilter("FS", high=MOST_INDEL_FS),
    HardFilter("ReadPosRankSum", -20),
    HardFilter("SOR", high=10),
)


def declared(reasons: Mapping[str, str]) -> tuple[str, ...]:
    """The header's lines for some filters, from their descriptions by name."""
    return tuple(f'##FILTER=<ID={name},Description="{text}">' for name, text in reasons.items())


def header_lines(hard_filters: bool, further: Mapping[str, str] | None = None) -> tuple[str, ...]:
    own = declared({**(further or {}), **REASONS})
    hard = dict.fromkeys(rule.line for rule in SNP_FILTERS + INDEL_FILTERS if hard_filters)
    return (*own, *hard)


def reasons(called: Called, values: Mapping[str, Array], is_snp: Array) -> list[Failures]:
    """Our own reasons against some records. `values` are those of INFO, or NaN."""
    has_ref = called.strands[:, :2].sum(axis=1) > MOST_REF_SHARE * called.strands.sum(axis=1)
    is_misplaced = (values["MQ"] < GERMLINE.least_mapq) & has_ref
    is_biased = values["FS"] > np.where(is_snp, MOST_SNP_FS, MOST_INDEL_FS)
    is_biased &= _is_one_sided(called.carriers_strands)
    is_sound = ~(called.is_unbalanced | is_misplaced | is_biased)
    least_indel_qd = LEAST_INDEL_QD * (1 - FEW_READS / called.variant_depth.clip(FEW_READS))
    return [
        (ALLELE_BALANCE, called.is_unbalanced),
        (LOW_MAPQ, is_misplaced),
        (STRAND_BIAS, is_biased),
        (LOW_QD, is_sound & (values["QD"] < np.where(is_snp, LEAST_SNP_QD, least_indel_qd))),
    ]


def hard_reasons(values: Mapping[str, Array], is_snp: Array) -> list[Failures]:
    """The hard filters that some records fail. `values` are their QUAL and those of INFO."""
    return [
        (rule.name, applies & ((values[rule.key] < rule.low) | (values[rule.key] > rule.high)))
        for rules, applies in ((SNP_FILTERS, is_snp), (INDEL_FILTERS, ~is_snp))
        for rule in rules
    ]


def _is_one_sided(strands: Array) -> Array:
    """By the carriers' reads alone, since other samples may have an amplicon that they lack."""
    refs, alts = strands[:, :2], strands[:, 2:]
    shares = alts * (refs + alts)[:, ::-1]  # over one denominator, as a strand may have no reads
    return shares.min(axis=1) < LEAST_STRAND_RATIO * shares.max(axis=1)
