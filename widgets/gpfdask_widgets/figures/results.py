"""The measures of the reads and the calls."""

import numpy as np
import pandas as pd

from gpfdask.engine.record import RunRecord
from gpfdask.qc.measures import DEPTH, INSERT_SIZE, OLD_QUALITY, QUALITY, TARGET_DEPTH
from gpfdask_widgets.blocks import Axis, Block, chart, line, marks, remark, table
from gpfdask_widgets.colors import BLUE, GREY, ORANGE, SERIES
from gpfdask_widgets.figures.curves import DASHES, HEIGHT
from gpfdask_widgets.figures.genome import genome_axis, laid_out

POINTS = 600  # along the genome
SHOWN_SHARE = 0.995  # of a histogram; the rest would be a long, flat tail


def results(record: RunRecord) -> list[Block]:
    tables = dict(record.tables)
    blocks = []
    if "read_summary" in tables:
        summary = tables["read_summary"]
        samples = summary["sample"].drop_duplicates().head(len(SERIES)).tolist()
        blocks.append(_reads(summary, len(samples)))
    if "variant_summary" in tables:
        blocks.append(_variants(tables["variant_summary"]))
    if "read_summary" in tables and len(tables["depth"]):
        histograms = tables["histograms"]
        # Bases without reads would dwarf all others, in an exome.
        histograms = histograms[(histograms.value > 0) | ~histograms.measure.str.endswith(DEPTH)]
        depth = TARGET_DEPTH if "mean_target_depth" in summary else DEPTH
        blocks += [
            _along_the_genome(tables["depth"], samples),
            _histogram(
                histograms, samples, depth, f"{depth.capitalize()} (reads)", "Covered bases (%)"
            ),
            _histogram(histograms, samples, INSERT_SIZE, "Insert size (bases)", "Pairs (%)"),
            _qualities(histograms),
            _duplicates(summary.head(len(SERIES))),
        ]
    return blocks or [remark("The results appear once the reads are measured and called.")]


def _reads(summary: pd.DataFrame, drawn: int) -> Block:
    depth = "target depth" if "mean_target_depth" in summary else "depth"
    rows = {
        "Sample": summary["sample"],
        "Reads": summary.reads,
        "Mapped (%)": 100 * summary.mapped / summary.reads,
        "Duplicates (% of mapped)": 100 * summary.duplicates / summary.mapped,
        f"Mean {depth}": summary[f"mean_{depth.replace(' ', '_')}"],
        f"Median {depth}": summary[f"median_{depth.replace(' ', '_')}"],
        "Median insert size": summary.median_insert_size,
    }
    note = (
        f"the charts show {drawn} of these {len(summary):,} samples" if drawn < len(summary) else ""
    )
    return table("Reads", pd.DataFrame(rows), note=note)


def _variants(summary: pd.DataFrame) -> Block:
    names = {
        "sample": "Sample",
        "snps": "SNPs",
        "insertions": "Insertions",
        "deletions": "Deletions",
        "ti_tv": "Ti/Tv",
        "het_hom": "Het/hom",
    }
    return table("Calls", summary[list(names)].rename(columns=names))


def _along_the_genome(depth: pd.DataFrame, samples: list[str]) -> Block:
    layers = []
    for sample, color, dash in zip(samples, SERIES, DASHES, strict=False):
        own = laid_out(depth[depth["sample"] == sample])
        width = own.right - own.left
        sums = pd.DataFrame({"x": (own.left + own.right) / 2, "y": own.depth, "width": 1})
        sums = sums.mul(width, axis=0).groupby(own.left // (own.right.max() / POINTS)).sum()
        layers.append(line(sums.x / sums.width, sums.y / sums.width, color, sample, line_dash=dash))
    axes = genome_axis(own), Axis("Depth (reads)", 0)
    return chart("Depth along the genome", *axes, layers, HEIGHT)


def _histogram(histograms: pd.DataFrame, samples: list[str], measure: str, x: str, y: str) -> Block:
    layers = [
        line(
            *_shares(histograms[histograms["sample"] == sample], measure),
            color,
            sample,
            line_dash=dash,
        )
        for sample, color, dash in zip(samples, SERIES, DASHES, strict=False)
    ]
    return chart(measure.capitalize(), Axis(x, 0), Axis(y, 0), layers, HEIGHT, wide=False)


def _qualities(histograms: pd.DataFrame) -> Block:
    stages = [(QUALITY, BLUE, 0.0, "as sequenced")]
    if (histograms.measure == OLD_QUALITY).any():
        stages = [(OLD_QUALITY, ORANGE, -0.2, "as sequenced"), (QUALITY, BLUE, 0.2, "recalibrated")]
    layers = []
    for measure, color, offset, legend in stages:
        values, shares = _shares(histograms, measure)
        layers.append(
            marks("vbar", color, legend, x=values + offset, top=shares, width=0.4, line_alpha=0)
        )
    axes = Axis("Quality (Phred)", 0), Axis("Bases (%)", 0)
    return chart("Base qualities", *axes, layers, HEIGHT, wide=False)


def _duplicates(summary: pd.DataFrame) -> Block:
    rows, shares = -np.arange(len(summary)), 100 * summary.duplicates / summary.mapped
    tips = summary["sample"] + shares.map(": {:.1f}%".format)
    layers = [
        marks("hbar", ORANGE, "duplicates", y=rows, right=shares, height=0.5, tip=tips),
        marks(
            "hbar", f"{GREY}70", "distinct", y=rows, left=shares, right=100, height=0.5, tip=tips
        ),
    ]
    names = Axis("", 0.5 - len(rows), 0.5, dict(zip(rows.tolist(), summary["sample"], strict=True)))
    return chart("Duplicates", Axis("Mapped reads (%)", 0, 100), names, layers, HEIGHT, wide=False)


def _shares(histograms: pd.DataFrame, measure: str) -> tuple[np.ndarray, np.ndarray]:
    """Each value, and its percentage of the counts."""
    rows = histograms[histograms.measure == measure]
    shares = np.bincount(rows.value, rows["count"]) / max(rows["count"].sum(), 1)
    shares = shares[: shares.cumsum().searchsorted(SHOWN_SHARE) + 2]
    return np.arange(len(shares)), 100 * shares
