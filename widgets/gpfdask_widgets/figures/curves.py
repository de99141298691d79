"""A chart with a curve for each sample or lane, which stays readable for a hundred of them."""

import pandas as pd

from gpfdask.engine.record import RunRecord
from gpfdask.qc.verdicts import QC, worst_first
from gpfdask_widgets.blocks import Axis, Block, chart, line, marks
from gpfdask_widgets.colors import GREY, SERIES

HEIGHT = 190
DASHES = ("solid", "dashed", "dotted") * 2  # one for each of SERIES


def curves(title: str, x: Axis, y: Axis, columns: pd.DataFrame) -> Block:
    """The first columns are lines over the index. If there are more, a band spans them all."""
    layers = []
    if columns.shape[1] > len(SERIES):
        known = columns.dropna(how="all")
        span = {"x": known.index, "y1": known.min(axis=1), "y2": known.max(axis=1)}
        layers.append(marks("varea", f"{GREY}40", f"range of all {columns.shape[1]:,}", **span))
    for name, color, dash in zip(columns, SERIES, DASHES, strict=False):
        own = columns[name].dropna()
        layers.append(line(own.index, own, color, str(name), line_dash=dash))
    return chart(title, x, y, layers, HEIGHT, wide=False)


def by_verdict(rows: pd.DataFrame, record: RunRecord) -> pd.DataFrame:
    """The rows of the worst samples first."""
    ranks = {name: rank for rank, name in enumerate(worst_first(record.tables[QC])["sample"])}
    return rows.sort_values("sample", key=lambda names: names.map(ranks), kind="stable")
