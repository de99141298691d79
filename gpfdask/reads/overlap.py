"""The test of many stretches against a set of spans."""

from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array


def overlap(spans: Spans, contig: Array, start: Array, end: Array) -> Array:
    """Which stretches share a base with one of the spans, which are in order and apart."""
    start, end = coordinate(contig, start.clip(0)), coordinate(contig, end.clip(0))
    begun = coordinate(spans.contig, spans.start).searchsorted(end, "left")
    return begun > coordinate(spans.contig, spans.end).searchsorted(start, "right")
