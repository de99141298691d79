"""Phase by inheritance: a child's genotypes as paternal|maternal, joined with the reads' phase."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pyarrow as pa

from gpfdask.caller.sites import SURE
from gpfdask.families.calls import AUTOSOME, Calls, X
from gpfdask.families.relatives import Relative
from gpfdask.phasing.columns import UNPHASED, Phase, with_phase
from gpfdask.reads.ragged import Array

INHERITED = 1  # the PS of all of a contig's genotypes that are paternal|maternal
AS_WRITTEN, FLIPPED = 1, 2  # the votes of sites on their order. They are bits, to be joined

PhaseSet = tuple[int, int]  # a sample, and the coordinate that its PS names
Votes = dict[PhaseSet, int]


class Transmission:
    """The votes of the children's genotypes in one table, on which allele is the father's."""

    def __init__(self, calls: Calls, children: Iterable[Relative]) -> None:
        self.table, self.phase = calls.table, Phase.of(calls.table)
        self.votes, is_child = np.zeros((2, len(self.phase.row)), np.int64)
        for child in children:
            own = slice(*self.phase.sample.searchsorted([child.sample, child.sample + 1]))
            _, rows, alleles, _ = self.phase.take(own)
            self.votes[own], is_child[own] = order_by_parents(calls, child, rows, alleles), True
        self.is_linked = (is_child > 0) & (self.phase.phase_set != UNPHASED)
        keys = np.column_stack([self.phase.sample, self.phase.heads(self.table)])[self.is_linked]
        sets, self.set_of = np.unique(keys, axis=0, return_inverse=True)
        self.sets: list[PhaseSet] = list(map(tuple, sets.tolist()))
        self.by_set = np.zeros(len(sets), np.int64)
        np.bitwise_or.at(self.by_set, self.set_of, self.votes[self.is_linked])

    def votes_on(self, sets: Collection[PhaseSet]) -> Votes:
        own = zip(self.sets, self.by_set.tolist(), strict=True)
        return {one: votes for one, votes in own if one in sets}

    def phased(self, elsewhere: Mapping[PhaseSet, int]) -> pa.Table:
        """The table with its new phase. `elsewhere` has the votes on sets that run beyond it.

        A site that the parents do not settle follows the others of its set, if those all agree.
        """
        by_set = self.by_set | np.array([elsewhere.get(one, 0) for one in self.sets], np.int64)
        of_set = np.zeros(len(self.votes), np.int64)
        of_set[self.is_linked] = by_set[self.set_of]
        votes, sets = np.where(self.votes, self.votes, of_set), self.phase.phase_set
        is_lost = (votes == AS_WRITTEN | FLIPPED) | self.is_linked & (sets == INHERITED)
        is_settled = np.isin(votes, (AS_WRITTEN, FLIPPED))
        sets = np.select([is_settled, is_lost], [INHERITED, UNPHASED], sets)
        return with_phase(self.table, self.phase.moved(sets, votes == FLIPPED))


def order_by_parents(calls: Calls, child: Relative, rows: Array, alleles: Array) -> Array:
    """The votes on some pairs of a child's alleles, of which the first is to be the father's.

    An order is settled if it fits the parents' calls, and the other needs an allele that a parent
    surely lacks. Else the vote is 0.
    """

    def against(parent: int | None, copy: int) -> Array:
        if parent is None:
            return np.zeros(len(rows), np.int64)
        theirs = calls.of(parent).take(rows)
        return theirs.gq * (theirs.copies(alleles[:, copy]) == 0)

    written, flipped = (
        np.maximum(against(child.father, n), against(child.mother, 1 - n)) for n in (0, 1)
    )
    is_settled = (np.minimum(written, flipped) == 0) & (np.maximum(written, flipped) >= SURE)
    is_telling = calls.passes & calls.of(child.sample).is_sure
    is_telling &= np.isin(calls.kinds, (AUTOSOME, X)) & ~calls.has_one_copy(child)
    return np.where(written, FLIPPED, AS_WRITTEN) * (is_telling[rows] & is_settled)
