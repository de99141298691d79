"""The indels that reads may be realigned to: known ones, and those that the aligner found."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.cleaner.realignment.cigars import Elements, count_indels
from gpfdask.cleaner.realignment.limits import MAX_TARGET
from gpfdask.reads.cigar import reference_lengths
from gpfdask.reads.genome import Sites, coordinate
from gpfdask.reads.ragged import Array, Ragged, gather
from gpfdask.reads.schema import Reads


class Indels(NamedTuple):
    """Each either deletes or inserts."""

    place: Array  # the coordinate of the first deleted base, or of the base after the insertion
    deleted: Array
    inserted: Ragged

    @staticmethod
    def concat(*parts: "Indels") -> "Indels":
        places, deleted, inserted = zip(*parts, strict=True)
        return Indels(np.concatenate(places), np.concatenate(deleted), Ragged.concat(inserted))

    def take(self, rows: Array) -> "Indels":
        return Indels._make(column.take(rows) for column in self)

    def with_plain_bases(self) -> "Indels":
        is_plain = pc.match_substring_regex(self.inserted.to_binary(), "^[ACGT]*$")
        return self.take(np.flatnonzero(is_plain))


def known_indels(sites: Sites) -> Indels:
    """Every ALT allele that is the start of its REF, or starts with it."""
    alleles = pc.split_pattern(sites.alt.to_binary(), ",")
    owners = pc.list_parent_indices(alleles).to_numpy()
    alts = Ragged.from_arrow(alleles.flatten())
    change = np.abs(alts.lengths - sites.ref.lengths[owners])
    rows = np.flatnonzero((change > 0) & (change <= MAX_TARGET))
    owners = owners[rows]
    refs, alts = _upper(sites.ref.take(owners)), _upper(alts.take(rows))

    shared = np.minimum(refs.lengths, alts.lengths)
    heads = (gather(each.values, each.offsets[:-1], shared).to_binary() for each in (refs, alts))
    indels = Indels(
        place=coordinate(sites.contig[owners], sites.start[owners]) + shared,
        deleted=refs.lengths - shared,
        inserted=gather(alts.values, alts.offsets[:-1] + shared, alts.lengths - shared),
    )
    return indels.take(np.flatnonzero(pc.equal(*heads))).with_plain_bases()


def observed_indels(reads: Reads, rows: Array) -> Indels:
    """The indel of each of these reads that has just one. Their CIGARs must fit their bases."""
    rows = rows[count_indels(reads.cigar.take(rows)) == 1]
    cigars = reads.cigar.take(rows)
    gaps = Elements.of(cigars).inner_indels(reference_lengths(cigars))
    rows = rows[gaps.row]
    inserted = reads.seq.offsets[rows] + gaps.in_read, gaps.length - gaps.deleted
    places = coordinate(reads.contig[rows], reads.pos[rows]) + gaps.in_reference
    return Indels(places, gaps.deleted, gather(reads.seq.values, *inserted)).with_plain_bases()


def _upper(alleles: Ragged) -> Ragged:
    return Ragged.from_arrow(pc.ascii_upper(alleles.to_binary().view(pa.large_string())))
