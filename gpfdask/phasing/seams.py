"""Joins the phase sets that run from one partition into the next.

Each partition names a set after the first site that it sees of it, and reports its *seams*: the
sites at both ends of the links that leave it. From these few rows, all sets get their true names.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.phasing.columns import UNPHASED, Phase, with_phase
from gpfdask.phasing.links import Links
from gpfdask.phasing.sets import Members, sets_of
from gpfdask.reads.ragged import Array

# Sites and heads are coordinates. `output` tells which of a partition's tables a row is about.
SEAM = np.dtype(
    [
        ("output", "i4"),
        ("sample", "i4"),
        ("site", "i8"),
        ("head", "i8"),
        ("is_flipped", "?"),
        ("is_sound", "?"),
    ]
)
NO_SEAMS = np.empty(0, SEAM)


class Phased(NamedTuple):
    table: pa.Table  # of the records that the partition owns
    seams: Array


def phase_partition(
    table: pa.Table, is_owned: Array, phase: Phase, links: Links, at: Array
) -> Phased:
    """Phase the owned records of a table that has a halo.

    The `links` join rows of `phase`, whose alleles are in rising order, at the coordinates `at`.
    """
    owns_first, owns_second = (is_owned[phase.row[sites]] for sites in links[:2])
    members = sets_of(*(column[owns_first | owns_second] for column in links[:3]))
    sets, is_flipped = np.full(len(at), UNPHASED), np.zeros(len(at), bool)
    sets[members.site] = _names(at[members.head], members.is_sound)
    is_flipped[members.site] = members.is_flipped

    ends = np.unique([sites[owns_first != owns_second] for sites in links[:2]])
    site, head, *marks = Members._make(own[members.site.searchsorted(ends)] for own in members)
    columns = np.zeros(len(site)), phase.sample[site], at[site], at[head], *marks
    seams = np.asarray(np.rec.fromarrays(columns, SEAM))
    return Phased(with_phase(table, phase.moved(sets, is_flipped)).filter(is_owned), seams)


def corrections(seams: Sequence[Array]) -> list[Array]:
    """For each partition, the sets that must change: rows whose `site` is a set's present head."""
    joined = np.concatenate(seams)
    ranks = np.repeat(np.arange(len(seams)), list(map(len, seams)))
    tracks = joined["output"].astype(np.int64) << 32 | joined["sample"]
    order, changed = np.argsort(tracks, kind="stable"), joined.copy()
    changed["site"] = joined["head"]
    for rows in np.split(order, np.flatnonzero(np.diff(tracks[order])) + 1):
        own = joined[rows]
        members = sets_of(own["head"], own["site"], own["is_flipped"])
        _, head, is_flipped, is_sound = (x[members.site.searchsorted(own["head"])] for x in members)
        changed["head"][rows], changed["is_flipped"][rows] = head, is_flipped
        changed["is_sound"][rows] = is_sound & ~np.isin(head, head[~own["is_sound"]])
    differs = (changed["head"] != changed["site"]) | ~changed["is_sound"]
    return np.split(changed[differs], ranks[differs].searchsorted(np.arange(1, len(seams))))


def corrected(table: pa.Table, changes: Array) -> pa.Table:
    """A partition's table, with its `corrections`."""
    phase = Phase.of(table)
    heads, sets = phase.heads(table), phase.phase_set.copy()
    is_flipped = np.zeros(len(sets), bool)
    for change in changes:
        own = slice(*phase.sample.searchsorted([change["sample"], change["sample"] + 1]))
        is_member = heads[own] == change["site"]
        sets[own][is_member] = _names(change["head"], change["is_sound"])
        is_flipped[own][is_member] = change["is_flipped"]
    return with_phase(table, phase.moved(sets, is_flipped))


def _names(heads: Array, is_sound: Array) -> Array:
    """PS is the POS of a set's first site. A set whose links contradict each other has no phase."""
    return np.where(is_sound, (heads & 0xFFFFFFFF) + 1, UNPHASED)
