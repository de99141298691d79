"""Gives each ALT allele a key, which is the same however a VCF spells the allele.

It is trimmed and shifted left as by `bcftools norm`, each ALT of a record by itself.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation.sites import Sites
from gpfdask.jit import kernel
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE, Genome, Spans
from gpfdask.reads.ragged import Array, Ragged, join, offsets_of, row
from gpfdask.variants.schema import lengths_of
from gpfdask.variants.shifts import shifts


class Alleles(NamedTuple):
    """One entry for each ALT that can be matched."""

    keys: pa.Array
    places: Array  # among all ALT alleles of the records
    spans: Spans  # which the REF of any spelling of the allele overlaps


def alleles_of(sites: Sites, genome: Genome) -> Alleles:
    """Leave out `*`, breakends, and the alleles of a REF that the genome does not have."""
    alts, rows = pc.ascii_upper(sites.alt.flatten()).fill_null(""), sites.alt_rows
    is_symbolic = np.asarray(pc.match_substring_regex(alts, "^<(DEL|DUP|INS|INV|CN)"))
    is_usable = (np.asarray(pc.ascii_is_alpha(alts)) | is_symbolic) & has_ref(sites, genome)[rows]
    index = np.flatnonzero(is_usable)
    rows, is_symbolic = rows[index], is_symbolic[index]
    origin = genome.starts[sites.contig[rows]]
    start = origin + sites.pos[rows]
    end = start + pc.binary_length(sites.ref).to_numpy()[rows]
    end[is_symbolic] = (origin + sites.end[rows])[is_symbolic]
    places = np.column_stack([start, end, start, start + 1])
    bases = _normalize(genome.bases, places, Ragged.from_arrow(alts.take(index)), is_symbolic)
    edges = Ragged(places[:, :2].ravel().view(np.uint8), np.arange(len(index) + 1) * 16)
    spans = Spans(sites.contig[rows], np.maximum(places[:, 2] - origin, 0), places[:, 3] - origin)
    return Alleles(join(edges, bases).to_binary(), index, spans)


def has_ref(sites: Sites, genome: Genome) -> Array:
    """Which records have a REF that the genome has too. N agrees with any base."""
    rows = np.flatnonzero(agrees := sites.is_inside(genome))
    refs = Ragged.from_arrow(pc.ascii_upper(sites.ref.take(rows)))
    starts = genome.starts[sites.contig[rows]] + sites.pos[rows] - refs.offsets[:-1]
    ours = BASE_CODES[genome.bases[starts.repeat(refs.lengths) + np.arange(len(refs.values))]]
    theirs = BASE_CODES[refs.values]
    differs = (ours != theirs) & (ours != OTHER_BASE) & (theirs != OTHER_BASE)
    agrees[rows.repeat(refs.lengths)[differs]] = False
    return agrees


def numbers_in_records(sites: Sites) -> Array:
    """For each ALT allele, its place among those of its record, from 0."""
    rows = sites.alt_rows
    return np.arange(len(rows)) - offsets_of(lengths_of(sites.alt))[rows]


@kernel
def _normalize(genome: Array, places: Array, alts: Ragged, is_symbolic: Array) -> Ragged:
    """Return the bases that each allele puts in, and move its places to what it replaces.

    Those are its start and end, and then those of the stretch that it can be shifted through.
    """
    values, offsets = np.empty_like(alts.values), np.zeros_like(alts.offsets)
    for allele in range(len(places)):
        start, end, alt, shift = places[allele, 0], places[allele, 1], row(alts, allele), 0
        if not is_symbolic[allele]:
            while start < end and len(alt) and genome[end - 1] == alt[-1]:
                end, alt = end - 1, alt[:-1]
            while start < end and len(alt) and genome[start] == alt[0]:
                start, alt = start + 1, alt[1:]
            first, last = start, end
            if start == end and len(alt):
                shift, right = shifts(genome, start, end, alt, len(genome))
                first, last = start - shift - 1, end + right + 1
            elif start < end and not len(alt):
                shift, right = shifts(genome, start, end, genome[start:end], len(genome))
                first, last = start - shift - 1, end + right + 1
            places[allele, 0], places[allele, 1] = start - shift, end - shift
            places[allele, 2], places[allele, 3] = first, last
        for at in range(len(alt)):
            values[offsets[allele] + at] = alt[(at - shift) % len(alt)]
        offsets[allele + 1] = offsets[allele] + len(alt)
    return Ragged(values[: offsets[-1]], offsets)
