"""Holds a pedigree against the variants, and says what it cannot be used for."""

from collections.abc import Callable, Mapping

import numpy as np

from gpfdask.caller.sex import Zygosity
from gpfdask.engine.runner import LocalRunner, Runner
from gpfdask.engine.tasks import shared, tasks, total
from gpfdask.families.parentage import (
    DECISIVE,
    homozygous_sites,
    is_ruled_out,
    variants_on_x,
)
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

    def checked(
        self, name: str, pieces: Pieces, runner: Runner | LocalRunner, note: Note
    ) -> Relatives:
        """The samples as relatives, without the links that their genotypes rule out."""
        samples = pieces.header.samples
        require_some(self.path, self.people, samples)
        relatives = relatives_among(samples, self.people, self.sexes)
        self._note_absent(samples, relatives, note)
        links = [(one.sample, parent) for one in relatives.values() for parent in one.parents]
        if not links:
            return relatives
        counted = tasks("parentage", _counts, pieces.parts, shared(links), shared([*relatives]))
        (counts,) = runner.gather(f"{name}: check the parents", [total(counted)], counted)
        by_link, on_x = counts[: len(links)].tolist(), counts[len(links) :].tolist()
        for (child, parent), (agree, differ) in zip(links, by_link, strict=True):
            if is_ruled_out(agree, differ):
                note(
                    f"{samples[parent]} is not taken for a parent of {samples[child]}, for de novo"
                    f" variants, phase or inheritance: they share no allele at {differ:,} of"
                    f" {agree + differ:,} homozygous sites"
                )
                relatives[child] = relatives[child].without(parent)
        two_x = (Zygosity(het, hom).odds_of_two for hom, het in on_x)
        odds = dict(zip(relatives, two_x, strict=True))
        return _with_true_sexes(relatives, odds, note)

    def _note_absent(self, samples: tuple[str, ...], relatives: Relatives, note: Note) -> None:
        if strangers := [name for at, name in enumerate(samples) if at not in relatives]:
            note(f"The pedigree does not list {some_of(strangers, MOST_NAMED)}")
        children = (self.people.get(one.name) for one in relatives.values() if len(one.parents) < 2)
        if lacking := [one.name for one in children if one and (one.father or one.mother)]:
            note(
                f"The samples lack a parent of {some_of(lacking, MOST_NAMED)}, so no variant that"
                " could come from that parent is flagged as de novo"
            )


def _with_true_sexes(relatives: Relatives, odds: Mapping[int, float], note: Note) -> Relatives:
    """Exchange a father and a mother whose X show it. No other with two X counts as having one."""
    fathers = {one.father for one in relatives.values()}
    doubted = [
        one
        for one in relatives.values()
        if odds[one.sample] >= DECISIVE and (one.sex == "XY" or one.sample in fathers)
    ]
    found = relatives | {one.sample: one._replace(sex=None) for one in doubted}
    for one in doubted:
        note(f"{one.name} is given as male, or as a father, but is heterozygous on X")
    for child in relatives.values():
        father, mother = child.father, child.mother
        if father is None or mother is None or odds[father] < DECISIVE or odds[mother] >= 0:
            continue
        found[child.sample] = found[child.sample]._replace(father=mother, mother=father)
        found[mother] = found[mother]._replace(sex="XY")
        note(
            f"By their X, {found[mother].name} is taken for the father of {child.name}, and"
            f" {found[father].name} for the mother. If their samples were exchanged, so is who is"
            " affected"
        )
    return found


def _counts(piece: Piece, links: list[tuple[int, int]], samples: list[int]) -> Array:
    """Two counts for each link of a child and a parent, and then two for each sample's X."""
    calls, is_owned = piece.calls(), piece.is_owned
    by_link = [homozygous_sites(calls, is_owned, *link) for link in links]
    return np.array(by_link + [variants_on_x(calls, is_owned, sample) for sample in samples])
