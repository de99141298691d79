"""The variants that fit a mode of inheritance, by who is affected."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.families.calls import AUTOSOME, Calls, X
from gpfdask.families.de_novo import DeNovo, de_novo
from gpfdask.families.fields import DE_NOVO, DOMINANT, RECESSIVE, X_LINKED
from gpfdask.families.relatives import Relative, Relatives, by_family
from gpfdask.reads.ragged import Array

# How well genotypes fit: the least of these, over all that matter. An unsure one may be anything.
NO, MAYBE, YES = range(3)


class Fits(NamedTuple):
    """The records that fit one mode in one sample."""

    mode: str
    who: Relative
    row: Array
    is_sure: Array
    quality: Array | None = None  # of de novo variants


class Alleles:
    """Some ALT alleles, each of a record, and who has them."""

    def __init__(self, calls: Calls, rows: Array, alleles: Array) -> None:
        self.calls, self.rows, self.alleles = calls, rows, alleles

    def carried(self, who: Relative) -> Array:
        return self._level(who, lambda copies, ploidy: copies > 0)

    def homozygous(self, who: Relative) -> Array:
        return self._level(who, lambda copies, ploidy: copies == ploidy)

    def _level(self, who: Relative, holds: Callable[[Array, Array], Array]) -> Array:
        own = self.calls.of(who.sample).take(self.rows)
        return np.where(own.is_sure, YES * holds(own.copies(self.alleles), own.ploidy), MAYBE)


def opposite(level: Array) -> Array:
    return YES - level


def fits_in(calls: Calls, relatives: Relatives) -> Iterator[Fits]:
    """All modes that a record shows by itself. De novo variants are those of any child."""
    for family in by_family(relatives):
        for one in family:
            new = de_novo(calls, one, relatives)
            yield Fits(DE_NOVO, one, new.row, new.is_sure, new.quality)
            if one.is_affected:
                yield from _of_affected(calls, one, family, new)


def _of_affected(
    calls: Calls, one: Relative, family: Sequence[Relative], new: DeNovo
) -> Iterator[Fits]:
    own = Alleles(calls, *calls.variants_of(one.sample))
    rows, members = own.rows, {member.sample: member for member in family}
    kinds, is_homozygous = calls.kinds[rows], calls.of(one.sample).is_homozygous[rows]
    has_two = ~calls.has_one_copy(one)[rows]
    recessive, dominant = [YES * is_homozygous], [YES * ~(is_homozygous & has_two)]
    for member in family:
        if member.is_affected is not None:
            found = own.homozygous(member), own.carried(member)
            all_copies, any_copy = found if member.is_affected else map(opposite, found)
            recessive.append(all_copies)
            dominant.append(any_copy)
    # A dominant allele comes from a parent, or has the evidence of a de novo one.
    origins = [MAYBE * np.isin(rows, new.row), YES * np.isin(rows, new.row[new.is_sure])]
    for parent, passes in calls.sources(one):
        carried = YES if parent is None else own.carried(members[parent])
        # One who passes on a deletion looks homozygous for the other copy, as the child does.
        may_be_deleted = parent is not None and calls.of(parent).is_homozygous[rows] & has_two
        recessive.append(np.where(passes[rows], np.maximum(carried, MAYBE * may_be_deleted), YES))
        origins.append(np.where(passes[rows], carried, NO))
    for mode, levels, chromosomes in (
        (RECESSIVE, recessive, [AUTOSOME]),
        (DOMINANT, [*dominant, np.max(origins, axis=0)], [AUTOSOME, X]),
        (X_LINKED, recessive, [X]),
    ):
        yield best_by_record(mode, one, rows, np.min(levels, axis=0) * np.isin(kinds, chromosomes))


def best_by_record(mode: str, who: Relative, rows: Array, level: Array) -> Fits:
    """The records that fit, from the level of each of their alleles."""
    found = np.unique(rows[level > NO])
    return Fits(mode, who, found, np.isin(found, rows[level == YES]))
