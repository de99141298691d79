"""The genome as an axis, with its contigs laid end to end."""

import pandas as pd

from gpfdask_widgets.blocks import Axis

MEGABASE = 1e6
NARROWEST = 1 / 200  # of the genome: a contig that is shorter gets no name on the axis


def laid_out(stretches: pd.DataFrame) -> pd.DataFrame:
    """Give stretches that tile the genome their `left` and `right`, in megabases."""
    lengths = _lengths(stretches)
    ends = lengths.cumsum()
    return stretches.assign(left=(ends - lengths) / MEGABASE, right=ends / MEGABASE)[lengths > 0]


def genome_axis(stretches: pd.DataFrame) -> Axis:
    """Of stretches that are `laid_out`. Those that span several contigs name none."""
    total = float(stretches.right.max())
    is_simple = _lengths(stretches) == stretches.end - stretches.start
    by_contig = stretches[is_simple].groupby("contig", observed=True, sort=False)
    contigs = by_contig.agg(left=("left", "min"), right=("right", "max"))
    if len(contigs) == 1 and is_simple.all():
        return Axis(f"Position on {contigs.index[0]} (Mb)", 0, total)
    named = contigs[contigs.right - contigs.left >= NARROWEST * total]
    names = dict(zip(((named.left + named.right) / 2).tolist(), named.index, strict=True))
    label = f"The genome ({total:,.4g} Mb)" if names else "Position along the genome (Mb)"
    return Axis(label, 0, total, names, named.right.tolist())


def _lengths(stretches: pd.DataFrame) -> pd.Series:
    return stretches["length"] if "length" in stretches else stretches.end - stretches.start
