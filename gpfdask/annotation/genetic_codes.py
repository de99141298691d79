"""Whether genes fit a reference, and which genetic code they use, by a sample of their codons.

Codes have NCBI's numbers. 0 is csq's default: the standard code, in which only ATG starts.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.formats.chromosome_kinds import PLASTID
from gpfdask.formats.contig_synonyms import MITOCHONDRION, key_of
from gpfdask.formats.fasta import Reference
from gpfdask.formats.gene_models import CODING, GeneModels
from gpfdask.formats.gff import CDS
from gpfdask.reads.genome import COMPLEMENT

STANDARD, VERTEBRATE, YEAST, MYCOPLASMA, INVERTEBRATE, BACTERIAL = 0, 2, 3, 4, 5, 11
NAMES = {
    VERTEBRATE: "vertebrate mitochondria",
    YEAST: "yeast mitochondria",
    MYCOPLASMA: "mycoplasmas and moulds' mitochondria",
    INVERTEBRATE: "invertebrate mitochondria",
    BACTERIAL: "bacteria and plastids",
}
KNOWN = {*range(7), *range(9, 17), *range(21, 32), 33}  # to csq
WITHOUT_USUAL_STOPS = {6, 14, 15, 16, 22, 27, 28, 29, 30, 31, 33}  # TAA or TAG is an amino acid
SAMPLED = 300  # transcripts
LONGEST_ANIMAL_MITOCHONDRION = 30_000


class ReadingFrame(NamedTuple):
    transcript: str
    start: str
    inner: Counter[str]  # the codons between the first and the last
    last: str

    @property
    def is_broken(self) -> bool:
        """TGA does not count, since it may stand for tryptophan or selenocysteine."""
        return bool(self.inner["TAA"] or self.inner["TAG"])

    @property
    def is_whole(self) -> bool:
        """Whether it ends at its first stop codon."""
        return self.last in ("TAA", "TAG", "TGA") and not self.is_broken


def reading_frames(models: GeneModels, reference: Reference) -> list[ReadingFrame]:
    """Of coding transcripts from all over the file. Those in masked sequence are left out."""
    cds = models.parts[models.parts.type == CDS]
    own = models.transcripts
    own = own[(own.biotype == CODING) & own.index.isin(cds.transcript)]
    own = own.iloc[:: len(own) // SAMPLED + 1]
    pieces = cds[cds.transcript.isin(own.index)].sort_values("start").groupby("transcript")
    frames = (reading_frame(own.loc[number], parts, reference) for number, parts in pieces)
    return [frame for frame in frames if frame.start != "NNN"]


def genetic_codes(models: GeneModels, reference: Reference) -> dict[str, int]:
    """For each contig, the code that its CDS declare, or else the one that its genes show."""
    contig = models.transcripts.contig
    declared = pd.to_numeric(models.transcripts.code, errors="coerce").dropna().astype(int)
    counts = pd.DataFrame({"contig": contig, "code": declared}).dropna().value_counts()
    codes = {name: int(code) for name, code in reversed(counts.index)}
    for name in set(contig.unique()) - set(codes):
        if key_of(name) == MITOCHONDRION:
            frames = reading_frames(models.only(contig == name), reference)
            codes[name] = _mitochondrial_code(frames, reference.contigs[name].length)
        elif PLASTID.fullmatch(name):
            codes[name] = BACTERIAL
    others = models.only(~contig.isin(codes))
    return dict.fromkeys(contig.unique(), _main_code(others, reference)) | codes


def _main_code(models: GeneModels, reference: Reference) -> int:
    """A bacterium's genes have no introns, and many start with GTG or TTG."""
    pieces = models.parts.transcript[models.parts.type == CDS].value_counts()
    if not len(pieces) or (pieces > 1).mean() > 0.02:
        return STANDARD
    frames = reading_frames(models, reference)
    if 2 * sum(frame.inner["TGA"] > 0 and not frame.is_broken for frame in frames) > len(frames):
        return MYCOPLASMA
    other_starts = sum(frame.start in ("GTG", "TTG") for frame in frames)
    return BACTERIAL if other_starts > 0.01 * len(frames) else STANDARD


def _mitochondrial_code(frames: Sequence[ReadingFrame], length: int) -> int:
    """AGA and AGG end a vertebrate's genes, and TGA a plant's; the others read through them."""
    inner = sum((frame.inner for frame in frames if not frame.is_broken), Counter[str]())
    reads_tga = inner["TGA"] >= 10
    if inner["TGG"] >= 10 + 5 * inner["TGA"]:
        return STANDARD  # however short, as in fission yeast; animals mostly write TGA for TGG
    if length > LONGEST_ANIMAL_MITOCHONDRION:
        # Only yeasts all but avoid CGN for arginine.
        is_yeast = inner["AGA"] > 5 * sum(inner[f"CG{base}"] for base in "ACGT")
        return (YEAST if is_yeast else MYCOPLASMA) if reads_tga else STANDARD
    return INVERTEBRATE if reads_tga and inner["AGA"] + inner["AGG"] >= 30 else VERTEBRATE


def reading_frame(transcript: pd.Series, cds: pd.DataFrame, reference: Reference) -> ReadingFrame:
    """Read the sorted parts of a CDS. Past the end of its contig, they go on from the start."""
    contig, spans = reference.contigs[transcript.contig], zip(cds.start, cds.end, strict=True)
    places = np.concatenate([np.arange(start - 1, end) for start, end in spans])
    bases = reference.genome.bases[contig.offset + places % contig.length]
    is_forward = transcript.strand == "+"
    phase = cds.phase.iloc[0 if is_forward else -1]
    text = (bases if is_forward else COMPLEMENT[bases[::-1]]).tobytes().decode()
    codons = re.findall("...", text[int(phase) if phase.isdecimal() else 0 :])
    first, last = "".join(codons[:1]), "".join(codons[-1:])
    return ReadingFrame(transcript["name"], first, Counter(codons[1:-1]), last)
