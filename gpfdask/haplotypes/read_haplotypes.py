"""Takes haplotypes straight from the reads that span a locus.

In a repeat, alignments and assembly can split one allele into events that spell a nearby one.
"""

import itertools
from collections import Counter
from collections.abc import Iterator

from gpfdask.haplotypes.pairhmm import Segments
from gpfdask.haplotypes.thresholds import Thresholds
from gpfdask.reads.genome import BASE_LETTERS

ANCHOR = 10  # bases on each side of the locus, by which a read is placed


def spanning_spellings(
    segments: Segments, bounds: list[int], anchors: tuple[bytes, bytes], thresholds: Thresholds
) -> Iterator[bytes]:
    """What several reads of one sample have between two anchors. `bounds` part the samples."""
    letters = BASE_LETTERS[segments.bases.values].tobytes()
    (before, after), offsets = anchors, segments.bases.offsets.tolist()
    for first, last in itertools.pairwise(bounds):
        seen = Counter[bytes]()
        for start, end in itertools.pairwise(offsets[first : last + 1]):
            low, high = letters.find(before, start, end), letters.rfind(after, start, end)
            if 0 <= low <= high - len(before):
                seen[letters[low + len(before) : high]] += 1
        least = max(thresholds.least_reads, thresholds.least_gap_share * seen.total())
        yield from (spelling for spelling, reads in seen.items() if reads >= least)
