"""Contamination, the sex chromosomes, and which samples and lanes are related."""

import pandas as pd

from gpfdask.engine.record import RunRecord
from gpfdask.qc.identity.kinship import RELATIONSHIPS
from gpfdask.qc.identity.process import LANE_IDENTITY, RELATEDNESS
from gpfdask.qc.verdicts import QC
from gpfdask_widgets.blocks import Axis, Block, chart, marks, table
from gpfdask_widgets.colors import GREY, SERIES
from gpfdask_widgets.figures.verdicts import titled

MOST_ROWS, MOST_POINTS = 100, 5000
FIGURES = {"sample": "Sample", "sex_chromosomes": "Sex chromosomes"}
SHARES = {"contamination": "Contamination", "contamination_low": "From", "contamination_high": "To"}
PAIRS = {
    "sample_a": "Sample",
    "sample_b": "Other sample",
    "relationship": "Relationship",
    "kinship": "Kinship",
    "ibs0": "No allele in common",
    "sites": "Sites",
}
LANES = {"sample": "Sample", "lane": "Lane", "identity": "Individual"}


def identity(record: RunRecord) -> list[Block]:
    """Nothing for a run without these checks."""
    if RELATEDNESS not in record.tables:
        return []
    samples = record.tables[QC].sort_values("contamination", ascending=False, kind="stable")
    note = "with its 95% interval; empty where there are too few sites"
    blocks = [table("Contamination", titled(samples.head(MOST_ROWS), FIGURES, SHARES), note=note)]
    if len(pairs := record.tables[RELATEDNESS].dropna(subset="kinship")):
        blocks += _pairs(pairs.nlargest(MOST_POINTS, "kinship"))
    if (lanes := record.tables.get(LANE_IDENTITY)) is not None:
        doubtful = lanes[lanes.identity != "same"].sort_values("identity", kind="stable")
        note = f"{len(lanes) - len(doubtful):,} of {len(lanes):,} match their sample's other lanes"
        blocks.append(
            table("Lanes in doubt", titled(doubtful.head(MOST_ROWS), LANES, {}), note=note)
        )
    return blocks


def _pairs(pairs: pd.DataFrame) -> list[Block]:
    layers = [
        marks(
            "scatter",
            color,
            relationship,
            x=100 * own.ibs0 / own.sites,
            y=own.kinship,
            tip=[f"{a} and {b}" for a, b in zip(own.sample_a, own.sample_b, strict=True)],
            size=7,
        )
        for relationship, color in zip(RELATIONSHIPS, (GREY, *SERIES), strict=False)
        if len(own := pairs[pairs.relationship == relationship])
    ]
    related = pairs[~pairs.relationship.isin(["unsure", "unrelated"])].round(3)
    rows, note = titled(related.head(MOST_ROWS), PAIRS, {}), "relatedness.tsv has all the pairs"
    axes = Axis("Sites with no allele in common (%)"), Axis("Kinship")
    return [chart("Pairs of samples", *axes, layers), table("Related samples", rows, note=note)]
