"""Checks the samples against their pedigree, and finds the swaps that would explain its faults."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpfdask.formats.pedigree import Person
from gpfdask.qc.verdicts import Finding

EXCLUDED, CONFIRMED = 4.0, -1.0  # log10 odds against two being parent and child
MOST_SUSPECTS = 100  # with more, the whole list is off, as by a turned plate, and no pair swapped
WORDS = {"XX": "female", "XY": "male"}


class Link(NamedTuple):
    child: str
    parent: str
    role: str


class PedigreeCheck:
    """`odds_against_parent` takes two samples' numbers. The sexes are "XX" or "XY", by sample."""

    def __init__(
        self,
        names: Sequence[str],
        people: Mapping[str, Person],
        odds_against_parent: Callable[[int, int], float],
        given_sexes: Mapping[str, str],
        seen_sexes: Mapping[str, str],
    ) -> None:
        self._numbers = {name: number for number, name in enumerate(names)}
        self._given, self._seen = given_sexes, seen_sexes
        self._odds_of = functools.cache(odds_against_parent)
        self._links = defaultdict[str, list[Link]](list)
        self.links = [
            Link(child.name, parent, role)
            for child in people.values()
            for parent, role in ((child.father, "father"), (child.mother, "mother"))
            if parent in self._numbers and child.name in self._numbers
        ]
        for link in self.links:
            self._links[link.child].append(link)
            self._links[link.parent].append(link)

    def findings(self) -> Iterator[Finding]:
        """A swap is held against the two that are swapped, and not against their relatives."""
        swapped = self._swaps()
        for name, other in swapped.items():
            cause = "the pedigree and the sexes fit only if the two change places"
            yield Finding(name, "fail", f"It seems to be swapped with {other}: {cause}.")
        for child, parent, role in self.links:
            if self._odds(Link(child, parent, role), swapped) >= EXCLUDED:
                cause = "at many sites they have no allele in common"
                yield Finding(child, "fail", f"{parent} is not its {role}: {cause}.")
                yield Finding(parent, "fail", f"It is not the {role} of {child}: {cause}.")
        for name in self._numbers:
            if self._has_other_sex(name, {}):
                given, seen = WORDS[self._given[name]], WORDS[self._seen[name]]
                yield Finding(name, "fail", f"It is given as {given}, but its reads are {seen}.")

    def unsure(self) -> list[Link]:
        """The parents that are neither ruled out nor borne out."""
        return [link for link in self.links if CONFIRMED < self._odds(link, {}) < EXCLUDED]

    def _swaps(self) -> dict[str, str]:
        """Each of two samples with the other, where no other exchange mends as much."""
        suspects = [name for name in self._numbers if self._faults([name], {})]
        gains: dict[frozenset[str], int] = {}
        for name in suspects if len(suspects) <= MOST_SUSPECTS else ():
            for other in self._numbers:
                pair, exchange = [name, other], {name: other, other: name}
                if self._is_borne_out(pair, exchange) and not self._faults(pair, exchange):
                    gains[frozenset(pair)] = self._faults(pair, {})
        swaps: dict[str, str] = {}
        for best, gain in gains.items():
            rivals = (more for own, more in gains.items() if own != best and own & self._near(best))
            if gain > max(rivals, default=0):
                name, other = sorted(best)
                swaps |= {name: other, other: name}
        return swaps

    def _near(self, names: frozenset[str]) -> set[str]:
        return {*names, *(one for name in names for x in self._links[name] for one in x[:2])}

    def _is_borne_out(self, names: Sequence[str], exchange: Mapping[str, str]) -> bool:
        """Whether each that has parents or children in the run then fits them, and one has."""
        links = [link for name in names for link in self._links[name]]
        return bool(links) and all(self._odds(link, exchange) <= CONFIRMED for link in links)

    def _faults(self, names: Sequence[str], exchange: Mapping[str, str]) -> int:
        links = {link for name in names for link in self._links[name]}
        excluded = sum(self._odds(link, exchange) >= EXCLUDED for link in links)
        return excluded + sum(self._has_other_sex(name, exchange) for name in names)

    def _odds(self, link: Link, exchange: Mapping[str, str]) -> float:
        return self._odds_of(*sorted(self._numbers[exchange.get(name, name)] for name in link[:2]))

    def _has_other_sex(self, name: str, exchange: Mapping[str, str]) -> bool:
        given, seen = self._given.get(name), self._seen.get(exchange.get(name, name))
        return bool(given and seen and given != seen)
