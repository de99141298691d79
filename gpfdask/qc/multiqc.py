"""The tables as MultiQC's custom content. Duplicates have Picard's file, which it reads too."""

import json
from typing import Any

import pandas as pd

from gpfdask.formats.report_names import multiqc_name
from gpfdask.qc.measures import DEPTH, INSERT_SIZE, TARGET_DEPTH

COVERAGE = "coverage_mqc.json"
INSERT_SIZES = "insert_sizes_mqc.json"
VARIANTS = "variants_mqc.json"
GENERAL = "verdicts_mqc.json"
DEEPEST = 1000
# The columns of qc.tsv that go into the general table, if they are there, with their titles.
FIGURES = {"verdict": "Verdict", "mean_depth": "Depth"}
SHARES = {
    "contamination": "Contamination",
    "mapped": "Mapped",
    "at_20x": "At 20x",
    "on_target": "On target",
    "uniformity": "Uniformity",
    "q30": "Q30",
    "adapters": "Adapters",
}


def general(qc: pd.DataFrame) -> str:
    """The main figures of the table "qc", for MultiQC's general statistics."""
    table = qc.set_index("sample").filter([*FIGURES, *SHARES])
    table = table.assign(**{name: 100 * table[name] for name in SHARES if name in table}).round(3)
    in_percent = {"suffix": "%", "min": 0, "max": 100}
    columns: dict[str, Any] = {name: {"title": title} for name, title in FIGURES.items()}
    columns |= {name: {"title": title, **in_percent} for name, title in SHARES.items()}
    data = {multiqc_name(str(sample)): row.dropna().to_dict() for sample, row in table.iterrows()}
    section = {"id": "gpfdask", "plot_type": "generalstats"}
    return json.dumps(section | {"pconfig": [{x: columns[x]} for x in table], "data": data})


def coverage(histograms: pd.DataFrame) -> str:
    """The share of the targets, or else of the genome, that has at least each depth."""
    targets = _by_sample(histograms, TARGET_DEPTH)
    curves = {
        sample: (100 * bases[::-1].cumsum()[::-1] / bases.sum()).round(3).loc[:DEEPEST]
        for sample, bases in (targets or _by_sample(histograms, DEPTH)).items()
    }
    whole = "Targets" if targets else "Genome"
    return _lines("coverage", curves, "Depth (reads)", f"{whole} at this depth or more (%)")


def insert_sizes(histograms: pd.DataFrame) -> str:
    curves = _by_sample(histograms, INSERT_SIZE)
    return _lines("insert sizes", curves, "Insert size (bases)", "Pairs")


def variants(summary: pd.DataFrame) -> str:
    rows = summary.set_index("sample").round(3).iterrows()
    return _section("variants", "table", {sample: row.dropna().to_dict() for sample, row in rows})


def _by_sample(histograms: pd.DataFrame, measure: str) -> dict[str, pd.Series]:
    rows = histograms[histograms.measure == measure].set_index("value")
    return dict(list(rows.groupby("sample", sort=False)["count"]))


def _lines(name: str, curves: dict[str, pd.Series], x_label: str, y_label: str) -> str:
    points = {sample: curve.to_dict() for sample, curve in curves.items()}
    return _section(name, "linegraph", points, xlab=x_label, ylab=y_label)


def _section(name: str, plot: str, data: dict[str, Any], **options: str) -> str:
    data = {multiqc_name(sample): values for sample, values in data.items()}
    key, title = f"gpfdask_{name.replace(' ', '_')}", f"gpfdask: {name}"
    section = {"id": key, "section_name": title, "plot_type": plot}
    return json.dumps(section | {"pconfig": {"id": key, "title": title, **options}, "data": data})
