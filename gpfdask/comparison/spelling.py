"""Kernels that bring the many spellings of an allele to one: trimmed, split and shifted left.

Positions are offsets into the reference's clean copy. A line end stands on either side of each
contig there, so no shift can leave its contig.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.variants.shifts import shifts

FARTHEST_SHIFT = 1000


class Primitives(NamedTuple):
    """SNPs, insertions, deletions and complex alleles: `bases` replace those from start to end."""

    allele: Array  # which each is part of
    start: Array
    end: Array
    reach: Array  # the end that it would have if it were shifted right
    bases: Ragged


@kernel
def shared_ends(refs: Ragged, alts: Ragged) -> tuple[Array, Array]:
    """How many bases each REF and its ALT share at the start, and at the end.

    VCF's padding base goes first, since another record may change it.
    """
    count = len(refs.offsets) - 1
    prefixes, suffixes = np.empty(count, np.int64), np.empty(count, np.int64)
    for index in range(count):
        ref, alt = row(refs, index), row(alts, index)
        prefix, suffix, shortest = int(ref[0] == alt[0]), 0, min(len(ref), len(alt))
        while prefix + suffix < shortest and ref[-1 - suffix] == alt[-1 - suffix]:
            suffix += 1
        while prefix + suffix < shortest and ref[prefix] == alt[prefix]:
            prefix += 1
        prefixes[index], suffixes[index] = prefix, suffix
    return prefixes, suffixes


@kernel
def decompose(genome: Array, starts: Array, ends: Array, alts: Ragged) -> Primitives:
    """Split substitutions into SNPs, and shift indels left. A complex allele stays whole."""
    most = len(starts) + len(alts.values)
    places = np.empty((4, most), np.int64)
    values, offsets, count = np.empty_like(alts.values), np.zeros(most + 1, np.int64), 0
    for allele in range(len(starts)):
        start, end, alt = starts[allele], ends[allele], row(alts, allele)
        while start < end and len(alt) and genome[start] == alt[0]:
            start, alt = start + 1, alt[1:]
        if end - start == len(alt):
            for at in range(start, end):
                if genome[at] != alt[at - start]:
                    values[offsets[count]] = alt[at - start]
                    count = _add(places, offsets, count, (allele, at, at + 1, at + 1), 1)
            continue
        left = right = 0
        if start == end:
            left, right = shifts(genome, start, end, alt, FARTHEST_SHIFT)
        elif not len(alt):
            left, right = shifts(genome, start, end, genome[start:end], FARTHEST_SHIFT)
        for index in range(len(alt)):
            values[offsets[count] + index] = alt[(index - left) % len(alt)]
        place = allele, start - left, end - left, end + right
        count = _add(places, offsets, count, place, len(alt))
    bases = Ragged(values[: offsets[count]], offsets[: count + 1])
    return Primitives(
        places[0][:count], places[1][:count], places[2][:count], places[3][:count], bases
    )


@helper
def _add(places: Array, offsets: Array, count: int, place: tuple[int, ...], length: int) -> int:
    for field in range(len(place)):
        places[field, count] = place[field]
    offsets[count + 1] = offsets[count] + length
    return count + 1
