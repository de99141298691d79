"""Each tumour's mutations, by their fractions and by their substitutions."""

import numpy as np
import pandas as pd

from gpfdask.caller.somatic.records import FRACTIONS, SPECTRUM
from gpfdask.engine.record import RunRecord
from gpfdask_widgets.blocks import Axis, Block, chart, marks, remark, table
from gpfdask_widgets.colors import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY

MOST_DRAWN, MOST_ROWS = 12, 400  # tumours
HEIGHT, STEP = 190, 2  # bins of the table in a bar
COLORS = SKY, ORANGE, RED, GREY, GREEN, PURPLE  # of the substitutions, from C>A to T>G


def tumours(record: RunRecord) -> list[Block]:
    """Nothing for a run without tumours. Of many, those with the most mutations are drawn."""
    if (fractions := record.tables.get(FRACTIONS)) is None:
        return []
    by_tumour, spectra = fractions.groupby("sample"), record.tables[SPECTRUM].groupby("sample")
    totals = by_tumour[["substitutions", "indels"]].sum()
    totals = totals.sort_values("substitutions", ascending=False, kind="stable")
    rows = totals.head(MOST_ROWS).reset_index().rename(columns=str.capitalize)
    blocks = [table("Mutations that pass", rows, note="see somatic.vcf.gz")]
    names = totals.index[totals.any(axis=1)]
    for name in names[:MOST_DRAWN]:
        blocks.append(_fractions(name, by_tumour.get_group(name)))
        blocks.append(_spectrum(name, spectra.get_group(name)))
    if len(names) > MOST_DRAWN:
        blocks.append(remark(f"The charts are those of the first {MOST_DRAWN} tumours."))
    return blocks


def _fractions(name: str, rows: pd.DataFrame) -> Block:
    left = rows.fraction_from.to_numpy()[::STEP]
    edges, layers, below = {"left": left, "right": np.r_[left[1:], 1]}, [], np.zeros(len(left))
    for kind, color in ("substitutions", BLUE), ("indels", ORANGE):
        top = below + rows[kind].to_numpy().reshape(-1, STEP).sum(axis=1)
        layers.append(marks("quad", color, kind, **edges, bottom=below, top=top, line_alpha=0))
        below = top
    axes = Axis("Allele fraction", 0, 1), Axis("Mutations", 0)
    return chart(f"{name}: fractions", *axes, layers, HEIGHT, wide=False)


def _spectrum(name: str, rows: pd.DataFrame) -> Block:
    layers, ticks = [], {}
    by_kind = rows.reset_index(drop=True).groupby("substitution")
    for (kind, own), color in zip(by_kind, COLORS, strict=True):
        tips = [f"{kind} in {x}: {n:,}" for x, n in zip(own.context, own.mutations, strict=True)]
        bars = {"x": own.index, "top": own.mutations, "width": 0.8, "line_alpha": 0}
        layers.append(marks("vbar", color, **bars, tip=tips))
        ticks[float(np.mean(own.index))] = str(kind)
    axes = Axis("Substitution, by the bases beside it", -1, len(rows), ticks), Axis("SNVs", 0)
    return chart(f"{name}: spectrum", *axes, layers, HEIGHT, wide=False)
