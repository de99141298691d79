"""The reads that are clipped at one breakend, and where the rest of them belongs."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array
from gpfdask.structural import assembly
from gpfdask.structural.breakends import SHORTEST_EVENT, Junction
from gpfdask.structural.evidence import Clips, Discordant, taken
from gpfdask.structural.libraries import Cohort

NEARBY = 1500  # bases around a breakend, in which its clips are always looked for
AROUND_HINT = 400
MOST_WINDOWS = 2  # from the aligner's hints, and as many from the mates
PAST_BREAKEND = 50  # bases by which a read that points to it may be aligned too far
NEARLY_EXACT = 0.9  # the score of a match, over its length


class Stack(NamedTuple):
    """The clips at one breakend that agree."""

    breakend: int
    sequence: bytes
    shared: int  # its first bases, which two reads or more have
    molecules: int
    junction: Junction | None  # if the sequence has been placed
    is_explained: bool  # by a change right here, so no foreign sequence is needed


class Stacks:
    """Those of one partition, each assembled when it is first asked for."""

    def __init__(self, clips: Clips, reads: Discordant, cohort: Cohort, genome: Genome) -> None:
        self.clips = clips = taken(clips, cohort.is_sheared[clips.library])
        self.reads, self.cohort, self.reach, self.genome = reads, cohort, cohort.reach, genome
        is_new = np.diff([clips.breakend, clips.molecule], prepend=0).any(axis=0)
        self.breakends, self.counts = np.unique(clips.breakend[is_new], return_counts=True)
        self._assembled: dict[int, Stack] = {}

    def at(self, breakend: int) -> Stack:
        if breakend not in self._assembled:
            self._assembled[breakend] = self._assemble(breakend)
        return self._assembled[breakend]

    def largest(self, low: int, high: int) -> Stack | None:
        """That with the most clips among a range of breakends."""
        first, last = self.breakends.searchsorted([low, high + 1])
        if first == last:
            return None
        return self.at(int(self.breakends[first + self.counts[first:last].argmax()]))

    def pointing_to(self, breakend: int) -> Discordant:
        first, last = self.reads.five_prime.searchsorted([breakend, breakend + self.reach])
        rows = np.arange(first, last)
        return taken(self.reads, rows[self.reads.three_prime[rows] >= breakend - PAST_BREAKEND])

    def _assemble(self, breakend: int) -> Stack:
        clips = self.clips
        rows = np.arange(*clips.breakend.searchsorted([breakend, breakend + 1]))
        sequence, rows = assembly.consensus(clips.bases, rows)
        lengths = sorted((clips.bases.offsets[rows + 1] - clips.bases.offsets[rows]).tolist())
        molecules = len(set(clips.molecule[rows].tolist()))
        stack = Stack(breakend, sequence, [0, 0, *lengths][-2], molecules, None, False)
        windows = [(-breakend, NEARBY), (breakend, NEARBY)]
        mates, hints = commonest(self.pointing_to(breakend).mate), commonest(clips.hint[rows])
        windows += [(mate - self.reach // 2, self.reach) for mate in mates]
        windows += [(hint * side, AROUND_HINT) for hint in hints for side in (1, -1)]
        if not (match := assembly.best_match(sequence, self.genome, windows)):
            return stack
        junction = Junction(breakend, match.diagonal + match.start, sequence[: match.start])
        if not (junction.is_small or assembly.is_complex(sequence[match.start : match.end])):
            return stack
        if junction.kind == "INS":
            junction = junction._replace(is_lower_bound=assembly.recurs(sequence, match))
        is_exact = match.score >= max(NEARLY_EXACT * (len(sequence) - match.start), SHORTEST_EVENT)
        is_here = junction.is_small or junction.kind == "INS"
        return stack._replace(
            junction=junction, is_explained=is_here or (is_exact and junction.distance <= NEARBY)
        )


def commonest(places: Array) -> list[int]:
    """A place in each of the few cells that have the most. 0 is no place."""
    ordered = sorted(places[places != 0].tolist())
    counts = Counter(place // NEARBY for place in ordered)
    by_cell = {place // NEARBY: place for place in ordered}
    return [by_cell[cell] for cell, _ in counts.most_common(MOST_WINDOWS)]
