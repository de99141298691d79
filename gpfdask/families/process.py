"""The steps that add what a pedigree tells to a run's variants."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from gpfdask.bundles.resources import VCFBundle
from gpfdask.bundles.variant_set import VariantSet
from gpfdask.engine.process import Process
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items, shared, tasks, total
from gpfdask.errors import PipelineError
from gpfdask.families.calls import Calls
from gpfdask.families.checks import Pedigree
from gpfdask.families.compound import Heterozygotes, compound_fits, has_genes, heterozygotes_in
from gpfdask.families.fields import DE_NOVO
from gpfdask.families.labels import labelled, labelled_header
from gpfdask.families.modes import Fits, fits_in
from gpfdask.families.pieces import Piece, Pieces
from gpfdask.families.relatives import Relative, Relatives
from gpfdask.families.transmission import PhaseSet, Transmission, Votes
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import PathLike
from gpfdask.variants import schema
from gpfdask.variants.header import VcfHeader

MANY, LARGE_SHARE = 20, 0.02  # of a child's variants that are de novo, which together get a note


class FamilyProcess(Process):
    """Flags de novo variants and modes of inheritance, and phases children by their parents.

    `pedigree` is a PED file, and `sexes` gives "XX" or "XY" for samples that it has none for.
    Without `phase`, the genotypes stay as they are.
    """

    cost = 0.02

    def __init__(
        self,
        name: str,
        variants: VCFBundle,
        pedigree: PathLike,
        output: VCFBundle | None = None,
        *,
        sexes: Mapping[str, str] | None = None,
        phase: bool = True,
    ) -> None:
        self.variants, self.pedigree, self.phase = variants, Pedigree(pedigree, sexes), phase
        super().__init__(name, [variants], [output or VCFBundle(name)])

    def prepare(self, run: Run) -> None:
        run.protect(self.pedigree.path)

    def run(self, run: Run) -> None:
        variants = self.variants.value
        pieces, header = Pieces.of(variants), labelled_header(variants.header)
        relatives = self.pedigree.checked(self.name, pieces, run, run.note)
        children = [one for one in relatives.values() if one.parents and self.phase]
        votes = self._votes_across_pieces(pieces, children, run)
        common = map(shared, (relatives, children, votes, header))
        results = tasks(self.name, _judged, pieces.parts, *common)
        parts, (counts,) = run.compute(self.name, items(results, 0), [total(items(results, 1))])
        self._report(relatives, counts.result().tolist(), run)
        self.output.define(VariantSet(header, parts, variants.info))

    def _report(self, relatives: Relatives, counts: Sequence[Sequence[int]], run: Run) -> None:
        by_child = {one.name: counts[one.sample] for one in relatives.values() if one.parents}
        run.record.counts[self.name][DE_NOVO] = {name: new for name, (new, _) in by_child.items()}
        for name, (new, every) in by_child.items():
            if new >= MANY and new > LARGE_SHARE * every:
                run.note(
                    f"{new:,} of {name}'s {every:,} variants are flagged as de novo, where a human"
                    " has under a hundred in millions. Are the parents right?"
                )

    def _votes_across_pieces(self, pieces: Pieces, children: Sequence[Relative], run: Run) -> Votes:
        """The votes on those phase sets that lie in several pieces."""
        if not children or len(pieces.parts) < 2:
            return {}
        entering = tasks("entering", _entering, pieces.parts, shared(children))
        (sets,) = run.gather(
            f"{self.name}: find the phase sets", [total(entering, set.union)], entering
        )
        if not sets:
            return {}
        votes = tasks("votes", _votes, pieces.parts, shared(children), shared(sets))
        return run.gather(f"{self.name}: orient the phase sets", [total(votes, _joined)], votes)[0]


def _entering(piece: Piece, children: Sequence[Relative]) -> set[PhaseSet]:
    """The children's sets that start before the piece's records do."""
    calls = piece.alone().calls()
    first = schema.coordinates(calls.table)[:1].sum()
    return {one for one in Transmission(calls, children).sets if one[1] < first}


def _votes(piece: Piece, children: Sequence[Relative], sets: set[PhaseSet]) -> Votes:
    return Transmission(piece.alone().calls(), children).votes_on(sets)


def _joined(one: Votes, other: Votes) -> Votes:
    return one | {key: votes | one.get(key, 0) for key, votes in other.items()}


def _judged(
    piece: Piece,
    relatives: Relatives,
    children: Sequence[Relative],
    votes: Votes,
    header: VcfHeader,
) -> tuple[pa.Table, Array]:
    """The piece's records with their new fields and phase, and two counts for each sample.

    They are of a child's de novo variants, and of all its variants.
    """
    found = list(fits_in(calls := piece.calls(), relatives))
    counts = np.zeros((len(header.samples), 2), np.int64)
    for mode, who, rows, is_sure, _ in found:
        if mode == DE_NOVO and who.parents:
            every, _ = calls.variants_of(who.sample)
            counts[who.sample] = piece.is_owned[rows[is_sure]].sum(), piece.is_owned[every].sum()
    table = labelled(calls.table, found, header).filter(piece.is_owned)
    if children:
        table = Transmission(Calls(table, piece.chromosomes), children).phased(votes)
    return table, counts


class CompoundHeterozygoteProcess(Process):
    """Adds the compound heterozygotes of the affected to INHERITANCE. The variants need genes."""

    cost = 0.01

    def __init__(
        self,
        name: str,
        variants: VCFBundle,
        pedigree: PathLike,
        output: VCFBundle | None = None,
        *,
        sexes: Mapping[str, str] | None = None,
    ) -> None:
        self.variants, self.pedigree = variants, Pedigree(pedigree, sexes)
        super().__init__(name, [variants], [output or VCFBundle(name)])

    def run(self, run: Run) -> None:
        variants = self.variants.value
        if not has_genes(variants.header):
            raise PipelineError(f"'{self.name}' needs variants with genes and consequences")
        pieces, header = Pieces.of(variants), labelled_header(variants.header)
        relatives = self.pedigree.checked(self.name, pieces, run, run.note)
        halves = tasks("halves", _halves, pieces.parts, shared(relatives))
        pairs = compound_fits(run.gather(f"{self.name}: pair variants", halves), relatives)
        (parts,) = run.compute(
            self.name, tasks(self.name, _paired, pieces.parts, pairs, shared(header))
        )
        self.output.define(VariantSet(header, parts, variants.info))


def _halves(piece: Piece, relatives: Relatives) -> Heterozygotes:
    return heterozygotes_in(piece.calls(), piece.is_owned, relatives)


def _paired(piece: Piece, pairs: Sequence[Fits], header: VcfHeader) -> pa.Table:
    return labelled(piece.table, pairs, header).filter(piece.is_owned)
