"""Joins in which some values of the two regions must be equal, too."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpfdask.intervals.places import Array
from gpfdask.reads.ragged import gather
from gpfdask.regions.data.columns import ranking
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Kind, kind_of
from gpfdask.regions.errors import QueryError
from gpfdask.regions.operators.pairs import Pairs, Sides


def check_equal_fields(sides: Sides, left_on: list[str], right_on: list[str]) -> None:
    if len(left_on) != len(right_on):
        raise QueryError(f"left_on {left_on} and right_on {right_on} must be equally long")
    for left, right in zip(left_on, right_on, strict=True):
        one, other = kind_of(left, sides.anchor.schema), kind_of(right, sides.experiment.schema)
        if (one is Kind.TEXT) != (other is Kind.TEXT):
            raise QueryError(f"{left!r} ({one}) cannot be equal to {right!r} ({other})")


def split_by_value(
    pairs: Pairs, anchors: Regions, others: Regions, left_on: list[str], right_on: list[str]
) -> tuple[Pairs, Regions, Regions]:
    """Make each sample's regions with equal values a sample, and pair those that agree.

    So the sweep never passes over a region with other values. Null equals nothing.
    """
    sample = np.concatenate([anchors.sample, others.sample]).astype(np.int64)
    keys, is_known = np.zeros_like(sample), np.ones(len(sample), bool)
    for left, right in zip(left_on, right_on, strict=True):
        ranks, distinct = ranking(pa.concat_arrays([anchors.column(left), others.column(right)]))
        keys = np.unique(keys * (len(distinct) + 1) + ranks, return_inverse=True)[1]
        is_known &= ranks > 0
    width, split = len(sample) + 1, len(anchors)
    labels = sample * width + keys
    anchors, anchor_labels = _by_label(anchors[is_known[:split]], labels[:split][is_known[:split]])
    others, other_labels = _by_label(others[is_known[split:]], labels[split:][is_known[split:]])

    firsts, ends = anchor_labels.searchsorted(np.add.outer([0, 1], pairs.anchors) * width)
    ones = gather(np.arange(len(anchor_labels)), firsts, ends - firsts).values
    owners = np.repeat(np.arange(len(firsts)), ends - firsts)
    wanted = pairs.experiments[owners].astype(np.int64) * width + anchor_labels[ones] % width
    exists = np.isin(wanted, other_labels)
    partners = other_labels.searchsorted(wanted[exists])
    return Pairs(pairs.samples[owners[exists]], ones[exists], partners), anchors, others


def _by_label(regions: Regions, labels: Array) -> tuple[Regions, Array]:
    """Sorted, with the rank of its label for a sample; and the distinct labels."""
    distinct, ranks = np.unique(labels, return_inverse=True)
    return replace(regions, sample=ranks.astype(np.int32)).by_sample(), distinct
