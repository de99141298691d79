"""Kernels that deal suffixes into buckets by their first bases, and sort a bucket.

A suffix is held as one int64, its entry. From the highest bits down, that has a key (the bases
after those of its bucket), its position, and the base before it. So sorting a bucket's entries by
key sorts most of its suffixes, and only those with equal keys are compared in the text.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.aligner.index.cover import PERIOD, OneOrMany, distance_to_sample, number_in_sample
from gpfdask.aligner.index.text import WORD, Text, base_at, word_at
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array

BUCKET_SIZE = 100_000  # suffixes, so that a bucket is sorted within a core's cache
DIGIT, MOST_KEY_BASES = 10, 15  # a key is three digits of so many bits


class Layout(NamedTuple):
    """How many bases name a bucket, and how an entry's bits are shared out."""

    bucket_bases: int
    key_bases: int
    key_shift: int

    @staticmethod
    def for_length(length: int) -> "Layout":
        bucket_bases = max((length // BUCKET_SIZE).bit_length() // 2, 1)
        key_shift = length.bit_length() + 2
        return Layout(bucket_bases, min((63 - key_shift) // 2, MOST_KEY_BASES), key_shift)


class Suffixes(NamedTuple):
    """All suffixes of a text, or its difference cover."""

    text: Text
    layout: Layout
    is_included: Array  # by a suffix's place in its period
    ranks: Array  # of the cover. While it is empty, suffixes tie if they share a whole period


@helper
def position_of(layout: Layout, entry: OneOrMany) -> OneOrMany:
    return (entry & (1 << layout.key_shift) - 1) >> 2


@helper
def _bucket_of(layout: Layout, word: np.uint64) -> np.uint64:
    return word >> np.uint64(64 - 2 * layout.bucket_bases)


@kernel
def count(suffixes: Suffixes, start: int, end: int, counts: Array) -> None:
    """Count the suffixes of a stretch by bucket."""
    for pos in range(start, end):
        if suffixes.is_included[pos & PERIOD - 1]:
            counts[_bucket_of(suffixes.layout, word_at(suffixes.text.words, pos))] += 1


@kernel
def deal(
    suffixes: Suffixes, start: int, end: int, first: int, places: Array, entries: Array
) -> None:
    """Enter the suffixes of a stretch in some buckets, from the `first`, at their `places`.

    The stretch starts at a multiple of the period.
    """
    words, layout, found = suffixes.text.words, suffixes.layout, np.empty(PERIOD, np.int64)
    shift = np.uint64(64 - 2 * layout.bucket_bases)
    lowest, span = np.uint64(first) << shift, (np.uint64(len(places)) << shift) - np.uint64(1)
    for period in range(start, end, PERIOD):
        for index in range(_find(words, period, min(period + PERIOD, end), lowest, span, found)):
            pos = found[index]
            if pos < end and suffixes.is_included[pos & PERIOD - 1]:
                word = word_at(words, pos)
                bucket = _bucket_of(layout, word) - np.uint64(first)
                entries[places[bucket]] = _entry(layout, word, pos, base_at(words, max(pos - 1, 0)))
                places[bucket] += 1


@helper
def _find(
    words: Array, start: int, end: int, lowest: np.uint64, span: np.uint64, found: Array
) -> int:
    """List the positions whose words lie in a range, and count them. It reads whole words.

    Every pass runs this over all the text, so it has no branch that could be mispredicted.
    """
    count = np.uint64(0)
    for first in range(start, end, WORD):
        word, following = words[first // WORD], words[first // WORD + 1]
        for step in range(WORD):
            found[count] = first + step
            count += np.uint64(word - lowest <= span)
            word = word << np.uint64(2) | following >> np.uint64(62)
            following <<= np.uint64(2)
    return int(np.int64(count))


@helper
def _entry(layout: Layout, word: np.uint64, pos: int, base_before: int) -> np.int64:
    key = word << np.uint64(2 * layout.bucket_bases) >> np.uint64(64 - 2 * layout.key_bases)
    return np.int64(key) << layout.key_shift | pos << 2 | base_before


@kernel
def sort(suffixes: Suffixes, entries: Array) -> None:
    """Sort a bucket: by its keys with a radix sort, and equal keys by the text."""
    shift, spare, start = suffixes.layout.key_shift, entries.copy(), 0
    _by_digit(spare, shift, entries)
    _by_digit(entries, shift + DIGIT, spare)
    _by_digit(spare, shift + 2 * DIGIT, entries)
    for end in range(1, len(entries) + 1):
        if end == len(entries) or entries[end] >> shift != entries[start] >> shift:
            width = 1
            while width < end - start:  # a merge sort, which no order of the suffixes can slow
                for left in range(start, end - width, 2 * width):
                    _merge(suffixes, entries, left, left + width, min(left + 2 * width, end), spare)
                width *= 2
            start = end


@helper
def _by_digit(entries: Array, shift: int, ordered: Array) -> None:
    """A stable counting sort."""
    places, total = np.zeros(1 << DIGIT, np.uint64), np.uint64(0)
    for entry in entries:
        places[entry >> shift & len(places) - 1] += np.uint64(1)
    for digit in range(len(places)):
        places[digit], total = total, total + places[digit]
    for entry in entries:
        digit = entry >> shift & len(places) - 1
        ordered[places[digit]] = entry
        places[digit] += np.uint64(1)


@kernel
def differ_from_last(suffixes: Suffixes, entries: Array) -> Array:
    """A mask of the entries of a sorted bucket that do not tie with the one before."""
    shift, differs = suffixes.layout.key_shift, np.ones(len(entries), np.bool_)
    for index in range(1, len(entries)):
        if entries[index - 1] >> shift == entries[index] >> shift:
            differs[index] = _precedes(suffixes, entries[index - 1], entries[index])
    return differs


@helper
def _merge(
    suffixes: Suffixes, entries: Array, left: int, right: int, end: int, spare: Array
) -> None:
    """Merge the sorted runs that start at `left` and at `right`."""
    moved, taken = right - left, 0
    for index in range(moved):
        spare[index] = entries[left + index]
    while taken < moved:
        if right < end and _precedes(suffixes, entries[right], spare[taken]):
            entries[left] = entries[right]
            right += 1
        else:
            entries[left] = spare[taken]
            taken += 1
        left += 1


@helper
def _precedes(suffixes: Suffixes, entry: int, other_entry: int) -> bool:
    """Compare two suffixes of one bucket and one key."""
    text, layout, _, ranks = suffixes
    one, other = position_of(layout, entry), position_of(layout, other_entry)
    reach = distance_to_sample(one, other) if len(ranks) else PERIOD
    shortest = text.length - max(one, other)
    for depth in range(layout.bucket_bases + layout.key_bases, min(reach, shortest), WORD):
        word, other_word = word_at(text.words, one + depth), word_at(text.words, other + depth)
        if word != other_word:
            return bool(word < other_word)
    if shortest <= reach:
        return one > other
    if len(ranks):
        return ranks[number_in_sample(one + reach)] < ranks[number_in_sample(other + reach)]
    return False
