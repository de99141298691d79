"""Copy number along the genome, as depth shows it."""

import numpy as np
import pandas as pd

from gpfdask.engine.record import RunRecord
from gpfdask.structural.depth.findings import COPY_NUMBER
from gpfdask_widgets.blocks import Axis, Block, chart, marks, remark
from gpfdask_widgets.colors import BLUE, GREY, RED
from gpfdask_widgets.figures.genome import MEGABASE, genome_axis, laid_out

MOST_SAMPLES, HEIGHT = 6, 190
SHOWN = 3  # times the ploidy; more copies are drawn at the top


def copy_number(record: RunRecord) -> list[Block]:
    """A chart for each sample or, of many, for those with the most bases lost or gained."""
    if (table := record.tables.get(COPY_NUMBER)) is None:
        return []
    by_contig = table.groupby("contig", observed=True)
    contigs = laid_out(by_contig.agg(start=("start", "min"), end=("end", "max")).reset_index())
    origins = (contigs.left - contigs.start / MEGABASE).set_axis(contigs.contig.astype(str))
    axis = genome_axis(contigs)
    if len(contigs) == 1:  # then the axis gives true positions
        origins[:] = 0
        axis = Axis(axis.label, contigs.start.min() / MEGABASE, contigs.end.max() / MEGABASE)
    origin = table.contig.astype(str).map(origins)
    table = table.assign(left=origin + table.start / MEGABASE, right=origin + table.end / MEGABASE)
    changed = (table.is_segment * (table.end - table.start)).groupby(table["sample"], observed=True)
    names = changed.sum().sort_values(ascending=False, kind="stable").index
    blocks = [_chart(name, table[table["sample"] == name], axis) for name in names[:MOST_SAMPLES]]
    if len(names) > MOST_SAMPLES:
        text = (
            f"These are the {MOST_SAMPLES} of {len(names):,} samples with the most bases changed."
        )
        blocks.append(remark(text))
    return blocks


def _chart(sample: str, rows: pd.DataFrame, axis: Axis) -> Block:
    top = min(max(np.ceil(rows.copies.max()), rows.ploidy.max() + 1), SHOWN * rows.ploidy.max())
    rows = rows.assign(y=rows.copies.clip(upper=top), x=(rows.left + rows.right) / 2)
    windows, segments = rows[~rows.is_segment], rows[rows.is_segment]
    layers = [marks("scatter", GREY, "depth", x=windows.x, y=windows.y, size=3, tip=_tips(windows))]
    is_gain = segments.copies > segments.ploidy
    for name, color, own in ("loss", BLUE, segments[~is_gain]), ("gain", RED, segments[is_gain]):
        if len(own):  # round ends keep a short one in sight
            edges = {"x0": own.left, "x1": own.right, "y0": own.y, "y1": own.y, "tip": _tips(own)}
            layers.append(marks("segment", color, name, **edges, line_width=6, line_cap="round"))
    whole = range(int(top) + 1)
    copies = Axis("Copies", -0.3, float(top) + 0.3, {n: str(n) for n in whole}, whole)
    return chart(f"Copy number of {sample}", axis, copies, layers, HEIGHT)


def _tips(rows: pd.DataFrame) -> list[str]:
    columns = rows[["contig", "start", "end", "copies"]].itertuples(index=False)
    return [f"{name}:{start + 1:,}-{end:,}: {n:.1f} copies" for name, start, end, n in columns]
