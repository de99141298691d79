"""Tells a translocation from a mobile element of which only one side was seen.

A junction between distant places either has a partner that takes up the other side of a cut, or
changes the copies on one side of it. One with neither leads into a short copy of some repeat.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.structural.breakends import locate
from gpfdask.structural.events import DEPTH_DISAGREES, HIGH_DEPTH, Event
from gpfdask.structural.genotypes import DECISIVE
from gpfdask.structural.insertions import LONGEST_COPY, SHORTEST_BY_PAIRS
from gpfdask.structural.libraries import Cohort
from gpfdask.structural.molecules import FAR

DISPROVED = {DEPTH_DISAGREES, HIGH_DEPTH}  # the filters of junctions that are nobody's partners
BESIDE_CUT = 3 * LONGEST_COPY  # bases, so many that a copy's origin hardly changes their depth


def with_lone_breakends_filtered(events: Sequence[Event], cohort: Cohort) -> list[Event]:
    """The events, with a filter on the distant junctions that no partner or depth explains."""
    partners = (one for one in events if one.kind != "INS" and DISPROVED.isdisjoint(one.filters))
    ends = [end for one in partners for junction in one.junctions for end in junction[:2]]
    ordered = np.sort(np.array(ends, np.int64))
    return [
        dataclasses.replace(event, filters=(DEPTH_DISAGREES, *event.filters))
        if _is_lone(event, ordered) and _has_even_depth(event, cohort)
        else event
        for event in events
    ]


def _is_lone(event: Event, breakends: Array) -> bool:
    if event.kind != "BND" or (junction := event.junctions[0]).distance <= FAR:
        return False
    across = -np.array([junction.first, junction.second])
    # Bases may be lost at a cut. Sides that overlap by much are the two ends of a copy.
    first, last = (breakends.searchsorted(across + n) for n in (-SHORTEST_BY_PAIRS, LONGEST_COPY))
    return bool((first == last).all())


def _has_even_depth(event: Event, cohort: Cohort) -> bool:
    """Whether all carriers surely have their normal copies on both sides of both cuts.

    A tumour may have the junction in too few cells for its depth to change.
    """
    is_carrier = event.genotypes.copies > 0
    if not is_carrier.any() or (is_carrier & cohort.is_tumour).any():
        return False
    junction = event.junctions[0]
    for contig, pos in map(locate, (junction.first, junction.second)):
        changed = 1 + np.array([-1, 1]) / cohort.ploidy_at(contig, pos).clip(1)[:, None]
        sides = (contig, max(pos - BESIDE_CUT, 0), pos), (contig, pos, pos + BESIDE_CUT)
        for depth in cohort.depths_in(sides):
            if depth.likelihoods(changed)[is_carrier].max() > -DECISIVE:
                return False
    return True
