"""A sample's figures of alignment and coverage for `qc.tsv`, and what is wrong with them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpfdask.formats.human import chromosome_of
from gpfdask.messages import some_of
from gpfdask.qc import gc_bias, histograms
from gpfdask.qc.coverage import SHARES, TARGETED
from gpfdask.qc.depth import LEVELS
from gpfdask.qc.measures import DEPTH, TARGET_DEPTH
from gpfdask.qc.verdicts import Finding, Level, Thresholds, level_above, level_below, percent
from gpfdask.reads.ragged import Array

EXOME_TARGETS = 20_000  # among so many, a few always lack reads
AMPLE_DEPTH = 100  # at which duplicates are the price of deep sequencing, and no fault
EVEN_ENOUGH = 0.2  # of the mean depth
ONE_SEX_ONLY = re.compile(r"(chr)?[YW]", re.IGNORECASE)
ABSENT_BELOW = 0.1  # of the other targets' depth
MOST_NAMED = 3


class CoverageCheck:
    """Judges one sample by its tables from `Measures`."""

    def __init__(self, tables: Mapping[str, pd.DataFrame], duplicate_share: float) -> None:
        self.summary = tables["read_summary"].iloc[0]
        self.sample, self.duplicate_share = self.summary["sample"], duplicate_share
        self.targets = None
        if "targets" in tables:
            self.targeted, listed = _expected(tables[TARGETED]), _distinct(tables["targets"])
            self.targets = listed[listed.contig.isin(self.targeted.contig)]
        self.genome = _counts(tables["histograms"], DEPTH)
        self.typical_depth = _typical(self.genome)
        self.figures = self._figures(tables)

    @property
    def looks_targeted(self) -> bool:
        """Whether there are no targets, though most of the reads lie on little of the reference."""
        if self.targets is not None or not self.typical_depth >= 10:
            return False
        return _share_from(self.genome, EVEN_ENOUGH * self.typical_depth) < 0.5

    def _figures(self, tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
        summary, has_targets = self.summary, self.targets is not None
        depths = _counts(tables["histograms"], TARGET_DEPTH) if has_targets else self.genome
        mean = histograms.mean(depths)
        figures = {
            "sample": self.sample,
            "reads": summary.reads,
            "mapped": summary.mapped / (summary.reads or np.nan),
            "duplicates": summary.duplicates / (summary.mapped or np.nan),
            "median_insert_size": summary.median_insert_size,
            "mean_depth": mean,
            "median_depth": histograms.median(depths),
            **{name: _share_from(depths, x) for name, x in zip(SHARES, LEVELS, strict=True)},
            "uniformity": _share_from(depths, EVEN_ENOUGH * mean) if mean else np.nan,
        }
        if (targets := self.targets) is None:
            bias = gc_bias.dropouts(tables["gc_bias"]) if "gc_bias" in tables else {}
            return figures | {"typical_depth": self.typical_depth} | bias
        aligned = histograms.mean(self.genome) * self.genome.sum()
        return figures | {
            "on_target": mean * depths.sum() / (aligned or np.nan),
            "in_gaps": _mean_by_length(self.targeted, "in_gaps"),
            "empty_targets": int((targets.mean_depth == 0).sum()),
        }

    def findings(self, limits: Thresholds) -> list[Finding]:
        if not self.summary.reads:
            return [Finding(self.sample, "fail", "It has no reads.")]
        judged = [*self._of_reads(limits), *self._of_depth(limits), *self._of_targets(limits)]
        return [Finding(self.sample, level, reason) for level, reason in judged if level]

    def _of_reads(self, limits: Thresholds) -> Iterator[tuple[Level | None, str]]:
        mapped = self.figures["mapped"]
        yield (
            level_below(mapped, limits.warn_mapped_below, limits.fail_mapped_below),
            f"Only {percent(mapped)} of its reads align to the reference.",
        )
        if self.depth < AMPLE_DEPTH:
            lost = self.figures["duplicates"] * (1 - self.duplicate_share)
            yield (
                level_above(lost, limits.warn_duplicates_above),
                f"{percent(lost)} of its aligned reads are lost as duplicates.",
            )

    def _of_depth(self, limits: Thresholds) -> Iterator[tuple[Level | None, str]]:
        kind = "depth, where it has reads," if self.targets is None else "mean depth on the targets"
        yield (
            level_below(self.depth, limits.warn_depth_below, limits.fail_depth_below),
            f"Its {kind} is only {round(self.depth, 1):g}.",
        )
        even = self.figures["uniformity"]
        yield (
            level_below(even, limits.warn_uniformity_below),
            f"Only {percent(even)} of the bases have a fifth of the mean depth or more.",
        )

    def _of_targets(self, limits: Thresholds) -> Iterator[tuple[Level | None, str]]:
        if (targets := self.targets) is None:
            return
        on_target, in_gaps = self.figures["on_target"], self.figures["in_gaps"]
        yield (
            level_below(on_target, limits.warn_on_target_below),
            f"Only {percent(on_target)} of its aligned bases lie on the targets.",
        )
        yield (
            level_above(in_gaps, limits.warn_gaps_above, limits.fail_gaps_above),
            f"{percent(in_gaps)} of the targets' bases lie in gaps, with fewer than"
            f" {limits.gap_depth:g} reads to call from.",
        )
        if len(empty := targets[targets.mean_depth == 0]):
            allowed = limits.warn_empty_targets_above * (len(targets) > EXOME_TARGETS)
            yield level_above(len(empty) / len(targets), allowed), f"{without_reads(empty)}."

    @property
    def depth(self) -> float:
        """Without targets the mean would say little, for a panel or a reference with many Ns."""
        if self.targets is None:
            return float(np.nan_to_num(self.typical_depth))
        return _mean_by_length(self.targeted, "mean_depth")


def notes_on(checks: Sequence[CoverageCheck], limits: Thresholds) -> Iterator[str]:
    """What a user should know whatever the verdicts."""
    if targeted := [check.sample for check in checks if check.looks_targeted]:
        yield (
            f"The reads of {some_of(targeted)} cover only a part of the reference,"
            " and the depth is judged there alone. To have an exome's or a panel's targets checked,"
            " give them with --intervals"
        )
    # A blank control lacks nearly all targets, and would hide the few that the others lack.
    deep = [check for check in checks if check.depth >= limits.fail_depth_below] or checks
    lost = [own[own.mean_depth == 0] for check in deep if (own := check.targets) is not None]
    if lost and len(empty := pd.concat(lost)):
        where = " in one sample or more" * (len(checks) > 1)
        yield f"{without_reads(_distinct(empty), where)}. See targets.tsv"


def without_reads(targets: pd.DataFrame, where: str = "") -> str:
    names = []
    for contig, start, end, name in targets.iloc[:MOST_NAMED, :4].to_numpy():
        place = f"{contig}:{start + 1:,}-{end:,}"
        names.append(f"{name} ({place})" if name else place)
    subject = "1 target has" if len(targets) == 1 else f"{len(targets):,} targets have"
    others = f" and {len(targets) - MOST_NAMED:,} more" if len(targets) > MOST_NAMED else ""
    return f"{subject} no reads{where}: {', '.join(names)}{others}"


def _distinct(targets: pd.DataFrame) -> pd.DataFrame:
    return targets.drop_duplicates(["contig", "start", "end", "name"])


def _typical(depths: Array) -> float:
    """The median depth where the reads are: at a fifth of the median aligned base's, or more."""
    levels = np.arange(len(depths))
    return histograms.median(depths * (levels >= EVEN_ENOUGH * histograms.median(depths * levels)))


def _expected(targeted: pd.DataFrame) -> pd.DataFrame:
    """All contigs but a Y or a W that the sample does not have."""
    contigs = targeted.contig
    names = [name for name in contigs if ONE_SEX_ONLY.fullmatch(chromosome_of(name) or name)]
    if not 0 < len(names) < len(contigs):
        return targeted
    is_on_it = contigs.isin(names)
    there, elsewhere = (_mean_by_length(targeted[x], "mean_depth") for x in (is_on_it, ~is_on_it))
    return targeted[~is_on_it] if there < ABSENT_BELOW * elsewhere else targeted


def _mean_by_length(targeted: pd.DataFrame, column: str) -> float:
    return round(np.average(targeted[column], weights=targeted["length"]), 6)


def _counts(table: pd.DataFrame, measure: str) -> Array:
    rows = table[table.measure == measure]
    return np.bincount(rows["value"], rows["count"], 1)


def _share_from(depths: Array, least: float) -> float:
    return depths[int(np.ceil(least)) :].sum() / max(depths.sum(), 1)
