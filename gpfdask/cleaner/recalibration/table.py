"""The recalibration table, as GATK's BaseRecalibrator writes it and ApplyBQSR reads it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gpfdask.cleaner.recalibration.counting import WRONG, ErrorCounts
from gpfdask.cleaner.recalibration.covariates import (
    LOW_QUALITY_TAIL,
    MAX_QUALITY,
    QUALITIES,
    describe_column,
    group_names,
)
from gpfdask.cleaner.recalibration.quality import (
    QUANTIZING_LEVELS,
    empirical_quality,
    error_rate,
    quantized_levels,
)
from gpfdask.cleaner.recalibration.report import Section, format_report, read_report
from gpfdask.errors import InputError
from gpfdask.formats.header import SamHeader
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import PathLike, existing

# A table made with other values of these has cells that mean something else.
_MODEL = {
    "covariate": "ReadGroupCovariate,QualityScoreCovariate,ContextCovariate,CycleCovariate",
    "low_quality_tail": str(LOW_QUALITY_TAIL),
    "mismatches_context_size": "2",
}
_OTHER_ARGUMENTS = {
    "binary_tag_name": "null",
    "default_platform": "null",
    "deletions_default_quality": "45",
    "force_platform": "null",
    "indels_context_size": "3",
    "insertions_default_quality": "45",
    "mismatches_default_quality": "-1",
    "no_standard_covs": "false",
    "quantizing_levels": str(QUANTIZING_LEVELS),
    "recalibration_report": "null",
    "run_without_dbsnp": "false",
    "solid_nocall_strategy": "THROW_EXCEPTION",
    "solid_recal_mode": "SET_Q_ZERO",
}

_COUNTS = ["Observations", "Errors"]
_QUALITY = ["ReadGroup", "QualityScore"]
_COVARIATE = [*_QUALITY, "CovariateValue", "CovariateName"]
_ESTIMATE = ["EventType", "EmpiricalQuality"]
_COLUMNS = {
    "RecalTable0": ["ReadGroup", *_ESTIMATE, "EstimatedQReported", *_COUNTS],
    "RecalTable1": [*_QUALITY, *_ESTIMATE, *_COUNTS],
    "RecalTable2": [*_COVARIATE, *_ESTIMATE, *_COUNTS],
}
_NUMBERS = {  # with their formats and their largest values
    "QualityScore": ("%d", MAX_QUALITY),
    "EmpiricalQuality": ("%.4f", np.inf),
    "EstimatedQReported": ("%.4f", MAX_QUALITY),
    "Observations": ("%d", 2**62),
    "Errors": ("%.2f", 2**62),
}


@dataclass(frozen=True, eq=False)
class RecalibrationTable:
    """Observations and errors of substitutions, at three depths. The columns have GATK's names."""

    groups: pd.DataFrame
    qualities: pd.DataFrame
    covariates: pd.DataFrame

    @staticmethod
    def of(counts: ErrorCounts, header: SamHeader) -> "RecalibrationTable":
        cells = _cells(counts, group_names(header))
        # Every base has a cycle, but not every base a context.
        qualities = _sum(cells[cells.CovariateName == "Cycle"], _QUALITY)
        is_defined = ~cells.CovariateValue.str.contains("N")
        return RecalibrationTable(
            _groups(qualities), qualities, _sum(cells[is_defined], _COVARIATE)
        )

    @staticmethod
    def read(path: PathLike) -> "RecalibrationTable":
        file = existing(path)
        report = read_report(file)
        for line, name, value in _select(
            file, report, "Arguments", ["Argument", "Value"]
        ).itertuples():
            if value != _MODEL.get(name, value):
                raise InputError(f"{file}, line {line}: {name} must be {_MODEL[name]}, not {value}")
        return RecalibrationTable(*(_substitutions(file, report, name) for name in _COLUMNS))

    def to_report(self) -> str:
        groups = _estimated(self.groups, "EstimatedQReported")
        qualities = _estimated(self.qualities, "QualityScore")
        covariates = _estimated(self.covariates, "QualityScore")
        tables = [
            Section(name, "", rows, {column: _format(column) for column in _COLUMNS[name]})
            for name, rows in zip(_COLUMNS, (groups, qualities, covariates), strict=True)
        ]
        return format_report([_arguments(covariates), _quantization(qualities), *tables])


def estimate(rows: pd.DataFrame, prior: Array) -> Array:
    """The empirical quality of some rows of a table."""
    return empirical_quality(rows.Observations.to_numpy(), rows.Errors.to_numpy(), prior)


def _cells(counts: ErrorCounts, names: list[str]) -> pd.DataFrame:
    observations = counts.cells.sum(axis=1, dtype=np.int64)
    rows, columns = np.nonzero(observations)
    group, quality = np.divmod(counts.keys[rows], QUALITIES)
    labels = list(map(describe_column, range(observations.shape[1])))
    cells = pd.DataFrame(labels, columns=["CovariateName", "CovariateValue"], dtype=str)
    return cells.take(columns).assign(
        ReadGroup=np.array(names, object)[group],
        QualityScore=quality,
        Observations=observations[rows, columns],
        Errors=counts.cells[rows, WRONG, columns].astype(float),
    )


def _sum(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return cells.groupby(keys, as_index=False)[_COUNTS].sum()


def _groups(qualities: pd.DataFrame) -> pd.DataFrame:
    groups = _sum(qualities, ["ReadGroup"])
    expected = qualities.Observations * error_rate(qualities.QualityScore.to_numpy())
    rate = expected.groupby(qualities.ReadGroup).sum().to_numpy() / groups.Observations
    return groups.assign(EstimatedQReported=(-10 * np.log10(rate)).round(4))


def _estimated(rows: pd.DataFrame, prior: str) -> pd.DataFrame:
    return rows.assign(EventType="M", EmpiricalQuality=estimate(rows, rows[prior].to_numpy()))


def _format(column: str) -> str:
    return _NUMBERS[column][0] if column in _NUMBERS else "%s"


def _arguments(covariates: pd.DataFrame) -> Section:
    cycles = covariates.CovariateValue[covariates.CovariateName == "Cycle"].unique()
    longest = max([500, *(abs(int(cycle)) for cycle in cycles)])
    arguments = _MODEL | _OTHER_ARGUMENTS | {"maximum_cycle_value": str(longest)}
    rows = pd.DataFrame(sorted(arguments.items()), columns=["Argument", "Value"])
    description = "Recalibration argument collection values used in this run"
    return Section("Arguments", description, rows, dict.fromkeys(rows, "%s"))


def _quantization(qualities: pd.DataFrame) -> Section:
    counts = np.bincount(qualities.EmpiricalQuality, qualities.Observations, QUALITIES)
    levels = quantized_levels(counts)
    rows = pd.DataFrame(
        {"QualityScore": range(QUALITIES), "Count": counts, "QuantizedScore": levels}
    )
    return Section("Quantized", "Quality quantization map", rows, dict.fromkeys(rows, "%d"))


def _select(
    path: Path, report: dict[str, pd.DataFrame], name: str, columns: list[str]
) -> pd.DataFrame:
    if name not in report:
        raise InputError(f"{path}: not a recalibration table, since it has no {name}")
    for column in columns:
        if list(report[name]).count(column) != 1:
            raise InputError(f"{path}: {name} must have one column {column}")
    return report[name][columns]


def _substitutions(path: Path, report: dict[str, pd.DataFrame], name: str) -> pd.DataFrame:
    """One table of a report, as numbers, without GATK3's rows for insertions and deletions."""
    rows = _select(path, report, name, _COLUMNS[name])
    rows = rows[rows.EventType == "M"].drop(columns=_ESTIMATE)
    for column in rows.columns.intersection(list(_NUMBERS)):
        style, largest = _NUMBERS[column]
        numbers = pd.to_numeric(rows[column], errors="coerce")
        _require(path, numbers.between(0, largest), f"{column} is not a number in its range")
        rows[column] = numbers.astype(np.int64 if style == "%d" else float)
    keys = rows.columns.intersection(_COVARIATE)
    _require(path, ~rows.duplicated(keys), f"this cell of {name} was given before")
    if "CovariateValue" in rows:
        covariate = (rows.CovariateName + " " + rows.CovariateValue).astype(str)
        is_known = covariate.str.fullmatch(r"Context [ACGT]{2}|Cycle -?[1-9][0-9]{0,8}")
        _require(path, is_known, "expected a Context of two bases, or a Cycle")
    return rows.reset_index(drop=True)


def _require(path: Path, is_sound: pd.Series, complaint: str) -> None:
    if not is_sound.all():
        raise InputError(f"{path}, line {is_sound.idxmin()}: {complaint}")
