"""A comparison with a truth set as one HTML file, in the look of a run's report."""

from pathlib import Path

import pandas as pd

from gpfdask.comparison.result import Comparison
from gpfdask.comparison.scores import INDEL_CLASSES
from gpfdask.engine.pipeline import Pipeline
from gpfdask.storage.files import PathLike
from gpfdask_widgets.blocks import Axis, Block, chart, html, line, marks, remark, table
from gpfdask_widgets.colors import BLUE, ORANGE
from gpfdask_widgets.report import page

MOST_ERRORS = 200
TYPES = {"snp": "SNPs", "indel": "Indels"}
COLORS = {"snp": BLUE, "indel": ORANGE}
COUNTS = {"tp": "Found", "fp": "False", "fn": "Missed", "wrong_genotype": "Wrong genotype"}
RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
ERROR_COLUMNS = {
    "contig": "Contig",
    "pos": "Position",
    "ref": "REF",
    "alt": "ALT",
    "error": "Error",
    "cause": "Cause",
    "truth_gt": "Truth",
    "calls_gt": "Calls",
    "qual": "QUAL",
}
EVENT_COLUMNS = {
    "contig": "Contig",
    "pos": "Position",
    "end_contig": "To contig",
    "end": "End",
    "type": "Type",
    "size": "Size",
} | {name: ERROR_COLUMNS[name] for name in ("cause", "truth_gt", "calls_gt", "qual")}


def add_comparison_report(pipeline: Pipeline, path: PathLike) -> Pipeline:
    """Have a pipeline of `gpf.compare` write a report, with a precision-recall curve."""
    pipeline.reports[Path(path)] = _report
    return pipeline


def _report(pipeline: Pipeline) -> str:
    assert pipeline.record
    comparison: Comparison = pipeline["comparison"].value
    inputs = [remark(f"{role.capitalize()}: {text}") for role, text in comparison.inputs.items()]
    notes = html("notes", error=None, notes=pipeline.record.notes, is_live=False)
    is_length = comparison.strata.stratum.isin(INDEL_CLASSES)
    strata = {"By region": comparison.strata[~is_length], "By length": comparison.strata[is_length]}
    small = {
        "Precision and recall": [_curve(comparison.curve, kind) for kind in TYPES],
        "Strata": [_scores(title, rows) for title, rows in strata.items() if len(rows)],
        "Errors": [_errors(comparison)],
    }
    summaries = [_scores("Against the truth", comparison.summary)]
    large = {}
    if len(comparison.structural):
        if not comparison.has_small_variants:
            summaries, small = [], {}
        summaries.append(_scores("Structural variants", comparison.structural_summary))
        large = {"Structural variants": _structural(comparison)}
    sections = {
        "Summary": [*summaries, notes],
        **small,
        **large,
        "Inputs": [
            *inputs,
            remark(f"Made by gpfdask {pipeline.record.about['versions']['gpfdask']}"),
        ],
    }
    return page("gpfdask: comparison with a truth set", sections)


def _scores(title: str, scores: pd.DataFrame) -> Block:
    columns = {name.title(): scores[name] for name in ("stratum", "size") if name in scores}
    columns["Type"] = scores["type"].replace(TYPES)
    columns |= {label: scores[name].map(_percent, "ignore") for name, label in RATES.items()}
    columns |= {label: scores[name] for name, label in COUNTS.items()}
    return table(title, pd.DataFrame(columns))


def _structural(comparison: Comparison) -> list[Block]:
    scores, wrong = comparison.structural, comparison.structural_events.dropna(subset="cause")
    strata = {
        "By size": scores[scores["size"] != "all"].drop(columns="stratum"),
        "By region": scores[scores.stratum != ""].drop(columns="size"),
    }
    blocks = [_scores(title, rows) for title, rows in strata.items() if len(rows)]
    first = wrong[list(EVENT_COLUMNS)].head(MOST_ERRORS).rename(columns=EVENT_COLUMNS)
    note = _cut_short(len(wrong), "structural_events.tsv")
    return [*blocks, table("Errors", first, note=note) if len(wrong) else remark("No errors.")]


def _cut_short(count: int, file: str) -> str:
    return f"the first {MOST_ERRORS} of {count:,}; {file} has all" * (count > MOST_ERRORS)


def _percent(rate: float) -> str:
    """Rounded down, so that 100% means no error."""
    return f"{int(round(rate * 1e9) // 1e4) / 1000:.3f}%"


def _curve(curve: pd.DataFrame, kind: str) -> Block:
    points = curve[curve["type"] == kind].dropna()
    if points.empty:
        return remark(f"{TYPES[kind]} have no curve, since the truth or the calls have none.")
    x, y = 100 * points.recall, 100 * points.precision
    tips = [
        f"QUAL {row.min_qual:,} or more: {row.fp:,} false, {row.fn:,} missed"
        for row in points.itertuples()
    ]
    layers = [line(x, y, COLORS[kind]), marks("scatter", COLORS[kind], x=x, y=y, size=5, tip=tips)]
    title = f"{TYPES[kind]}, at each threshold of QUAL"
    return chart(title, Axis("Recall (%)"), Axis("Precision (%)"), layers, 320, wide=False)


def _errors(comparison: Comparison) -> Block:
    if not (count := len(comparison.error_table)):
        return remark("There are none.")
    first = comparison.error_table.select(ERROR_COLUMNS).slice(0, MOST_ERRORS).to_pandas()
    note = _cut_short(count, "errors.tsv")
    return table("False and missed variants", first.rename(columns=ERROR_COLUMNS), note=note)
