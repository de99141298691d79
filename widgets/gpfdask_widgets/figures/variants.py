"""Tables of variants."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from gpfdask_widgets.blocks import Block, table
from gpfdask_widgets.calls import Call, Calls, Region

MOST_ROWS, MOST_SAMPLES = 100, 12
MOST_SEARCHED = 100_000  # variants, so that a filter that none passes answers at once too


class Filter(NamedTuple):
    region: str = ""
    kind: str = ""
    least_quality: float = 0

    def passes(self, call: Call) -> bool:
        return call.quality >= self.least_quality and self.kind in ("", call.kind)


def search(calls: Calls, wanted: Filter) -> tuple[list[Call], str]:
    """The first calls that pass, and a note if the search was given up."""
    region = wanted.region.strip()
    candidates = calls.within(Region.parse(region, calls.contigs) if region else None)
    passing = filter(wanted.passes, itertools.islice(candidates, MOST_SEARCHED))
    found = list(itertools.islice(passing, MOST_ROWS + 1))
    gave_up = len(found) <= MOST_ROWS and next(candidates, None)
    return found, f" of the first {MOST_SEARCHED:,}; name a region for others" if gave_up else ""


def calls_table(
    title: str, calls: Sequence[Call], samples: Sequence[str], note: str = "", pick: bool = False
) -> Block:
    shown = [call.abridged() for call in calls[:MOST_ROWS]]
    names = ["Contig", "Position", "ID", "REF", "ALT", "QUAL", "Filter", *samples[:MOST_SAMPLES]]
    rows = pd.DataFrame([(*c[:-1], *c.genotypes[:MOST_SAMPLES]) for c in shown], columns=names)
    count = f"the first {len(shown)}" if len(calls) > len(shown) else f"{len(shown)}"
    if len(samples) > MOST_SAMPLES:
        note += f"; {MOST_SAMPLES} of {len(samples):,} samples"
    return table(title, rows, range(len(shown) * pick), count + note)
