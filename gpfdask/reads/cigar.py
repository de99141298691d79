"""CIGARs, as arrays of BAM's elements: length << 4 | operation."""

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array, Ragged, row

MATCH, INSERTION, DELETION, SKIP, SOFT_CLIP, HARD_CLIP, PADDING, EQUAL, DIFFERENT = range(9)
LETTERS = np.frombuffer(b"MIDNSHP=X", np.uint8)


@helper
def split(element: int) -> tuple[int, int]:
    """The operation and the length of one element."""
    return np.int64(element) & 15, np.int64(element) >> 4  # type: ignore[return-value]


@helper
def is_aligned(operation: int) -> bool:
    return operation == MATCH or operation >= EQUAL


@helper
def uses_read(operation: int) -> bool:
    return is_aligned(operation) or operation in (INSERTION, SOFT_CLIP)


@helper
def uses_reference(operation: int) -> bool:
    return is_aligned(operation) or operation in (DELETION, SKIP)


@helper
def reference_length(cigar: Array) -> int:
    total = 0
    for element in cigar:
        operation, length = split(element)
        total += length * uses_reference(operation)
    return total


@helper
def read_length(cigar: Array) -> int:
    total = 0
    for element in cigar:
        operation, length = split(element)
        total += length * uses_read(operation)
    return total


@helper
def soft_clips(cigar: Array) -> tuple[int, int]:
    """How many bases are soft-clipped on the left, and on the right."""
    left = right = 0
    inside = False
    for element in cigar:
        operation, length = split(element)
        if operation != SOFT_CLIP:
            inside |= operation != HARD_CLIP
        elif inside:
            right += length
        else:
            left += length
    return left, right


@kernel
def reference_lengths(cigars: Ragged) -> Array:
    lengths = np.empty(len(cigars.offsets) - 1, np.int64)
    for index in range(len(lengths)):
        lengths[index] = reference_length(row(cigars, index))
    return lengths


@helper
def write_number(text: Array, at: int, number: int) -> int:
    """Write the digits of a whole number at `at`, and return where they end."""
    end, rest = at + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for place in range(end - 1, at - 1, -1):
        text[place] = ord("0") + number % 10
        number //= 10
    return end


@kernel
def to_text(cigars: Ragged) -> Ragged:
    """Spell CIGARs as SAM does. An empty one stays empty."""
    text = np.empty(10 * len(cigars.values), np.uint8)
    offsets = np.zeros(len(cigars.offsets), np.int64)
    at = 0
    for index in range(len(offsets) - 1):
        for element in row(cigars, index):
            operation, length = split(element)
            at = write_number(text, at, length) + 1
            text[at - 1] = LETTERS[operation]
        offsets[index + 1] = at
    return Ragged(text[:at], offsets)


@kernel
def from_text(texts: Ragged) -> Ragged:
    """The inverse of `to_text`, for text that an aligner wrote."""
    elements = np.empty(len(texts.values) // 2, np.uint32)
    offsets = np.zeros(len(texts.offsets), np.int64)
    count = 0
    for index in range(len(offsets) - 1):
        length = 0
        for letter in row(texts, index):
            if ord("0") <= letter <= ord("9"):
                length = length * 10 + letter - ord("0")
                continue
            operation = 0
            while operation < DIFFERENT and LETTERS[operation] != letter:
                operation += 1
            elements[count] = length << 4 | operation
            count, length = count + 1, 0
        offsets[index + 1] = count
    return Ragged(elements[:count], offsets)
