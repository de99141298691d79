"""The atoms of a join's predicate, and the search that a list of them stands for."""

import numbers
from collections.abc import Sequence

from gpfdask.intervals.neighbours import DOWNSTREAM, UPSTREAM, Search, Window
from gpfdask.intervals.places import FURTHEST
from gpfdask.regions.errors import QueryError

RADIUS = 100_000  # how far GMQL looks, unless a limit comes before MD


class Atom:
    def narrow(self, limits: dict[str, int]) -> None:
        """Set a field of a `Window`."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, vars(self).values()))})"


class Limit(Atom):
    def __init__(self, limit: int) -> None:
        self.limit = _whole(limit, self)


class DLE(Limit):
    """At most this far. DLE(0) overlaps or touches."""

    def narrow(self, limits: dict[str, int]) -> None:
        limits["most"] = self.limit


class DL(Limit):
    """Less than this far. DL(0) overlaps."""

    def narrow(self, limits: dict[str, int]) -> None:
        limits["most"] = self.limit - 1


class DGE(Limit):
    """At least this far."""

    def narrow(self, limits: dict[str, int]) -> None:
        limits["least"] = self.limit


class DG(Limit):
    """More than this far."""

    def narrow(self, limits: dict[str, int]) -> None:
        limits["least"] = self.limit + 1


class UP(Atom):
    """Before the anchor, along its strand."""

    def narrow(self, limits: dict[str, int]) -> None:
        limits["side"] = UPSTREAM


class DOWN(Atom):
    """After the anchor, along its strand."""

    def narrow(self, limits: dict[str, int]) -> None:
        limits["side"] = DOWNSTREAM


class MD(Atom):
    """The nearest few, with their ties, of those that the atoms before it allow."""

    def __init__(self, number: int) -> None:
        self.number = _whole(number, self)
        if self.number < 1:
            raise QueryError(f"MD keeps at least one region, not {number}")


def search_for(atoms: Sequence[Atom]) -> Search:
    if not isinstance(atoms, list | tuple) or not all(isinstance(atom, Atom) for atom in atoms):
        raise QueryError(f"a join's predicate is a list such as [DLE(100), MD(1)], not {atoms!r}")
    before: dict[str, int] = {}
    after: dict[str, int] = {}
    nearest = 0
    for atom in atoms:
        if isinstance(atom, MD):
            if nearest:
                raise QueryError(f"a join's predicate can have only one MD, unlike {atoms}")
            nearest = atom.number
        atom.narrow(after if nearest else before)
    if atoms and "most" not in before:
        beyond = RADIUS + max(before.get("least", 0), 0)
        before["most"] = max(after["most"], RADIUS) if "most" in after else min(beyond, FURTHEST)
    return Search(Window(**before), nearest, Window(**after))


def _whole(number: object, atom: Atom) -> int:
    """Check an atom's number, and cut it to the length of the longest chromosome."""
    if isinstance(number, numbers.Real) and not isinstance(number, bool):
        limited = float(min(max(float(number), -FURTHEST), FURTHEST))
        if limited.is_integer():
            return int(limited)
    raise QueryError(f"{type(atom).__name__} takes a whole number, not {number!r}")
