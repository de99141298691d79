"""Finds insertions: places where reads leave the reference from both sides, and do not swap ends.

The clips of a mobile element fit some copy of it, which makes each side look like a translocation.
"""

import numpy as np

from gpfdask.structural import assembly
from gpfdask.structural.breakends import SHORTEST_EVENT, Junction, locate, reverse_complement
from gpfdask.structural.evidence import Discordant, taken
from gpfdask.structural.genotypes import DECISIVE
from gpfdask.structural.libraries import Cohort
from gpfdask.structural.pairs import FEWEST_PAIRS, by_chance
from gpfdask.structural.stacks import Stack, Stacks, commonest

# The two sides of an insertion overlap by its duplicated target site, or have lost a few bases.
MOST_OVERLAP, MOST_LOST = 50, 20
OTHER_SIDE = 0.2  # the least that one side has of the other's reads
LONGEST_COPY = 10_000  # a longer one that is inserted elsewhere stays two junctions
SHORTEST_BY_PAIRS = 150  # of a copy that mates can be aligned to
SAME_REGION = 100_000
BESIDE_STACK = 1800  # bases, so many that the depth of one bin counts for them
SCATTERED = 0.3  # of the mates, that lie away from their commonest place


def insertion_at(stack: Stack, stacks: Stacks) -> Junction | None:
    """The insertion that a stack is one side of, if it is."""
    if stack.is_explained or not stack.molecules:
        return None
    across = -stack.breakend
    other = stacks.largest(across - MOST_OVERLAP, across + MOST_LOST)
    other = other if other and other.molecules and not other.is_explained else None
    own, facing = stacks.pointing_to(stack.breakend), stacks.pointing_to(across)
    far_ends = _far_ends(stack, own), _far_ends(other, facing)
    chance = by_chance(stacks.reads, across, stacks.reach)
    is_repeat = _is_scattered(own, chance) or _is_scattered(facing, chance)
    if (is_copy := _is_copy(*far_ends, is_repeat)) is False:
        return None
    distances = (abs(abs(reads.mate) - abs(across)) for reads in (own, facing))
    own_pairs, pairs = (int((far > 2 * stacks.reach).sum()) for far in distances)
    if len(own.mate) + len(facing.mate) > 2 * (own_pairs + pairs) + FEWEST_PAIRS:
        return None  # most mates lie close by, as those of a short inversion do
    own_pairs, pairs = (max(count - int(chance), 0) for count in (own_pairs, pairs))
    needed = max(FEWEST_PAIRS, OTHER_SIDE * (stack.molecules + len(own.mate)))
    if pairs + (other.molecules if other else 0) < needed:
        return None
    if _is_deletion(stack, stacks.cohort) or _is_deletion(other, stacks.cohort):
        return None
    has_pairs = min(pairs, own_pairs) >= FEWEST_PAIRS
    if not other or stack.molecules + other.molecules < FEWEST_PAIRS:
        # The pairs may be those of other junctions, and the clips of poor bases.
        rival = stacks.largest(across - stacks.reach, across + MOST_LOST)
        is_doubtful = stack.molecules < 2 or all(far_ends)
        is_doubtful |= bool(rival and rival.molecules >= FEWEST_PAIRS)
        if not has_pairs or (is_doubtful and not is_copy):
            return None
    return _assembled(stack, other or Stack(across, b"", 0, 0, None, False), has_pairs, stacks)


def _assembled(left: Stack, right: Stack, has_pairs: bool, stacks: Stacks) -> Junction | None:
    """Poor bases after a long run of one base make stacks too, but those agree on nothing else."""
    closing = reverse_complement(right.sequence)
    found = Junction(left.breakend, right.breakend, opening=left.sequence, closing=closing)
    is_real = (x.junction or assembly.is_complex(x.sequence[: x.shared]) for x in (left, right))
    if not (has_pairs or any(is_real)):
        return None
    if not (found := assembly.closed(found, stacks.genome)).is_open:
        return found
    if not has_pairs and max(len(left.sequence), len(closing)) < SHORTEST_EVENT:
        return None
    lengths = [
        assembly.copied_length(seen, stacks.genome, side.junction, LONGEST_COPY)
        for seen, side in ((found, left), (found.turned(), right))
        if side.junction
    ]
    return found._replace(estimate=min((n for n in lengths if n >= SHORTEST_EVENT), default=0))


def _far_ends(stack: Stack | None, reads: Discordant) -> list[tuple[int, int]]:
    """The breakends that one side may join, each with the shortest copy that it could show."""
    found = [(stack.junction.second, SHORTEST_EVENT)] if stack and stack.junction else []
    for mate in commonest(reads.mate)[:1]:
        near = taken(reads, abs(reads.mate - mate) < LONGEST_COPY)
        if 2 * len(near.mate) > max(len(reads.mate), 2):
            length = (near.five_prime - near.three_prime).max()
            found.append((int(near.mate.min() - length), SHORTEST_BY_PAIRS))
    return found


def _is_scattered(reads: Discordant, chance: float) -> bool:
    """Whether more mates lie in odd places than chimeras explain, as in a family of repeats."""
    mates = reads.mate[reads.mate != 0]
    elsewhere = sum(int((abs(mates - mate) >= LONGEST_COPY).sum()) for mate in commonest(mates)[:1])
    return elsewhere - chance >= max(FEWEST_PAIRS, SCATTERED * len(mates))


def _is_copy(
    own: list[tuple[int, int]], others: list[tuple[int, int]], is_repeat: bool
) -> bool | None:
    """Whether the sides join the two ends of a short stretch; None if they join unrelated places.

    In an inversion or a balanced translocation, they join the two sides of one cut. In a repeat,
    each may join another copy, or the wrong one of a retrotransposon's two terminal repeats.
    """
    copies = [
        (-one - other, max(shortest, other_shortest))
        for one, shortest in own
        for other, other_shortest in others
        if one * other < 0 and locate(one)[0] == locate(other)[0] and one + other < SAME_REGION
    ]
    for length, shortest in copies:
        if shortest <= length <= LONGEST_COPY:
            return True
        if abs(length) < shortest and (shortest == SHORTEST_EVENT or not is_repeat):
            return False  # scattered mates are too vague to show a cut
    return False if copies and not is_repeat else None


def _is_deletion(stack: Stack | None, cohort: Cohort) -> bool:
    """A lost mobile element has clips from its other copies at its ends, and those face this.

    Another deletion on the way to a copy lowers the depth too, but not right beside the stack.
    """
    if not (stack and stack.junction and stack.junction.kind == "DEL"):
        return False
    (contig, start), (_, end) = sorted(map(locate, (stack.breakend, stack.junction.second)))
    pos = locate(stack.breakend)[1]
    near = contig, max(start, pos - BESIDE_STACK), min(end, pos + BESIDE_STACK)
    depths = cohort.depths_in([(contig, start, end), near])
    throughout, beside = (depth.likelihoods(np.array([0.5])) for depth in depths)
    is_lost = throughout > DECISIVE
    return bool(is_lost.any() and beside[is_lost].sum() > -DECISIVE)
