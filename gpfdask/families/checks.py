"""Holds a pedigree against the variants, and says what it cannot be used for."""

from collections.abc import Callable, Mapping

import numpy as np

from gpfdask.engine.runner import LocalRunner, Runner
from gpfdask.engine.tasks import shared, tasks, total
from gpfdask.families.parentage import homozygous_sites, is_ruled_out
from gpfdask.families.pieces import Piece, Pieces
from gpfdask.families.relatives import Relatives, relatives_among
from gpfdask.formats.pedigree import Person, read_pedigree, require_some, sexes_in
from gpfdask.messages import some_of
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import PathLike, existing

Note = Callable[[str], None]
MOST_NAMED = 4


class Pedigree:
    """A PED file, with the `sexes` that were given for some samples in another way."""

    def __init__(self, path: PathLike, sexes: Mapping[str, str] | None = None) -> None:
        self.path = existing(path)
        self.people: dict[str, Person] = read_pedigree(self.path)
        self.sexes = sexes_in(self.path, self.people, sexes or {})

    def borne_out(
        self, name: str, pieces: Pieces, runner: Runner | LocalRunner, note: Note
    ) -> Relatives:
        """The samples as relatives, less the parents that the genotypes rule out."""
        samples = pieces.header.samples
        require_some(self.path, self.people, samples)
        relatives = relatives_among(samples, self.people, self.sexes)
        self._note_absent(samples, relatives, note)
        links = [(one.sample, parent) for one in relatives.values() for parent in one.parents]
        if not links:
            return relatives
        counted = tasks("parentage", _homozygous_sites, pieces.parts, shared(links))
        (counts,) = runner.gather(f"{name}: check the parents", [total(counted)], counted)
        for (child, parent), (agree, differ) in zip(links, counts.tolist(), strict=True):
            if is_ruled_out(agree, differ):
                note(
                    f"{samples[parent]} is not taken for a parent of {samples[child]}, for de novo"
                    f" variants, phase or inheritance: they share no allele at {differ:,} of"
                    f" {agree + differ:,} homozygous sites"
                )
                relatives[child] = relatives[child].without(parent)
        return relatives

    def _note_absent(self, samples: tuple[str, ...], relatives: Relatives, note: Note) -> None:
        if strangers := [name for at, name in enumerate(samples) if at not in relatives]:
            note(f"The pedigree does not list {some_of(strangers, MOST_NAMED)}")
        children = (self.people.get(one.name) for one in relatives.values() if len(one.parents) < 2)
        if lacking := [one.name for one in children if one and (one.father or one.mother)]:
            note(
                f"The samples lack a parent of {some_of(lacking, MOST_NAMED)}, so no variant that"
                " could come from that parent is flagged as de novo"
            )


def _homozygous_sites(piece: Piece, links: list[tuple[int, int]]) -> Array:
    calls = piece.calls()
    return np.array([homozygous_sites(calls, piece.is_owned, *link) for link in links])
