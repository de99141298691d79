"""Proposes the junctions that one partition's evidence points to, before any reads are counted."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array
from gpfdask.structural import assembly, pairs
from gpfdask.structural.breakends import SHORTEST_EVENT, Junction, flank, locate, reverse_complement
from gpfdask.structural.evidence import Clips, Discordant, taken
from gpfdask.structural.libraries import LONGEST_FRAGMENT, Cohort
from gpfdask.structural.pairs import CELL, FEWEST_PAIRS, first_in_groups

NEARBY = 1500  # bases around a breakend, in which its clips are always looked for
AROUND_HINT = 400
MOST_WINDOWS = 2  # from the aligner's hints, and as many from the mates
MOST_IN_CELL = 6  # stacks of clips, and as many groups of pairs
# The two sides of an insertion overlap by its duplicated target site, or have lost a few bases.
MOST_OVERLAP, MOST_LOST = 50, 20
LONGEST_COPY = 10_000  # a longer one that is inserted elsewhere stays two junctions
SAME_REGION = 100_000
OTHER_SIDE = 0.2  # the least that one side of an insertion has of the other's reads
AT_EDGE = 20  # bases from the end of a contig or from Ns
REACH = LONGEST_FRAGMENT + 2 * CELL  # of the evidence that bears on a breakend


class Stack(NamedTuple):
    """The reads that are clipped at one breakend, and agree."""

    breakend: int
    sequence: bytes
    molecules: int
    junction: Junction | None  # if the sequence has been placed


class Proposer:
    def __init__(self, clips: Clips, reads: Discordant, cohort: Cohort, genome: Genome) -> None:
        self.clips = taken(clips, cohort.is_sheared[clips.library])
        self.reads, self.cohort, self.genome = pairs.unusual(reads, cohort), cohort, genome
        is_new = (np.diff(self.clips.breakend, prepend=0) != 0) | (
            np.diff(self.clips.molecule, prepend=0) != 0
        )
        self.breakends, self.counts = np.unique(self.clips.breakend[is_new], return_counts=True)
        self._stacks: dict[int, Stack] = {}

    def junctions(self, owns: Callable[[Array], Array]) -> set[Junction]:
        """Those that are seen from the breakends which the partition owns."""
        clusters = list(pairs.clusters(self.reads, self.cohort))
        near, spread, sizes = (
            np.array([(one.first, one.spread, size) for one, size in clusters], np.int64)
            .reshape(-1, 3)
            .T
        )
        largest = first_in_groups([near // CELL], [near, -sizes], MOST_IN_CELL)
        found = [clusters[row][0] for row in largest[owns(near[largest])]]
        # A single clip is worth a look where pairs point.
        begun, ended = (np.sort(edge) for edge in (near - spread, near + spread))
        is_seed = begun.searchsorted(self.breakends) > ended.searchsorted(self.breakends)
        is_seed |= self.counts > 1
        seeds, counts = self.breakends[is_seed], self.counts[is_seed]
        seeds = seeds[first_in_groups([seeds // CELL], [seeds, -counts], MOST_IN_CELL)]
        for breakend in seeds[owns(seeds)].tolist():
            found += self._from_stack(self._stack(breakend))
        return {one.normalized(self.genome) for one in found if self._is_event(one)}

    def _is_event(self, junction: Junction) -> bool:
        """Reads that run off a contig, around a circle or into a gap show nothing new."""
        reach = AT_EDGE + 2 * junction.spread
        beyond = (flank(self.genome, -end, reach) for end in (junction.first, junction.second))
        return not junction.is_small and not any(b"N" * 5 in bases for bases in beyond)

    def _from_stack(self, stack: Stack) -> Iterator[Junction]:
        junction = stack.junction
        if not stack.molecules or (junction and (junction.is_small or junction.kind == "INS")):
            yield from filter(None, [junction])
        elif found := self._insertion(stack) or junction:
            yield found

    def _stack(self, breakend: int) -> Stack:
        if breakend not in self._stacks:
            rows = np.arange(*self.clips.breakend.searchsorted([breakend, breakend + 1]))
            sequence, rows = assembly.consensus(self.clips.bases, rows)
            molecules = len(set(self.clips.molecule[rows].tolist()))
            junction = self._placed(breakend, sequence, self.clips.hint[rows])
            self._stacks[breakend] = Stack(breakend, sequence, molecules, junction)
        return self._stacks[breakend]

    def _placed(self, breakend: int, sequence: bytes, hints: Array) -> Junction | None:
        reach = self.cohort.reach
        windows = [(-breakend, NEARBY), (breakend, NEARBY)]
        windows += [(mate - reach // 2, reach) for mate in _commonest(self._mates(breakend))]
        windows += [(hint * side, AROUND_HINT) for hint in _commonest(hints) for side in (1, -1)]
        if not (match := assembly.best_match(sequence, self.genome, windows)):
            return None
        junction = Junction(breakend, match.diagonal + match.start, sequence[: match.start])
        is_placed = junction.is_small or assembly.is_complex(sequence[match.start : match.end])
        return junction if is_placed else None

    def _mates(self, breakend: int) -> Array:
        """Those of the discordant reads that point to a breakend; 0 for an unmapped one."""
        reads = self.reads
        rows = slice(*reads.five_prime.searchsorted([breakend, breakend + self.cohort.reach]))
        return reads.mate[rows][reads.three_prime[rows] >= breakend - MOST_OVERLAP]

    def _insertion(self, stack: Stack) -> Junction | None:
        """The insertion at a stack, if reads leave the reference there from the other side too."""
        across = -stack.breakend
        other = self._largest_stack(across - MOST_OVERLAP, across + MOST_LOST)
        if other and (not other.molecules or (other.junction and other.junction.is_small)):
            other = None
        mates, own_mates = self._mates(across), self._mates(stack.breakend)
        mates = mates[abs(mates - stack.breakend) > 2 * self.cohort.reach]
        support = len(mates) + (other.molecules if other else 0)
        if support < max(FEWEST_PAIRS, OTHER_SIDE * (stack.molecules + len(own_mates))):
            return None
        if not other:  # then the pairs may be those of another junction
            rival = self._largest_stack(across - self.cohort.reach, across + MOST_LOST)
            if stack.molecules < 2 or (rival and rival.molecules >= FEWEST_PAIRS):
                return None
        if stack.junction and self._is_exchange(stack.junction, other, mates):
            return None
        closing = reverse_complement(other.sequence) if other else b""
        second = other.breakend if other else across
        found = Junction(stack.breakend, second, opening=stack.sequence, closing=closing)
        if not (found := assembly.closed(found, self.genome)).is_open:
            return found
        is_long = max(len(stack.sequence), len(closing)) >= SHORTEST_EVENT
        if not is_long and min(len(mates), len(own_mates)) < FEWEST_PAIRS:
            return None
        lengths = [
            assembly.copied_length(one, self.genome, side.junction, LONGEST_COPY)
            for one, side in ((found, stack), (found.turned(), other))
            if side and side.junction
        ]
        return found._replace(estimate=min((n for n in lengths if n >= SHORTEST_EVENT), default=0))

    def _largest_stack(self, low: int, high: int) -> Stack | None:
        first, last = self.breakends.searchsorted([low, high + 1])
        if first == last:
            return None
        return self._stack(int(self.breakends[first + self.counts[first:last].argmax()]))

    def _is_exchange(self, junction: Junction, other: Stack | None, mates: Array) -> bool:
        """Whether the other side joins the rest of the far end, as in an inversion.

        In an insertion it joins the end of a short copy, or something unrelated.
        """
        copied = -junction.second - mates
        is_exchanged = (abs(copied) < SAME_REGION) & ((copied < 0) | (copied > LONGEST_COPY))
        if 2 * is_exchanged.sum() > len(mates) > 1:
            return True
        if not (other and other.junction):
            return False
        length = -junction.second - other.junction.second
        is_apart = locate(junction.second)[0] == locate(other.junction.second)[0]
        is_apart &= junction.second * other.junction.second < 0 and length > LONGEST_COPY
        return is_apart or -SAME_REGION < length < SHORTEST_EVENT


def _commonest(places: Array) -> list[int]:
    """A place in each of the few cells that have the most."""
    ordered = sorted(places[places != 0].tolist())
    counts = Counter(place // NEARBY for place in ordered)
    by_cell = {place // NEARBY: place for place in ordered}
    return [by_cell[cell] for cell, _ in counts.most_common(MOST_WINDOWS)]
