"""Whether a sample's lanes, its read groups, are all of one individual."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gpfdask.caller.allele_counts import ALT, REF
from gpfdask.messages import some_of
from gpfdask.qc.verdicts import Finding
from gpfdask.reads.ragged import Array

# The shares of ALT by genotype, with room for errors and for a little contamination.
ALT_SHARES = np.array([0.02, 0.5, 0.98])
# Two strangers' genotypes under the neutral model. Where neither has ALT, errors made the site.
STRANGERS = np.array([[3, 6, 1], [6, 4, 2], [1, 2, 3]]) / 28
MOST_READS = 20  # of a lane at a site; more would only trust its artifacts more
ODD_SITES = 0.01  # at which one individual's lanes differ all the same
PARTS = 1000  # of a log10, so that sums are whole numbers
DECISIVE = 6  # log10 odds
CELLS_AT_ONCE = 1 << 20


def log_odds(counts: Array) -> Array:
    """For each pair of lanes, that they are of one individual and not of two, in PARTS.

    `counts` are by site and lane, as from `AlleleCounter.count`.
    """
    reads = counts[..., [REF, ALT]]
    reads = reads * (MOST_READS / np.maximum(reads.sum(axis=2, keepdims=True), MOST_READS))
    chances = np.exp(reads @ np.log([1 - ALT_SHARES, ALT_SHARES]))
    lanes = counts.shape[1]
    sums, step = np.zeros((lanes, lanes), np.int64), max(CELLS_AT_ONCE // lanes**2, 1)
    for first in range(0, len(chances), step):
        own = chances[first : first + step]
        one, two = (
            np.einsum("sag,sbg->sab", own @ prior, own)
            for prior in (np.diag(STRANGERS.sum(axis=1)), STRANGERS)
        )
        odds = (1 - ODD_SITES) * one / two + ODD_SITES
        sums += np.round(PARTS * np.log10(odds)).astype(np.int64).sum(axis=0)
    return sums


def matches(sample: str, lanes: Sequence[str], odds: Array) -> pd.DataFrame:
    """A row for each lane: how many of the others it surely matches, and surely does not."""
    odds = np.where(np.eye(len(lanes), dtype=bool), np.nan, odds / PARTS)
    same, other = (odds >= DECISIVE).sum(axis=1), (odds <= -DECISIVE).sum(axis=1)
    identity = np.select([other > same, same > 0], ["other", "same"], "unsure")
    columns = {"lane": lanes, "identity": identity, "lanes_alike": same, "lanes_unlike": other}
    return pd.DataFrame({"sample": sample} | columns)


def findings(table: pd.DataFrame) -> Iterator[Finding]:
    """From one sample's `matches`."""
    odd, sample = table.lane[table.identity == "other"].tolist(), table["sample"].iloc[0]
    if len(odd) == len(table) or (len(odd) > 1 and not (table.identity == "same").any()):
        yield Finding(sample, "fail", f"The lanes {some_of(odd, 4)} are not all of one individual.")
    elif odd:
        subject = f"Lane {odd[0]} is" if len(odd) == 1 else f"The lanes {some_of(odd, 4)} are"
        yield Finding(sample, "fail", f"{subject} of another individual than the other lanes.")
