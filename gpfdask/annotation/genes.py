"""A file of genes: read once, checked against the reference, and saved in groups of contigs."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.annotation import circles
from gpfdask.annotation import genetic_codes as codes
from gpfdask.annotation.circles import Circle
from gpfdask.annotation.sites import Sites
from gpfdask.errors import InputError
from gpfdask.formats.contig_synonyms import MITOCHONDRION, key_of, note_on
from gpfdask.formats.fasta import Reference
from gpfdask.formats.gene_models import GeneModels, read_gene_models
from gpfdask.formats.gff import CDS
from gpfdask.messages import some_of
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import write_whole

GROUP_BASES = 30_000_000  # short contigs share a run of csq, up to this length
NEAR = 10  # bases; an insertion just beside a CDS can change it
# A genome has a few flawed genes. In another assembly, nearly all frames are broken.
MOST_BROKEN, FEWEST_BROKEN = 0.3, 10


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
        files = (self.groups[group].gff.with_suffix(".json") for group in groups)
        return {name: at for file in files for name, at in json.loads(file.read_bytes()).items()}


def load_genes(path: Path, reference: Reference, folder: Path) -> Genes:
    """Write what csq needs into the folder. Genes of another assembly are refused."""
    models, notes = _on_reference(read_gene_models(path), reference, path)
    if scattered := models.transcripts["name"][models.transcripts.is_scattered].tolist():
        models = models.only(~models.transcripts.is_scattered)
        notes.append(
            f"transcripts that are trans-spliced or share an ID are left out:"
            f" {some_of(scattered, 3)}"
        )
    by_contig = codes.genetic_codes(models, reference)
    if unknown := set(by_contig.values()) - codes.KNOWN:
        raise InputError(f"{path}: transl_table={min(unknown)} is no genetic code that csq knows")
    usual = [name for name, code in by_contig.items() if code not in codes.WITHOUT_USUAL_STOPS]
    notes += _check_frames(models.only(models.transcripts.contig.isin(usual)), reference, path)
    for name in filter(lambda name: _is_other_mitochondrion(name, models, reference), usual):
        models = models.only(models.transcripts.contig != name)
        del by_contig[name]
        notes.append(
            f"the genes on {name} are left out, since they are of another sequence, as those of the"
            " rCRS are for hg19"
        )
    for code in sorted(set(by_contig.values()) - {codes.STANDARD}):
        contigs = some_of([name for name in by_contig if by_contig[name] == code], 3)
        whose = f", of {codes.NAMES[code]}," if code in codes.NAMES else ""
        notes.append(f"genetic code {code}{whose} is used for {contigs}")

    groups, group_of = _write_groups(models, by_contig, reference, folder)
    coding = _coding_spans(models, reference)
    crossing = _coding_spans(models.only(models.transcripts.crosses), reference)
    return Genes(groups, group_of, coding, crossing, [f"{path.name}: {note}" for note in notes])


def _on_reference(
    models: GeneModels, reference: Reference, path: Path
) -> tuple[GeneModels, list[str]]:
    """The transcripts whose start and CDS lie within the reference, under its contigs' names."""
    own, synonyms = models.transcripts, reference.synonyms
    found = {name: synonyms.find(name) for name in own.contig.unique()}
    ours = {name: match.name for name, match in found.items() if match.name}
    doubt = next((match.doubt for match in found.values() if match.doubt), "")
    is_known = own.contig.isin(ours)
    if not ours or (doubt and is_known.mean() < 0.5):
        theirs, names = some_of(list(found), 3), some_of(list(reference.contigs), 3)
        raise _other_assembly(path, reference, doubt or f"it names {theirs}, against {names}")
    known = models.only(is_known)
    known = known._replace(transcripts=known.transcripts.assign(contig=own.contig.map(ours)))
    inside = _within_contigs(circles.unrolled(known, reference), reference)
    if inside.transcripts.empty:
        raise _other_assembly(path, reference, "all lie past the ends of their contigs")

    renamed = {name: one for name, one in ours.items() if one != name}
    notes = [note_on(renamed)] if renamed else []
    if lacking := [name for name in found if name not in ours]:
        notes.append(
            f"{(~is_known).sum():,} transcripts are on contigs that the reference lacks:"
            f" {some_of(lacking, 3)}{f'; {doubt}' * bool(doubt)}"
        )
    if beyond := own["name"][is_known & ~own.index.isin(inside.transcripts.index)].tolist():
        notes.append(f"transcripts that go past their contig's end are left out: {some_of(beyond)}")
    return inside, notes


def _within_contigs(models: GeneModels, reference: Reference) -> GeneModels:
    """Cut the transcripts at their contigs' ends, and leave out those that would lose CDS."""
    own, parts = models
    length = own.contig.map(reference.synonyms.length_of) * (1 + own.crosses)
    coding_end = parts[parts.type == CDS].groupby("transcript").end.max()
    own, parts = models.only(coding_end.reindex(own.index).fillna(own.start) <= length)
    own = own.assign(end=np.minimum(own.end, length[own.index]).astype(int))
    parts = parts.assign(end=np.minimum(parts.end, own.end[parts.transcript].to_numpy()))
    return GeneModels(own, parts[parts.start <= parts.end])


def _check_frames(models: GeneModels, reference: Reference, path: Path) -> list[str]:
    frames = codes.reading_frames(models, reference)
    broken = [frame.transcript for frame in frames if frame.is_broken]
    if len(broken) <= MOST_BROKEN * len(frames):
        return []
    cause = (
        f"{len(broken)} of {len(frames)} coding transcripts that were checked have stop codons"
        f" within them, such as {broken[0]}"
    )
    if len(broken) >= FEWEST_BROKEN:
        raise _other_assembly(path, reference, cause)
    return [f"{cause}. If the genes are of another assembly, the consequences are wrong"]


def _is_other_mitochondrion(name: str, models: GeneModels, reference: Reference) -> bool:
    """Assemblies may differ in that alone, and it has too few genes to show in a sample of all."""
    if key_of(name) != MITOCHONDRION:
        return False
    frames = codes.reading_frames(models.only(models.transcripts.contig == name), reference)
    return sum(frame.is_broken for frame in frames) > max(MOST_BROKEN * len(frames), 1)


def _other_assembly(path: Path, reference: Reference, cause: str) -> InputError:
    return InputError(f"{path} holds the genes of another assembly than {reference.path}: {cause}")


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


def _saved(group: Group, models: GeneModels, places: pd.Series, reference: Reference) -> Group:
    own = places[places.index.isin(models.transcripts["name"])].to_dict()
    write_whole(group.gff.with_suffix(".json"), json.dumps(own).encode())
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
