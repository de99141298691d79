"""Insertions that are written before an exon, but can as well be written inside its CDS.

A duplication across an exon's edge is shifted left into the intron, where csq finds little harm.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation.alleles import alleles_of
from gpfdask.annotation.genes import NEAR
from gpfdask.annotation.sites import Sites
from gpfdask.reads.genome import Genome, Spans, coordinate

BESIDE_AN_EXON = r"(^|,)((intron|splice_region)\|)"


def with_shifted_insertions(
    entries: pa.Array, sites: Sites, coding: Spans, genome: Genome
) -> pa.Array:
    """Each record's entries, with `coding_sequence` added for those insertions."""
    rows = sites.alt_rows
    is_longer = pc.greater(
        pc.binary_length(sites.alt.flatten()), pc.binary_length(sites.ref).take(rows)
    )
    alleles = alleles_of(sites, genome)
    edges = coordinate(coding.contig, coding.start + NEAR - 1)  # each CDS's first base
    contig, first, last = alleles.spans  # with one more base on each side
    passed = edges.searchsorted(coordinate(contig, last - 1))
    passed -= edges.searchsorted(coordinate(contig, first), "right")
    is_shifted = np.zeros(sites.size, bool)
    places = alleles.places[passed > 0]
    is_shifted[rows[places[np.asarray(is_longer.fill_null(False))[places]]]] = True
    mended = pc.replace_substring_regex(
        entries.filter(is_shifted), BESIDE_AN_EXON, r"\1coding_sequence&\2"
    )
    return pc.replace_with_mask(entries, pa.array(is_shifted), mended)
