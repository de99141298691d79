"""One partition, close up: its depth and its calls."""

import itertools

import pandas as pd

from gpfdask_widgets.blocks import Axis, Block, chart, line, marks, remark
from gpfdask_widgets.calls import Region
from gpfdask_widgets.colors import ORANGE, SERIES
from gpfdask_widgets.figures.variants import calls_table
from gpfdask_widgets.subject import Subject

KILOBASE = 1e3
MOST_CALLS = 2000
POINTERS = {"marker": "triangle", "size": 12, "line_alpha": 0, "fill_alpha": 0.8}


def partition(subject: Subject, rank: int) -> list[Block]:
    tables = subject.record.tables
    if "depth" not in tables:
        return [remark("A partition's depth and calls appear once the reads are measured.")]
    partitions = tables["partitions"].set_index("rank")
    own, first = partitions.loc[rank], partitions.length.iloc[:rank].sum()
    samples = itertools.islice(tables["depth"].groupby("sample", sort=False), len(SERIES))
    windows = {name: _overlapping(rows, first, first + own.length) for name, rows in samples}
    # Contigs that share the partition follow its first one on the axis.
    shift = own.start - first
    layers = [
        line(*_steps(rows, shift), color, name)
        for (name, rows), color in zip(windows.items(), SERIES, strict=False)
    ]
    tables_of_calls = []
    if calls := subject.calls:
        contigs = _contigs(next(iter(windows.values())))
        regions = map(Region, contigs.index, contigs.start.tolist(), contigs.end.tolist())
        # A deletion that reaches in from the partition before belongs to that one.
        starting = (
            call for one in regions for call in calls.within(one) if call.position > one.start
        )
        found = list(itertools.islice(starting, MOST_CALLS))
        origins = (contigs.origin + shift).to_dict()
        places = [(origins[call.contig] + call.position) / KILOBASE for call in found]
        shown = (call.abridged() for call in found)
        tips = [f"{call.contig}:{call.position:,} {call.ref} to {call.alt}" for call in shown]
        layers.append(marks("scatter", ORANGE, "call", x=places, y=0, tip=tips, **POINTERS))
        tables_of_calls = [calls_table("Its calls", found, calls.samples)]
    limits = own.start / KILOBASE, (own.start + own.length) / KILOBASE
    axes = Axis(f"Position from the start of {own.contig} (kb)", *limits), Axis("Depth (reads)", 0)
    return [chart(f"Partition {own.label}", *axes, layers, 170), *tables_of_calls]


def _overlapping(depth: pd.DataFrame, first: int, last: int) -> pd.DataFrame:
    """One sample's windows, cut to a stretch of the genome. `origin` is their contig's offset."""
    origin = (depth.end - depth.start).cumsum() - depth.end
    rows = depth.assign(origin=origin)[(origin + depth.end > first) & (origin + depth.start < last)]
    start, end = rows.start.clip(lower=first - rows.origin), rows.end.clip(upper=last - rows.origin)
    return rows.assign(start=start, end=end)


def _contigs(windows: pd.DataFrame) -> pd.DataFrame:
    by_contig = windows.groupby("contig", observed=True)
    return by_contig.agg({"origin": "first", "start": "min", "end": "max"})


def _steps(windows: pd.DataFrame, shift: int) -> tuple[object, object]:
    """Each window as a level stretch of a line."""
    edges = windows[["start", "end"]].add(windows.origin + shift, axis=0) / KILOBASE
    return edges.to_numpy().ravel(), windows.depth.repeat(2)
