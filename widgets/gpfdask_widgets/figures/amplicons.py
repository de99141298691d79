"""The depth of each amplicon of a primer scheme, and those that dropped out."""

import numpy as np
import pandas as pd

from gpfdask.engine.record import RunRecord
from gpfdask.messages import some_of
from gpfdask.qc.amplicons import AMPLICONS
from gpfdask_widgets.blocks import Axis, Block, chart, marks, remark, table
from gpfdask_widgets.colors import GREY, ORANGE

MOST_ROWS, MOST_NAMED, MOST_DRAWN = 400, 200, 5000


def amplicons(record: RunRecord) -> list[Block]:
    """Nothing for a run without a scheme."""
    rows = record.tables.get(AMPLICONS)
    if rows is None or rows.empty:
        return []
    depths = _depths(rows)
    if not rows.dropped.any():
        return [depths, remark("No amplicon dropped out.")]
    names = rows[rows.dropped].groupby("sample", sort=False).amplicon
    by_sample = pd.DataFrame(
        {"Dropped": names.size(), "Amplicons": names.agg(lambda own: some_of([*own], MOST_NAMED))}
    )
    worst = by_sample.nlargest(MOST_ROWS, "Dropped").reset_index(names="Sample")
    note = f"the worst {len(worst):,} samples; " * (len(worst) < len(by_sample))
    return [depths, table("Amplicons that dropped out", worst, note=f"{note}see amplicons.tsv")]


def _depths(rows: pd.DataFrame) -> Block:
    """A point for each amplicon, with the median of the samples, marked if most lost it."""
    by_amplicon = rows.groupby(rows.groupby("sample").cumcount() + 1)
    shown = by_amplicon.agg({"amplicon": "first", "mean_depth": "median", "dropped": "mean"})
    shown["dropped"] = shown.dropped > 0.5  # in a negative control all are
    shown = shown.nsmallest(MOST_DRAWN, "mean_depth")
    layers = [
        marks(
            "scatter",
            color,
            legend,
            x=own.index,
            y=np.log10(1 + own.mean_depth),
            tip=[f"{name}: {depth:,.0f}" for name, depth, _ in own.to_numpy()],
            size=6,
        )
        for is_dropped, color, legend in ((False, GREY, "read"), (True, ORANGE, "dropped out"))
        if len(own := shown[shown.dropped == is_dropped])
    ]
    ticks = {float(np.log10(1 + depth)): f"{depth:,}" for depth in (0, *10 ** np.arange(1, 7))}
    title = "Depth of the amplicons" + ", median of the samples" * (rows["sample"].nunique() > 1)
    return chart(title, Axis("Amplicon"), Axis("Mean depth (reads)", -0.1, names=ticks), layers)
