"""Doubts a sample's genotypes where its amplicons may have been made from only one of its copies.

The clipping of primers marks their reads. Other amplicons can make up for them.
"""

from collections.abc import Collection, Sequence

import numpy as np

from gpfdask.caller.calling import Sample
from gpfdask.caller.spans import chosen, union
from gpfdask.haplotypes.pile import Pile
from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.ragged import Array

ENOUGH_OTHERS = 14  # reads of other amplicons, or 7 pairs, that can rule out a heterozygote


def with_lost_copies(
    samples: Sequence[Sample], pile: Pile, is_marked: Array, genome: Genome, spared: Collection[int]
) -> Sequence[Sample]:
    """The samples, with those places taken as too shallow, except on the `spared` contigs.

    `is_marked` is by the pile's `row`.
    """
    doubted = list(samples)
    for number, sample in enumerate(samples if is_marked.any() else ()):
        reads, own = pile.of_sample(number), sample.rearranged
        spans, copies = sample.ploidy.pieces(_mostly_marked(reads, is_marked[reads["row"]], genome))
        spans = chosen(spans, (copies > 1) & ~np.isin(spans.contig, list(spared)))
        doubted[number] = sample._replace(
            rearranged=own._replace(shallow=union(own.shallow, spans))
        )
    return doubted


def _mostly_marked(reads: Array, is_marked: Array, genome: Genome) -> Spans:
    """Where the reads that are not marked are too few to show an allele that the others lack."""
    contig, origin = reads["contig"], genome.starts[reads["contig"]]
    edges = np.array([coordinate(contig, reads[edge] - origin) for edge in ("start", "end")])
    cuts = np.unique(edges)
    marked, others = (
        np.subtract(*(np.sort(edge[kind]).searchsorted(cuts[:-1], "right") for edge in edges))
        for kind in (is_marked, ~is_marked)
    )
    start = cuts[:-1] & 0xFFFFFFFF
    pieces = Spans(cuts[:-1] >> 32, start, start + np.diff(cuts))
    return chosen(pieces, (marked > 0) & (others < np.maximum(marked, ENOUGH_OTHERS))).merged()
