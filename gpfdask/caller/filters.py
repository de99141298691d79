"""FILTER: our own reasons to doubt a record, and GATK's hard filters on request."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from gpfdask.caller.sample_columns import Called
from gpfdask.haplotypes.thresholds import GERMLINE

ALLELE_BALANCE, LOW_MAPQ, LOW_QD, STRAND_BIAS = "AlleleBalance", "LowMapQ", "LowQD", "StrandBias"
REASONS = {
    ALLELE_BALANCE: "Most carriers have too few ALT reads for their genotype",
    LOW_MAPQ: "The reads map poorly and some have REF, so ALT may lie in another copy",
    LOW_QD: "Errors explain the reads of a SNP nearly as well, however many they are",
    STRAND_BIAS: "ALT is nearly absent from one strand, on which REF is well read",
}
MOST_REF_SHARE = 0.2  # with less, this copy of a repeat has ALT, whatever the others have
LEAST_SNP_QD = 1  # a clean heterozygote has 10 to 20
MOST_SNP_FS, MOST_INDEL_FS = 60, 200
LEAST_STRAND_RATIO = 0.2  # of ALT's share on one strand to that on the other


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


def reasons(called: Called, values: dict[str, float], is_snp: bool) -> list[str]:
    """Our own reasons against a record. `values` are those of INFO."""
    failed = [ALLELE_BALANCE] if called.is_unbalanced else []
    has_ref = called.strands[:2].sum() > MOST_REF_SHARE * called.strands.sum()
    if values.get("MQ", math.inf) < GERMLINE.least_mapq and has_ref:
        failed.append(LOW_MAPQ)
    if values["FS"] > (MOST_SNP_FS if is_snp else MOST_INDEL_FS) and _is_one_sided(called):
        failed.append(STRAND_BIAS)
    if is_snp and not failed and values.get("QD", LEAST_SNP_QD) < LEAST_SNP_QD:
        failed.append(LOW_QD)
    return failed


def hard_reasons(values: dict[str, float], is_snp: bool) -> list[str]:
    """The hard filters that a record fails. `values` are its QUAL and those of INFO."""
    return [
        rule.name
        for rule in (SNP_FILTERS if is_snp else INDEL_FILTERS)
        if not rule.low <= values.get(rule.key, max(rule.low, 0)) <= rule.high
    ]


def _is_one_sided(called: Called) -> bool:
    """By the carriers alone, since other samples may have an amplicon that they lack."""
    refs, alts = called.carriers_strands[:2], called.carriers_strands[2:]
    shares = alts * (refs + alts)[::-1]  # over one denominator, as a strand may have no reads
    return bool(shares.min() < LEAST_STRAND_RATIO * shares.max())
