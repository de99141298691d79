"""How well the targets, the genes or the genome are covered."""

import pandas as pd

from gpfdask.engine.record import RunRecord
from gpfdask.qc.measures import DEPTH, TARGET_DEPTH
from gpfdask_widgets.blocks import Axis, Block, remark, table
from gpfdask_widgets.figures.curves import by_verdict, curves
from gpfdask_widgets.figures.verdicts import titled

MOST_ROWS, POINTS = 100, 200
SHOWN_SHARE = 0.01  # of the bases, at the depth where the chart ends
FEWEST_TILES = 20  # of one GC content, or its depth is mostly chance
LEVELS = {"at_1x": "1x", "at_10x": "10x", "at_20x": "20x", "at_30x": "30x", "at_100x": "100x"}


def coverage(record: RunRecord) -> list[Block]:
    tables = record.tables
    if "contigs" not in tables:
        return []
    blocks = [_at_least(record, TARGET_DEPTH if "targets" in tables else DEPTH)]
    if "gc_bias" in tables:
        blocks.append(_gc_bias(by_verdict(tables["gc_bias"], record)))
    if "targets" not in tables:
        return [*blocks, _contigs(tables["contigs"])]
    if not tables["targets"].in_gaps.any():
        return [*blocks, remark("No target has a gap.")]
    if len(tables["genes"]):
        blocks.append(_with_gaps("genes", tables["genes"], ["gene", "contig", "targets"]))
    return [*blocks, _with_gaps("targets", tables["targets"], ["name", "contig", "start", "end"])]


def _at_least(record: RunRecord, measure: str) -> Block:
    histograms = record.tables["histograms"]
    rows = by_verdict(histograms[histograms.measure == measure], record)
    counts = rows.pivot(index="value", columns="sample", values="count")[rows["sample"].unique()]
    shares = counts.fillna(0)[::-1].cumsum()[::-1] / counts.sum()
    typical = shares.median(axis=1)
    covered = typical[typical.index > 0]
    deepest = max([1, *covered.index[covered >= SHOWN_SHARE * covered.max()]])
    depths = range(0, deepest + 2, -(-deepest // POINTS))
    whole = "Targets" if measure == TARGET_DEPTH else "Reference"
    axes = Axis("Depth (reads)", 0), Axis("Bases (%)", 0, 100)
    shown = 100 * shares.reindex(depths, method="bfill").fillna(0)
    return curves(f"{whole} at this depth or more", *axes, shown)


def _gc_bias(bias: pd.DataFrame) -> Block:
    rows = bias[bias.tiles >= FEWEST_TILES]
    depths = rows.pivot(index="gc", columns="sample", values="relative_depth")
    axes = Axis("GC in 100 bases (%)", 0, 100), Axis("Depth over the mean", 0)
    return curves("GC bias", *axes, depths[rows["sample"].unique()])


def _contigs(contigs: pd.DataFrame) -> Block:
    by_contig = contigs.groupby("contig", observed=True)
    means = by_contig[["mean_depth", *LEVELS]].mean().assign(length=by_contig["length"].first())
    longest = means.nlargest(MOST_ROWS, "length").sort_index().reset_index()
    figures = {"contig": "Contig", "length": "Length", "mean_depth": "Mean depth"}
    note = f"the longest {MOST_ROWS}; " * (len(longest) < len(means))
    note += "means of the samples; " * (len(means) < len(contigs)) + "see contigs.tsv"
    return table("Contigs", titled(longest, figures, LEVELS), note=note)


def _with_gaps(kind: str, rows: pd.DataFrame, keys: list[str]) -> Block:
    """A row for each gene or target, and not for each sample, with the sample that fares worst."""
    faulty = rows[rows.in_gaps > 0].sort_values(["in_gaps", "mean_depth"], ascending=[False, True])
    counts = faulty.groupby(keys, observed=True)["sample"].transform("nunique")
    worst = faulty.assign(samples=counts).drop_duplicates(keys)
    worst = worst.sort_values("samples", ascending=False, kind="stable")
    figures = {key: key.capitalize() for key in keys}
    if rows["sample"].nunique() > 1:
        figures |= {"samples": "Samples with gaps", "sample": "Worst sample"}
    figures |= {"mean_depth": "Mean depth"}
    shown = titled(worst.head(MOST_ROWS), figures, {"in_gaps": "In gaps"})
    note = f"the worst {len(shown):,} of {len(worst):,}; " * (len(shown) < len(worst))
    return table(f"{kind.capitalize()} with gaps", shown, note=f"{note}see {kind}.tsv and gaps.tsv")
