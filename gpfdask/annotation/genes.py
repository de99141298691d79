"""A file of genes: read once, checked against the reference, and saved in groups of contigs."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.annotation import genetic_codes as codes
from gpfdask.errors import InputError
from gpfdask.formats.contig_synonyms import note_on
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

    def preferences(self) -> dict[str, int]:
        """Each coding transcript's place: the canonical ones first, and then the longest."""
        names = json.loads(self.gff.with_suffix(".json").read_bytes())
        return {name: place for place, name in enumerate(names)}


class Genes(NamedTuple):
    groups: list[Group]
    group_of: Array  # for each contig of the reference, and lastly for none; -1 if it has no genes
    coding: Spans
    notes: list[str]


def load_genes(path: Path, reference: Reference, folder: Path) -> Genes:
    """Write what csq needs into the folder. Genes of another assembly are refused."""
    models, notes = _on_reference(read_gene_models(path), reference, path)
    by_contig = codes.genetic_codes(models, reference)
    if unknown := set(by_contig.values()) - codes.KNOWN:
        raise InputError(f"{path}: transl_table={min(unknown)} is no genetic code that csq knows")
    usual = [name for name, code in by_contig.items() if code not in codes.WITHOUT_USUAL_STOPS]
    notes += _check_frames(models.only(models.transcripts.contig.isin(usual)), reference, path)
    for code in sorted(set(by_contig.values()) - {codes.STANDARD}):
        contigs = some_of([name for name in by_contig if by_contig[name] == code], 3)
        whose = f", of {codes.NAMES[code]}," if code in codes.NAMES else ""
        notes.append(f"genetic code {code}{whose} is used for {contigs}")

    groups = _groups(by_contig, reference, folder)
    group_of = np.full(len(reference.contigs) + 1, -1)
    for number, group in enumerate(groups):
        group_of[[reference.synonyms.numbers[name] for name in group.contigs]] = number
        _save(models.only(models.transcripts.contig.isin(group.contigs)), group.gff)
    notes = [f"{path.name}: {note}" for note in notes]
    return Genes(groups, group_of, _coding_spans(models, reference), notes)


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
        theirs, known = some_of(list(found), 3), some_of(list(reference.contigs), 3)
        raise _other_assembly(path, reference, doubt or f"it names {theirs}, against {known}")
    lengths = {name: synonyms.length_of(one) for name, one in ours.items()}
    length = own.contig.map(lengths)
    coding_end = models.parts[models.parts.type == CDS].groupby("transcript").end.max()
    is_inside = coding_end.reindex(own.index).fillna(own.start) <= length
    if not is_inside.any():
        raise _other_assembly(path, reference, "all lie past the ends of their contigs")

    renamed = {name: one for name, one in ours.items() if one != name}
    notes = [note_on(renamed)] if renamed else []
    if lacking := [name for name in found if name not in ours]:
        notes.append(
            f"{(~is_known).sum():,} transcripts are on contigs that the reference lacks:"
            f" {some_of(lacking, 3)}{f'; {doubt}' * bool(doubt)}"
        )
    if beyond := own["name"][is_known & ~is_inside].tolist():
        notes.append(f"transcripts that go past their contig's end are left out: {some_of(beyond)}")
    own, parts = models.only(is_inside)
    own = own.assign(
        contig=own.contig.map(ours), end=np.minimum(own.end, length[own.index]).astype(int)
    )
    parts = parts.assign(end=np.minimum(parts.end, own.end[parts.transcript].to_numpy()))
    return GeneModels(own, parts[parts.start <= parts.end]), notes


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


def _other_assembly(path: Path, reference: Reference, cause: str) -> InputError:
    return InputError(f"{path} holds the genes of another assembly than {reference.path}: {cause}")


def _groups(by_contig: dict[str, int], reference: Reference, folder: Path) -> list[Group]:
    groups, room = list[Group](), 0
    for name in sorted(by_contig, key=by_contig.__getitem__):
        length = reference.contigs[name].length
        if not groups or groups[-1].code != by_contig[name] or length > room:
            groups.append(Group([], by_contig[name], folder / f"genes-{len(groups)}.gff"))
            room = GROUP_BASES
        groups[-1].contigs.append(name)
        room -= length
    return groups


def _save(models: GeneModels, path: Path) -> None:
    cds = models.parts[models.parts.type == CDS]
    lengths = (cds.end - cds.start + 1).groupby(cds.transcript).sum().rename("length")
    coding = models.transcripts.join(lengths, how="inner")
    ranked = coding.sort_values(["is_preferred", "length", "name"], ascending=[False, False, True])
    write_whole(path.with_suffix(".json"), json.dumps(ranked["name"].tolist()).encode())
    write_whole(path, models.to_gff().encode())


def _coding_spans(models: GeneModels, reference: Reference) -> Spans:
    cds = models.parts[models.parts.type == CDS]
    contig = pd.Index(reference.contigs).get_indexer(models.transcripts.contig[cds.transcript])
    start = np.maximum(cds.start.to_numpy() - NEAR, 0)
    return Spans(contig, start, cds.end.to_numpy() + NEAR).merged()
