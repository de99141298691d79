"""Proposes the junctions that one partition's evidence points to, before any reads are counted."""

from collections.abc import Callable

import numpy as np

from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array
from gpfdask.structural import pairs
from gpfdask.structural.breakends import Junction, flank
from gpfdask.structural.evidence import Clips, Discordant
from gpfdask.structural.insertions import insertion_at
from gpfdask.structural.libraries import LONGEST_FRAGMENT, Cohort
from gpfdask.structural.pairs import CELL, first_in_groups
from gpfdask.structural.stacks import Stacks

MOST_IN_CELL = 6  # stacks of clips, and as many groups of pairs
AT_EDGE = 20  # bases from the end of a contig or from Ns
REACH = 3 * LONGEST_FRAGMENT  # of the evidence that bears on a breakend


def propose(
    clips: Clips, reads: Discordant, cohort: Cohort, genome: Genome, owns: Callable[[Array], Array]
) -> set[Junction]:
    """The junctions that are seen from the breakends which a partition owns."""
    reads = pairs.unusual(reads, cohort)
    stacks, clusters = Stacks(clips, reads, cohort, genome), list(pairs.clusters(reads, cohort))
    rows = [(junction.first, junction.spread, size) for junction, size in clusters]
    near, spread, sizes = np.array(rows, np.int64).reshape(-1, 3).T
    found = [clusters[row][0] for row in _largest(near, sizes, owns)]
    # A single clip is worth a look where pairs point.
    begun, ended = (
        np.sort(at).searchsorted(stacks.breakends) for at in (near - spread, near + spread)
    )
    is_pointed_to = begun > ended
    seeds = np.flatnonzero((stacks.counts > 1) | is_pointed_to)
    for row in seeds[_largest(stacks.breakends[seeds], stacks.counts[seeds], owns)]:
        stack = stacks.at(int(stacks.breakends[row]))
        # Unlike clips meet by chance, as often as the square of the number of samples.
        is_shown = stack.molecules > 1 or is_pointed_to[row]
        if junction := insertion_at(stack, stacks) or (stack.junction if is_shown else None):
            found.append(junction)
    return {one.normalized(genome) for one in found if _is_event(one, genome, cohort.reach)}


def _largest(breakends: Array, sizes: Array, owns: Callable[[Array], Array]) -> Array:
    """The owned rows, but only a few of each cell. A collapsed repeat has hundreds."""
    rows = first_in_groups([breakends // CELL], [breakends, -sizes], MOST_IN_CELL)
    return rows[owns(breakends[rows])]


def _is_event(junction: Junction, genome: Genome, longest_fragment: int) -> bool:
    """Reads that run off a contig, around a circle or into a gap show nothing new.

    Nor do mates that lie in a gap, which is all that an insertion with one side's clips may have.
    """
    rests_on_pairs = junction.is_open and not (junction.opening and junction.closing)
    reach = AT_EDGE + max(2 * junction.spread, longest_fragment * rests_on_pairs)
    beyond = (flank(genome, -end, reach) for end in (junction.first, junction.second))
    return not junction.is_small and not any(b"NNNNN" in bases for bases in beyond)
