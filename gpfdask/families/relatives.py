"""The samples of a set of variants, as the pedigree relates them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.formats.pedigree import NOBODY, Person
from gpfdask.phasing.sets import sets_of


class Relative(NamedTuple):
    """Samples are known by their numbers. A parent who is no sample is None."""

    name: str
    sample: int
    father: int | None
    mother: int | None
    sex: str | None  # "XX" or "XY"
    is_affected: bool | None
    family: int

    @property
    def parents(self) -> list[int]:
        return [parent for parent in (self.father, self.mother) if parent is not None]

    def without(self, parent: int) -> "Relative":
        father, mother = (None if own == parent else own for own in (self.father, self.mother))
        return self._replace(father=father, mother=mother)


Relatives = dict[int, Relative]  # by sample


def relatives_among(
    samples: Sequence[str], people: Mapping[str, Person], sexes: Mapping[str, str]
) -> Relatives:
    """Those samples that the pedigree names, if only as parents."""
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(samples)}
    families, relatives = _families(people), {}
    for number, name in enumerate(samples):
        if name in families:
            person = people.get(name, Person("", name, None, None, None))
            father, mother = numbers.get(person.father), numbers.get(person.mother)
            relatives[number] = Relative(
                name, number, father, mother, sexes.get(name), person.is_affected, families[name]
            )
    return relatives


def by_family(relatives: Relatives) -> list[list[Relative]]:
    families = defaultdict(list)
    for relative in relatives.values():
        families[relative.family].append(relative)
    return list(families.values())


def _families(people: Mapping[str, Person]) -> dict[str, int]:
    """Number each name by its family. A family's name joins people, and so does descent."""
    founders, pairs = dict[str, str](), []
    for name, person in people.items():
        is_named = person.family.lower() not in NOBODY
        kin = founders.setdefault(person.family, name) if is_named else name
        pairs += [(name, other) for other in (kin, person.father, person.mother) if other]
    names, numbers = np.unique(pairs, return_inverse=True)
    first, second = numbers.reshape(-1, 2).T
    heads = sets_of(first, second, np.zeros(len(first), bool)).head
    return dict(zip(names.tolist(), heads.tolist(), strict=True))
