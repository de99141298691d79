"""Pairs structural variants one to one, by the rules of Truvari's `bench`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpfdask.formats.structural_alleles import BND, DUP, INS, INV
from gpfdask.reads.ragged import Array

WIDEST_GAP = 500  # between two events; Truvari's refdist
LEAST_SIZE_RATIO = 0.7  # pctsize
BREAKEND_REACH = 100  # bnddist: two breakends match if their reaches overlap
MOST_CANDIDATES = 100  # the best of an event, so that a heap of them takes bounded memory
NONE = -1

Events = Any  # a record array, from `as_records`; NumPy's types lose its fields in a slice
Rule = Callable[[np.record, Events], Array]


def match(truth: Events, calls: Events) -> Array:
    """For each true event, the row of its call, or NONE."""
    return _pair(truth, calls, _are_alike)


def whole_events(events: Events) -> Events:
    """Make one event of a junction's two breakends, and then of an inversion's two junctions."""
    is_end = events.is_breakend & events.is_from_end
    events = _joined(events, events.is_breakend & ~is_end, is_end, _are_mates)
    is_inversion = events.type == INV
    halves = (is_inversion & (events.sides == sides) for sides in ("LL", "RR"))
    return _joined(events, next(halves), next(halves), _are_halves)


def distances(one: np.record | Events, others: Events) -> Array:
    """How far the ends lie apart, at most. An insertion may be at any place in its duplication."""
    by_ends = np.maximum(abs(one["start"] - others.start), abs(one["end"] - others.end))
    return np.where(one["type"] == others.type, by_ends, _gaps(one, others).clip(0))


def _joined(events: Events, is_first: Array, is_second: Array, rule: Rule) -> Events:
    """Of each pair, the one with the higher QUAL stays."""
    first, second = np.flatnonzero(is_first), np.flatnonzero(is_second)
    partners = _pair(events[first], events[second], rule)
    first, second = first[partners != NONE], second[partners[partners != NONE]]
    dropped = np.where(events.qual[first] < events.qual[second], first, second)
    return np.delete(events, dropped).view(np.recarray)


def _pair(events: Events, others: Events, rule: Rule) -> Array:
    """The most similar pair comes first, and then the next of what is left. Both are in order."""
    reach = WIDEST_GAP + events.slack + others.slack.max(initial=0)
    spans = np.where(events.type == BND, 0, events.end - events.start)
    longest = np.maximum(spans, events["size"]) / LEAST_SIZE_RATIO
    firsts = np.searchsorted(others.start, events.start - reach - 2 * longest.astype(np.int64))
    lasts = np.searchsorted(others.start, events.start + reach + spans, "right")
    candidates = []
    for row in np.flatnonzero(firsts < lasts).tolist():
        event, near = events[row], others[firsts[row] : lasts[row]]
        rows = np.flatnonzero(rule(event, near))
        near = near[rows]
        apart = abs(event["start"] - near.start) + abs(event["end"] - near.end)
        ranks = zip(-_similarity(event, near), apart, firsts[row] + rows, strict=True)
        candidates += [(*rank, row) for rank in sorted(ranks)[:MOST_CANDIDATES]]

    partners, is_taken = np.full(len(events), NONE), np.zeros(len(others), bool)
    for *_, other, row in sorted(candidates):
        if partners[row] == NONE and not is_taken[other]:
            partners[row], is_taken[other] = other, True
    return partners


def _are_alike(one: np.record, others: Events) -> Array:
    is_gain = (one["type"] in (DUP, INS)) & ((others.type == DUP) | (others.type == INS))
    is_same_type = others.type == one["type"]
    is_unsized = (one["size"] == 0) | (others["size"] == 0)
    fits = np.where(is_unsized, is_same_type, _size_ratio(one, others) >= LEAST_SIZE_RATIO)
    if one["type"] == BND and one["sides"]:
        fits &= (others.sides == one["sides"]) | (others.sides == "")
    by_ends = (one["is_breakend"] | others.is_breakend) & is_same_type & (one["type"] != INS)
    is_near = np.where(by_ends, _ends_meet(one, others), _gaps(one, others) <= WIDEST_GAP)
    return (is_same_type | is_gain) & fits & is_near


def _are_mates(one: np.record, others: Events) -> Array:
    return (others.type == one["type"]) & (others.sides == one["sides"]) & _ends_meet(one, others)


def _are_halves(one: np.record, others: Events) -> Array:
    is_near = distances(one, others) <= WIDEST_GAP + one["slack"] + others.slack
    return is_near & (_gaps(one, others) < 0)


def _ends_meet(one: np.record, others: Events) -> Array:
    return distances(one, others) < 2 * BREAKEND_REACH + one["slack"] + others.slack


def _gaps(one: np.record | Events, others: Events) -> Array:
    return np.maximum(one["start"] - others.end, others.start - one["end"])


def _size_ratio(one: np.record, others: Events) -> Array:
    sizes = one["size"], others["size"]
    return np.minimum(*sizes) / np.maximum(*sizes).clip(1)


def _similarity(one: np.record, others: Events) -> Array:
    """The ratio of sizes plus the reciprocal overlap, for which an insertion has its length."""
    if one["type"] == BND:
        return np.zeros(len(others))
    widen = (one["type"] == INS) * one["size"] // 2, (others.type == INS) * others["size"] // 2
    starts = one["start"] - widen[0], others.start - widen[1]
    ends = one["end"] + widen[0], others.end + widen[1]
    shared = (np.minimum(*ends) - np.maximum(*starts)).clip(0)
    longer = np.maximum(ends[0] - starts[0], ends[1] - starts[1]).clip(1)
    return _size_ratio(one, others) + shared / longer
