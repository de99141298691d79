"""How reads differ from the reference: the tags NM and MD."""

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.cigar import (
    DELETION,
    INSERTION,
    is_aligned,
    split,
    uses_read,
    uses_reference,
    write_number,
)
from gpfdask.reads.genome import Genome, contig_bases
from gpfdask.reads.ragged import Array, Ragged, copy, row


@kernel
def edits(
    genome: Genome, contig: Array, pos: Array, cigars: Ragged, seqs: Ragged
) -> tuple[Array, Ragged]:
    """NM and MD of alignments that lie within their contigs; 0 and nothing without a CIGAR."""
    distances = np.zeros(len(pos), np.int64)
    room = 2 * len(seqs.values) + 12 * len(cigars.values)
    for element in cigars.values:
        operation, length = split(element)
        room += length * (operation == DELETION)
    text = np.empty(room, np.uint8)
    offsets = np.zeros(len(pos) + 1, np.int64)
    for index in range(len(pos)):
        cigar, written = row(cigars, index), 0
        if len(cigar):
            reference = contig_bases(genome, contig[index])[pos[index] :]
            md = text[offsets[index] :]
            distances[index], written = _describe(md, cigar, row(seqs, index), reference)
        offsets[index + 1] = offsets[index] + written
    return distances, Ragged(text[: offsets[-1]], offsets)


@helper
def _describe(md: Array, cigar: Array, seq: Array, reference: Array) -> tuple[int, int]:
    distance = written = matched = in_read = in_reference = 0
    for element in cigar:
        operation, length = split(element)
        expected = reference[in_reference : in_reference + length]
        if is_aligned(operation):
            seen = seq[in_read : in_read + length]
            for at in range(len(seen)):
                if seen[at] == expected[at] and seen[at] != ord("N"):
                    matched += 1
                    continue
                written = write_number(md, written, matched) + 1
                md[written - 1] = expected[at]
                distance, matched = distance + 1, 0
        elif operation == DELETION:
            written = write_number(md, written, matched) + 1
            md[written - 1] = ord("^")
            copy(md[written:], expected)
            distance, written, matched = distance + length, written + length, 0
        elif operation == INSERTION:
            distance += length
        in_read += length * uses_read(operation)
        in_reference += length * uses_reference(operation)
    return distance, write_number(md, written, matched)
