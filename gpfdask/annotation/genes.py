"""A file of genes: read once, checked against the reference, and saved in groups of contigs."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpfdask.annotation import circles
from gpfdask.annotation.circles import Circle
from gpfdask.annotation.gene_checks import checked_genes
from gpfdask.annotation.sites import Sites
from gpfdask.formats.fasta import Reference
from gpfdask.formats.gene_models import GeneModels, read_gene_models
from gpfdask.formats.gff import CDS
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import write_whole

GROUP_BASES = 30_000_000  # short contigs share a run of csq, up to this length
NEAR = 10  # bases; an insertion just beside a CDS can change it
PLACES, EDGES = ".json", ".edges.json"  # the files beside a group's GFF


class Group(NamedTuple):
    """Contigs that have one genetic code, and whose variants csq sees together."""

    contigs: list[str]
    code: int
    gff: Path
    fasta: Path
    circles: Mapping[str, Circle]  # its contigs, if it has just the genes across their origins


class Genes(NamedTuple):
    groups: list[Group]
    # For each contig of the reference, and lastly for none: its group, and under that the group of
    # the genes across its origin. -1 if it has no such genes.
    group_of: Array
    coding: Spans
    crossing: Spans  # what the genes across origins cover
    notes: list[str]

    def groups_of(self, sites: Sites) -> Array:
        """Two rows, as in `group_of`, with a column for each record."""
        groups = self.group_of[:, sites.contig]
        groups[1, ~sites.overlap(self.crossing)] = -1
        return groups

    def preferences(self, groups: Iterable[int]) -> dict[str, int]:
        """Each coding transcript's place: the canonical ones first, and then the longest."""
        return self._by_transcript(groups, PLACES)

    def left_edges(self, groups: Iterable[int]) -> dict[str, tuple[int, str]]:
        """Each coding transcript's leftmost base of CDS, counted from 0, and its strand."""
        return self._by_transcript(groups, EDGES)

    def _by_transcript(self, groups: Iterable[int], suffix: str) -> dict[str, Any]:
        files = (self.groups[group].gff.with_suffix(suffix) for group in groups)
        return {name: x for file in files for name, x in json.loads(file.read_bytes()).items()}


def load_genes(path: Path, reference: Reference, folder: Path) -> Genes:
    """Write what csq needs into the folder. Genes of another assembly are refused."""
    models, by_contig, notes = checked_genes(read_gene_models(path), reference, path)
    groups, group_of = _write_groups(models, by_contig, reference, folder)
    coding = _coding_spans(models, reference)
    crossing = _coding_spans(models.only(models.transcripts.crosses), reference)
    return Genes(groups, group_of, coding, crossing, [f"{path.name}: {note}" for note in notes])


def _write_groups(
    models: GeneModels, code: Mapping[str, int], reference: Reference, folder: Path
) -> tuple[list[Group], Array]:
    """Write each group's files. Return the groups, and `Genes.group_of`."""
    groups, places, own = list[Group](), _places(models), models.transcripts
    group_of = np.full((2, len(reference.contigs) + 1), -1)
    for row, is_kind in enumerate((~own.crosses, own.crosses)):
        for contigs in _grouped(own.contig[is_kind].unique(), code, reference):
            group_of[row, [reference.synonyms.numbers[name] for name in contigs]] = len(groups)
            gff = folder / f"genes-{len(groups)}.gff"
            group = Group(contigs, code[contigs[0]], gff, reference.fasta, {})
            chosen = models.only(is_kind & own.contig.isin(contigs))
            groups.append(_saved(group, chosen, places, reference))
    return groups, group_of


def _grouped(
    names: Iterable[str], code: Mapping[str, int], reference: Reference
) -> list[list[str]]:
    """Group contigs in the order of the reference, so that a partition meets few groups."""
    groups, room = list[list[str]](), 0
    for name in sorted(names, key=lambda name: (code[name], reference.contigs[name].offset)):
        length = reference.contigs[name].length
        if not groups or code[groups[-1][0]] != code[name] or length > room:
            groups.append([])
            room = GROUP_BASES
        groups[-1].append(name)
        room -= length
    return groups


def _places(models: GeneModels) -> pd.Series:
    """The place of each coding transcript among all, for `Genes.preferences`."""
    cds = models.parts[models.parts.type == CDS]
    lengths = (cds.end - cds.start + 1).groupby(cds.transcript).sum().rename("length")
    coding = models.transcripts.join(lengths, how="inner")
    ranked = coding.sort_values(["is_preferred", "length", "name"], ascending=[False, False, True])
    return pd.Series(range(len(ranked)), ranked["name"])


def _left_edges(models: GeneModels) -> dict[str, tuple[int, str]]:
    cds = models.parts[models.parts.type == CDS]
    edges = cds.start.groupby(cds.transcript).min() - 1
    own = models.transcripts.loc[edges.index]
    return dict(zip(own["name"], zip(edges.tolist(), own.strand, strict=True), strict=True))


def _saved(group: Group, models: GeneModels, places: pd.Series, reference: Reference) -> Group:
    own = places[places.index.isin(models.transcripts["name"])].to_dict()
    write_whole(group.gff.with_suffix(PLACES), json.dumps(own).encode())
    write_whole(group.gff.with_suffix(EDGES), json.dumps(_left_edges(models)).encode())
    write_whole(group.gff, models.to_gff().encode())
    if not models.transcripts.crosses.any():
        return group
    circles.write_two_turns(group.contigs, reference, fasta := group.gff.with_suffix(".fa"))
    return group._replace(fasta=fasta, circles=circles.circles_of(models.transcripts, reference))


def _coding_spans(models: GeneModels, reference: Reference) -> Spans:
    """The CDS. What lies past the end of a contig is taken from its start."""
    cds = models.parts[models.parts.type == CDS]
    contig = pd.Index(reference.contigs).get_indexer(models.transcripts.contig[cds.transcript])
    start, end = cds.start.to_numpy() - NEAR, cds.end.to_numpy() + NEAR
    turn = reference.genome.lengths[contig] * models.transcripts.crosses[cds.transcript].to_numpy()
    edges = (np.r_[edge, edge - turn].clip(0) for edge in (start, end))
    return Spans(np.r_[contig, contig], *edges).merged()
