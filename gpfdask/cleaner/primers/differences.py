"""Lists the mismatches and the gaps of some alignments."""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE, Genome, contig_bases
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.reads.schema import Reads

LEAST_QUALITY = 15
GAP, CLIP = OTHER_BASE + 1, OTHER_BASE + 2  # kinds; that of a mismatch is the code of its base


class Differences(NamedTuple):
    read: Array  # its number among the rows that were looked at
    low: Array  # places. A gap's take in all of the repeat in which it could lie
    high: Array
    kind: Array

    def mirrored(self) -> "Differences":
        """The same, as the right ends of the reads see them."""
        return self._replace(low=-self.high, high=-self.low)

    def take(self, mask: Array) -> "Differences":
        return Differences._make(column[mask] for column in self)


def differences_of(reads: Reads, rows: Array, genome: Genome) -> Differences:
    room = len(reads.seq.values) + len(reads.cigar.values)  # few of its pages are ever touched
    found, columns = np.empty((room, 4), np.int32), (reads.cigar, reads.seq, reads.qual)
    count = _list(found, rows, reads.contig, reads.pos, columns, genome)
    read, low, high, kind = found[:count].T.astype(np.int64)
    origins = reads.contig[rows[read]].astype(np.int64) << 32
    return Differences(read, origins + low, origins + high, kind)


@kernel
def _list(
    found: Array,
    rows: Array,
    contig: Array,
    pos: Array,
    columns: tuple[Ragged, Ragged, Ragged],
    genome: Genome,
) -> int:
    count = 0
    for number, index in enumerate(rows):
        seq, qual = row(columns[1], index), row(columns[2], index)
        bases, at, offset = contig_bases(genome, contig[index]), int(pos[index]), 0
        for element in row(columns[0], index):
            operation, length = cigar.split(element)
            if operation in (cigar.INSERTION, cigar.DELETION):
                is_deleted = operation == cigar.DELETION
                shift = _leeway(bases[at:], length) if is_deleted else _leeway(seq[offset:], length)
                _enter(found[count], number, at, at + length * is_deleted + shift, GAP)
                count += 1
            for step in range(length * cigar.is_aligned(operation)):
                base = seq[offset + step]
                if base != bases[at + step] and qual[offset + step] >= LEAST_QUALITY:
                    _enter(found[count], number, at + step, at + step + 1, BASE_CODES[base])
                    count += BASE_CODES[base] != OTHER_BASE
            at += length * cigar.uses_reference(operation)
            offset += length * cigar.uses_read(operation)
    return count


@helper
def _leeway(bases: Array, length: int) -> int:
    """How far a gap of the first `length` bases could be moved to the right."""
    shift = 0
    while shift + length < len(bases) and bases[shift] == bases[shift + length]:
        shift += 1
    return shift


@helper
def _enter(entry: Array, read: int, low: int, high: int, kind: int) -> None:
    entry[0], entry[1], entry[2], entry[3] = read, low, high, kind
