"""Counts the verdicts by type, stratum and QUAL, and makes the tables of those counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.comparison.alleles import CALLS, FILTERED, TRUTH
from gpfdask.comparison.matching import Verdicts
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array

TYPES = "snp", "indel"
COUNTS = "tp", "fp", "fn", "tp_calls", "wrong_genotype", "unsure"
LENGTHS = {1: "1-5", 6: "6-15", 16: "16+"}  # by the shortest of each class, as hap.py has them
INDEL_CLASSES = [
    *(f"{kind} {name}" for kind in ("deletion", "insertion") for name in LENGTHS.values()),
    "complex",
]
# Each QUAL of two figures, up to a million.
THRESHOLDS = np.concatenate([np.arange(10), *(np.arange(10, 100) * 10**n for n in range(5))])


class Regions(NamedTuple):
    """Stretches of the genome as offsets, in order. None touches the next."""

    starts: Array
    ends: Array

    @staticmethod
    def of(spans: Spans, genome: Genome) -> "Regions":
        origins = genome.starts[spans.contig]
        return Regions(origins + spans.start, origins + spans.end)

    def hold(self, starts: Array, ends: Array) -> Array:
        """Which stretches lie wholly within one."""
        begun = np.searchsorted(self.starts, starts, "right")
        return begun > np.searchsorted(self.ends, ends, "left")


@dataclass(frozen=True)
class Tally:
    by_stratum: Array  # all, each of INDEL_CLASSES, each file; then by TYPES and COUNTS
    by_qual: Array  # true and false positives, by TYPES and the highest of THRESHOLDS they pass
    outside: Array  # the variants of the truth, and of the calls

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(np.add, vars(self).values(), vars(other).values()))

    def summary(self) -> pd.DataFrame:
        return _scored(pd.DataFrame({"type": TYPES}), self.by_stratum[0])

    def strata(self, names: Sequence[str]) -> pd.DataFrame:
        """`names` are those of the files."""
        rows = pd.MultiIndex.from_product([[*INDEL_CLASSES, *names], TYPES])
        labels = rows.to_frame(index=False, name=["stratum", "type"])
        table = _scored(labels, self.by_stratum[1:].reshape(-1, len(COUNTS)))
        snps_among_indels = range(0, len(INDEL_CLASSES) * len(TYPES), len(TYPES))
        return table.drop(index=snps_among_indels).reset_index(drop=True)

    def curve(self) -> pd.DataFrame:
        """The figures at QUAL 0, and at each higher threshold that some call only just passes."""
        tp, fp = self.by_qual[..., ::-1].cumsum(axis=2)[..., ::-1]
        true = self.by_stratum[0][:, [COUNTS.index("tp"), COUNTS.index("fn")]].sum(axis=1)
        is_step = self.by_qual[..., : len(THRESHOLDS)].any(axis=0) | (THRESHOLDS == 0)
        kind, step = np.nonzero(is_step)
        table = {"type": np.array(TYPES)[kind], "min_qual": THRESHOLDS[step]}
        table |= {"tp": tp[kind, step], "fp": fp[kind, step], "fn": true[kind] - tp[kind, step]}
        return with_rates(pd.DataFrame(table))


def type_of(verdicts: Verdicts) -> Array:
    """The place of each variant's type in TYPES."""
    return (verdicts.end - verdicts.start != verdicts.bases.lengths).astype(np.int64)


def footprints(verdicts: Verdicts, genome: Genome) -> tuple[Array, Array]:
    """The bases that each variant changes; of an insertion, the one on either side."""
    start, end = verdicts.start, verdicts.end
    contig = np.searchsorted(genome.starts, start, "right") - 1
    first, is_insertion = genome.starts[contig], start == end
    last = first + genome.lengths[contig]
    return np.maximum(start - is_insertion, first), np.minimum(end + is_insertion, last)


def count(
    verdicts: Verdicts, is_counted: Array, is_outside: Array, strata: Sequence[Array]
) -> Tally:
    """`strata` say which variants lie in each file's regions."""
    is_tp, is_tp_call = verdicts.is_right[:FILTERED] & is_counted
    is_fn, is_fp = verdicts.is_wrong[:FILTERED] & is_counted
    unsure = (is_fp.astype(np.int64) + is_fn) * verdicts.is_unsure
    kind, counts = type_of(verdicts), (is_tp, is_fp, is_fn, is_tp_call, is_fp & is_fn, unsure)
    classes = _indel_classes(verdicts)
    members = [is_counted, *(classes == number for number in range(len(INDEL_CLASSES))), *strata]
    by_stratum = [
        [np.bincount(kind[rows], column[rows], len(TYPES)) for column in counts]
        for rows in map(np.flatnonzero, members)
    ]
    # A missing QUAL passes all thresholds, and has a place after them.
    step = np.searchsorted(np.r_[THRESHOLDS[1:], np.inf], verdicts.qual, "right")
    cells, size = kind * (len(THRESHOLDS) + 1) + step, len(TYPES) * (len(THRESHOLDS) + 1)
    by_qual = [np.bincount(cells[rows], minlength=size) for rows in (is_tp, is_fp)]
    return Tally(
        np.array(by_stratum, np.int64).transpose(0, 2, 1),
        np.reshape(by_qual, (2, len(TYPES), -1)),
        (verdicts.share[[TRUTH, CALLS]][:, is_outside] > 0).sum(axis=1),
    )


def _indel_classes(verdicts: Verdicts) -> Array:
    """Each variant's place in INDEL_CLASSES; -1 for a SNP."""
    deleted, inserted = verdicts.end - verdicts.start, verdicts.bases.lengths
    by_length = np.searchsorted(list(LENGTHS), deleted + inserted, "right") - 1
    cases = [deleted == inserted, inserted == 0, deleted == 0]
    return np.select(cases, [-1, by_length, len(LENGTHS) + by_length], len(INDEL_CLASSES) - 1)


def _scored(labels: pd.DataFrame, counts: Array) -> pd.DataFrame:
    table = pd.DataFrame(counts, columns=COUNTS)
    return with_rates(labels.join(table[["tp", "fp", "fn"]])).join(table[list(COUNTS[3:])])


def with_rates(table: pd.DataFrame) -> pd.DataFrame:
    """A rate of nothing is missing."""
    tp, fp, fn = table.tp, table.fp, table.fn
    return table.assign(
        precision=tp / (tp + fp), recall=tp / (tp + fn), f1=2 * tp / (2 * tp + fp + fn)
    )
