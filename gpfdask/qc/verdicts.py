"""The verdict on each sample, from what the checks have found.

A check calls `hand_in` with its figures and its findings. They gather in two tables of the run's
record, "qc" and "findings", from which `qc.tsv`, the terminal, the report and MultiQC are served.
"""

import difflib
import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

import pandas as pd

from gpfdask.engine.record import RunRecord
from gpfdask.errors import InputError

QC, FINDINGS = "qc", "findings"
FIRST_COLUMNS = ["sample", "verdict", "reasons"]
# Those of identity, whose check may end before the others or after them.
LAST_COLUMNS = ("contamination", "sex_chromosomes", "x_copies", "y_copies")
WORDS = {"fail": "fails", "warn": "passes with a warning", "pass": "passes"}
NO_SHARES = ("_depth", "_depth_below")  # the limits with other endings are shares, from 0 to 1

Level = Literal["warn", "fail"]


@dataclass(frozen=True)
class Thresholds:
    """The limits at which a sample gets a warning or fails. Shares go from 0 to 1."""

    warn_mapped_below: float = 0.8
    fail_mapped_below: float = 0.25
    warn_duplicates_above: float = 0.5
    warn_depth_below: float = 15
    fail_depth_below: float = 5

    gap_depth: float = 10  # a base of a target with fewer reads lies in a gap
    warn_gaps_above: float = 0.1
    fail_gaps_above: float = 0.5
    warn_empty_targets_above: float = 0.01  # of an exome's; in a panel, one is too many
    warn_on_target_below: float = 0
    warn_uniformity_below: float = 0

    warn_contamination_above: float = 0.015
    fail_contamination_above: float = 0.05

    warn_q20_below: float = 0.7
    warn_adapters_above: float = 1
    warn_dimers_above: float = 0.05
    warn_poly_g_above: float = 0.1

    warn_divergence_above: float = 0.04  # bacteria of two species differ by 5% or more

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            most = math.inf if name.endswith(NO_SHARES) else 1
            if not isinstance(limit, numbers.Real) or not 0 <= float(limit) <= most:
                wanted = "a share from 0 to 1, as 0.05 for 5%" if most == 1 else "0 or more"
                raise InputError(f"the threshold {name} must be {wanted}, not {limit!r}")
            if not isinstance(limit, int | float):  # NumPy's, which JSON does not take
                object.__setattr__(self, name, float(limit))
        if not self.gap_depth:
            raise InputError("the threshold gap_depth must be over 0")

    @staticmethod
    def of(given: "Thresholds | Mapping[str, float]") -> "Thresholds":
        """The defaults, with the limits that a mapping names changed."""
        if isinstance(given, Thresholds):
            return given
        names = [field.name for field in fields(Thresholds)]
        for name in sorted(given.keys() - set(names)):
            alike = difflib.get_close_matches(name, names, cutoff=0.5) or names
            raise InputError(f"there is no threshold '{name}'; there are {', '.join(alike)}")
        return Thresholds(**given)


class Finding(NamedTuple):
    """One thing that is wrong with a sample."""

    sample: str
    level: Level
    reason: str  # a whole sentence, with its full stop, that need not name the sample


def level_below(value: float, warn: float, fail: float = -math.inf) -> Level | None:
    """None for a value that is within its limits, or unknown."""
    return "fail" if value < fail else "warn" if value < warn else None


def level_above(value: float, warn: float, fail: float = math.inf) -> Level | None:
    return level_below(-value, -warn, -fail)


def percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")


def hand_in(record: RunRecord, figures: pd.DataFrame, findings: Iterable[Finding] = ()) -> None:
    """Add a check's results to the record, and bring the verdicts up to date.

    `figures` has a row for each `sample`, and its other columns become those of `qc.tsv`.
    """
    tables = record.tables
    earlier = tables[FINDINGS].itertuples(index=False) if FINDINGS in tables else ()
    rows = sorted({*map(Finding._make, earlier), *findings})  # a failure before a warning
    found = pd.DataFrame(rows, columns=Finding._fields, dtype=str)
    table = figures.set_index("sample")
    if QC in tables:
        others = tables[QC].set_index("sample").drop(columns=table.columns, errors="ignore")
        table = pd.concat([others, table], axis=1)
    by_sample = found.groupby("sample")
    table = table.assign(
        verdict=by_sample["level"].first().reindex(table.index, fill_value="pass"),
        reasons=by_sample["reason"].agg(" ".join).reindex(table.index, fill_value=""),
    ).reset_index()
    figured = table.columns.difference(FIRST_COLUMNS, sort=False)
    tables[QC] = table[[*FIRST_COLUMNS, *sorted(figured, key=lambda x: x.startswith(LAST_COLUMNS))]]
    tables[FINDINGS] = found


def sentences(qc: pd.DataFrame) -> list[str]:
    """Each row of the table "qc" in words. A pass says what it does not vouch for."""
    rows = zip(qc["sample"], qc["verdict"], qc["reasons"], doubts(qc), strict=True)
    return [
        " ".join(filter(None, [f"{sample} {WORDS[verdict]}.", reasons, doubt]))
        for sample, verdict, reasons, doubt in rows
    ]


def doubts(qc: pd.DataFrame) -> list[str]:
    """For each sample that does not fail, a sentence if it may be contaminated all the same."""

    def doubt(most: float) -> str:
        if math.isnan(most):
            return "Its contamination could not be checked."
        is_open = most > Thresholds.fail_contamination_above
        return f"Contamination of up to {percent(most)} cannot be ruled out." * is_open

    bounds = qc.reindex(columns=["verdict", "contamination_high"]).itertuples(index=False)
    return ["" if verdict == "fail" else doubt(float(most)) for verdict, most in bounds]


def doubt_of_passes(qc: pd.DataFrame) -> str:
    """In how many of the samples that pass contamination is possible, as a sentence, if in any."""
    unsure = sum(map(bool, doubts(qc[qc["verdict"] == "pass"])))
    return f"In {unsure:,} that pass, contamination cannot be ruled out." * bool(unsure)


def tally(qc: pd.DataFrame) -> str:
    """How many samples have each verdict, in a sentence."""
    counts = qc["verdict"].value_counts()
    parts = (f"{counts[verdict]:,} {verdict}" for verdict in WORDS if verdict in counts)
    return f"The verdicts of the {len(qc):,} samples: {', '.join(parts)}."


def worst_first(qc: pd.DataFrame) -> pd.DataFrame:
    return qc.sort_values("verdict", key=lambda own: own.map(list(WORDS).index), kind="stable")
