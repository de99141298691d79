"""Work and time for each partition, along the genome."""

import itertools

import numpy as np
import pandas as pd

from gpfdask.engine.profiling.summaries import stragglers
from gpfdask.engine.record import RunRecord
from gpfdask.formats.header import Contigs
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.qc.depth import round_lengths
from gpfdask_widgets.blocks import Axis, Block, chart, marks, remark, table
from gpfdask_widgets.colors import BLUE, GREEN, GREY, ORANGE, PURPLE
from gpfdask_widgets.figures.genome import genome_axis, laid_out

HEIGHT = 150
MOST_PREVIEWED = 10_000  # partitions
MOST_NAMED = 10  # stragglers
# Splitting evens out the cost, in which a read with a gap or a clip counts as several. A preview
# has only the reads, and so has a run that 0.2.0 saved.
MEASURES = {"cost": "Estimated work", "reads": "Reads"}


def skew(record: RunRecord, length: int | None = None) -> list[Block]:
    """With a `length`, the first chart previews partitions of that length."""
    if "base_partitions" not in record.tables:
        return [remark("The partitions are chosen once the reads are aligned and counted.")]
    base = laid_out(record.tables["base_partitions"])
    if base.empty:
        return [remark("The reads have no contigs to lie on.")]
    # The windows of depth, once they are there, also name the contigs that share a partition.
    depth = record.tables.get("depth")
    windows = None if depth is None else depth[depth["sample"] == depth["sample"].iloc[0]]
    axis = genome_axis(base if windows is None else laid_out(windows))
    title, first, color = "Before splitting", base, GREY
    if length:
        title, color = f"Preview at {length:,} bases, before splitting", PURPLE
        first = _regrouped(record.tables["depth"], length)
    blocks = [_sizes(title, first, axis, color)]
    if "partitions" in record.tables:
        partitions = laid_out(record.partitions).fillna({"seconds": 0})
        partitions = partitions.assign(pick=partitions["rank"])
        if "partition_costs" in record.tables:
            partitions = partitions.join(record.tables["partition_costs"], on="rank")
        blocks += [_sizes("After splitting", partitions, axis, BLUE)]
        blocks += _times(partitions, _stragglers(record, partitions), axis)
    return blocks


def previewable_lengths(record: RunRecord) -> list[int]:
    """Those that are made of whole windows of the table of depths."""
    depth = record.tables.get("depth")
    if depth is None or depth.empty:
        return []
    window, longest = (depth.end - depth.start).max(), depth.end.max()
    genome = depth.groupby("contig", observed=True).end.max().sum()
    lengths = itertools.takewhile(lambda length: length < 2.5 * longest, round_lengths())
    return [one for one in lengths if one % window == 0 and one * MOST_PREVIEWED >= genome]


def _regrouped(depth: pd.DataFrame, length: int) -> pd.DataFrame:
    lengths = depth.groupby("contig", observed=False).end.max().fillna(0)
    info = PartitionInfo.of(Contigs(tuple(lengths.index), lengths.to_numpy(np.int64)), length)
    ranks = info.rank_at(depth.contig.cat.codes.to_numpy(), depth.start.to_numpy())
    rows = depth.assign(length=(depth.end - depth.start) / depth["sample"].nunique())
    rows = rows.groupby(ranks).agg(
        {"contig": "first", "start": "first", "length": "sum", "reads": "sum"}
    )
    places = zip(rows.contig, rows.start, strict=True)
    return laid_out(rows.assign(label=[f"from {name}:{start + 1:,}" for name, start in places]))


def _sizes(title: str, partitions: pd.DataFrame, axis: Axis, color: str) -> Block:
    column = "cost" if "cost" in partitions and partitions.cost.any() else "reads"
    sizes, measure = partitions[column], MEASURES[column]
    if len(sizes) > 1:
        largest = f"{sizes.max() / max(sizes.mean(), 1):.1f} times the mean {measure.lower()}"
        title += f": {len(sizes):,} partitions; the largest has {largest}"
    tips = partitions.label + partitions.reads.map(": {:,} reads".format)
    return chart(title, axis, Axis(measure, 0), [_bars(partitions, sizes, tips, color)], HEIGHT)


def _times(partitions: pd.DataFrame, slow: pd.DataFrame, axis: Axis) -> list[Block]:
    tips = partitions.label + partitions.seconds.map(": {:.2f} s".format)
    is_slow = partitions["rank"].isin(slow.index)
    layers = [
        _bars(partitions[rows], partitions.seconds[rows], tips[rows], color, legend)
        for rows, color, legend in [(~is_slow, GREEN, "on time"), (is_slow, ORANGE, "straggler")]
    ]
    blocks = [
        chart("Time of each partition, without compiling", axis, Axis("Seconds", 0), layers, HEIGHT)
    ]
    if len(named := slow.head(MOST_NAMED)):
        note = f"the slowest {len(named)} of {len(slow):,}" if len(slow) > len(named) else ""
        blocks.append(table("Stragglers", named, named.index.tolist(), note))
    return blocks


def _stragglers(record: RunRecord, partitions: pd.DataFrame) -> pd.DataFrame:
    """The slowest task of each partition that straggled, by rank.

    Only those on the genome are compared: the partitions of unplaced reads have little to do.
    """
    tasks = record.tasks
    slow = stragglers(tasks[tasks["partition"].isin(partitions["rank"])])
    slow = slow.drop_duplicates("partition")
    slow = slow.set_index("partition")[["step", "seconds", "median"]]
    rows = slow.join(partitions.set_index("rank")[["label", "reads"]], how="inner")
    names = {"label": "Partition", "reads": "Reads", "step": "Step", "seconds": "Seconds"}
    names["median"] = "Median of the step"
    return rows[list(names)].rename(columns=names)


def _bars(
    partitions: pd.DataFrame, heights: pd.Series, tips: pd.Series, color: str, legend: str = ""
) -> Block:
    places = partitions.filter(["left", "right", "pick"])
    # Outlined, so that a partition that is narrower than a pixel still shows.
    return marks("quad", color, legend, **places, bottom=0, top=heights, tip=tips, fill_alpha=0.55)
