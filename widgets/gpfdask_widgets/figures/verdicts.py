"""Each sample's verdict in a sentence, and the figures behind it."""

import pandas as pd

from gpfdask.engine.record import RunRecord
from gpfdask.qc.verdicts import QC, doubt_of_passes, sentences, tally, worst_first
from gpfdask_widgets.blocks import Block, html, table

MOST_PASSES = 6  # that get a sentence each
STATES = {"pass": "finished", "warn": "warned", "fail": "failed"}  # in style.css
FIGURES = {"sample": "Sample", "verdict": "Verdict", "mean_depth": "Mean depth"}
SHARES = {
    "contamination": "Contamination",
    "at_20x": "20x",
    "uniformity": "Uniformity",
    "on_target": "On target",
    "in_gaps": "In gaps",
    "q30": "Q30",
}


def verdicts(record: RunRecord) -> list[Block]:
    """Nothing for a run without checks."""
    if QC not in record.tables:
        return []
    qc = worst_first(record.tables[QC])
    passed = (qc.verdict == "pass").sum()
    are_many = passed > MOST_PASSES
    shown = qc[qc.verdict != "pass"] if are_many else qc
    lines = list(zip(shown.verdict.map(STATES), shown.verdict, sentences(shown), strict=True))
    if are_many:
        lines.append(
            (STATES["pass"], "pass", f"{passed:,} samples pass. {doubt_of_passes(qc)}".strip())
        )
    return [
        html("verdicts", tally=tally(qc) if len(qc) > 1 else "", lines=lines),
        table("Checks", titled(qc, FIGURES, SHARES), note="qc.tsv has all the figures"),
    ]


def titled(rows: pd.DataFrame, figures: dict[str, str], shares: dict[str, str]) -> pd.DataFrame:
    """Those of the columns that are there, under their titles, and the shares in percent."""
    columns = {title: rows[name] for name, title in figures.items() if name in rows}
    for name, title in shares.items():
        if name in rows:
            columns[f"{title} (%)"] = (100 * rows[name].astype(float)).round(1)
    return pd.DataFrame(columns)
