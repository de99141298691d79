"""Holds genes against the reference, and leaves out those that csq would misread."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from gpfdask.annotation import circles
from gpfdask.annotation import genetic_codes as codes
from gpfdask.errors import InputError
from gpfdask.formats.contig_matches import ContigMatches
from gpfdask.formats.contig_synonyms import MITOCHONDRION, key_of
from gpfdask.formats.fasta import Reference
from gpfdask.formats.gene_models import GeneModels
from gpfdask.formats.gff import CDS
from gpfdask.messages import some_of

# A genome has a few flawed genes. In another assembly, nearly all frames are broken.
MOST_BROKEN, FEWEST_BROKEN = 0.3, 10


def checked_genes(
    models: GeneModels, reference: Reference, path: Path
) -> tuple[GeneModels, dict[str, int], list[str]]:
    """The usable transcripts, each contig's genetic code, and notes on both."""
    models, notes = _on_reference(models, reference, path)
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
    return models, by_contig, notes + _notes_on_codes(by_contig)


def _on_reference(
    models: GeneModels, reference: Reference, path: Path
) -> tuple[GeneModels, list[str]]:
    """The transcripts whose start and CDS lie within the reference, under its contigs' names."""
    own = models.transcripts
    matches = ContigMatches.of(own.contig.unique(), {}, reference)
    ours, notes = matches.found, matches.notes
    is_known = own.contig.isin(ours)
    if not ours or (matches.doubts and is_known.mean() < 0.5):
        raise _other_assembly(path, reference, matches.describe_mismatch(reference))
    known = models.only(is_known)
    known = known._replace(transcripts=known.transcripts.assign(contig=own.contig.map(ours)))
    inside = _within_contigs(circles.unrolled(known, reference), reference)
    if inside.transcripts.empty:
        raise _other_assembly(path, reference, "all lie past the ends of their contigs")

    if matches.lacking:
        notes.append(
            f"{(~is_known).sum():,} transcripts are on contigs that the reference lacks:"
            f" {matches.describe_lacking()}"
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


def _notes_on_codes(by_contig: Mapping[str, int]) -> list[str]:
    notes = []
    for code in sorted(set(by_contig.values()) - {codes.STANDARD}):
        contigs = some_of([name for name in by_contig if by_contig[name] == code], 3)
        whose = f", of {codes.NAMES[code]}," if code in codes.NAMES else ""
        notes.append(f"genetic code {code}{whose} is used for {contigs}")
    return notes
