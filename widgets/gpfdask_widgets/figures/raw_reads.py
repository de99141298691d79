"""The reads of each lane, cycle by cycle."""

import pandas as pd

from gpfdask.engine.record import RunRecord
from gpfdask_widgets.blocks import Axis, Block, table
from gpfdask_widgets.figures.curves import by_verdict, curves
from gpfdask_widgets.figures.verdicts import titled

FIGURES = {
    "sample": "Sample",
    "lane": "Lane",
    "mate": "Mate",
    "reads": "Reads",
    "adapter": "Adapter",
}
SHARES = {
    "adapters": "With adapter",
    "dimers": "Dimers",
    "poly_g": "Poly-G",
    "q20": "Q20",
    "q30": "Q30",
    "gc": "GC",
}


def raw_reads(record: RunRecord) -> list[Block]:
    if "lanes" not in record.tables or record.tables["cycles"].empty:
        return []
    lanes, cycles = (by_verdict(record.tables[name], record) for name in ("lanes", "cycles"))
    bases = cycles[list("ACGTN")].mul(cycles.reads, axis=0).groupby(cycles.cycle).sum()
    cycle, percent = Axis("Cycle", 1), Axis("Reads (%)", 0)
    return [
        table("Lanes", titled(lanes, FIGURES, SHARES), note="see lanes.tsv and cycles.tsv"),
        curves("Mean quality", cycle, Axis("Quality (Phred)", 0), _by_lane(cycles, cycles.quality)),
        curves("Adapter content", cycle, percent, _by_lane(cycles, 100 * cycles.adapters)),
        curves("G and C", cycle, percent, _by_lane(cycles, 100 * (cycles.G + cycles.C))),
        curves("Bases, of all lanes", cycle, percent, 100 * bases.div(bases.sum(axis=1), axis=0)),
    ]


def _by_lane(cycles: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """A column for each mate of each lane."""
    columns = {}
    for key, own in values.groupby([cycles["sample"], cycles.lane, cycles.mate], sort=False):
        sample, lane, mate = map(str, key)
        name = lane if lane.startswith(sample) else f"{sample} {lane}"
        columns[f"{name} R{mate}"] = own.set_axis(cycles.cycle[own.index])
    return pd.DataFrame(columns)
