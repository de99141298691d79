"""The human assemblies: their sex chromosomes, by whose lengths they are known, and accessions."""

import re
from typing import NamedTuple

from gpfdask.formats.header import Contigs

Stretches = tuple[tuple[int, int], ...]  # from 0, half-open


class Assembly(NamedTuple):
    name: str
    x_length: int
    y_length: int
    x_par: Stretches  # the pseudo-autosomal regions
    y_par: Stretches


ASSEMBLIES = (
    Assembly(
        "GRCh37",
        155_270_560,
        59_373_566,
        ((60_000, 2_699_520), (154_931_043, 155_260_560)),
        ((10_000, 2_649_520), (59_034_049, 59_363_566)),
    ),
    Assembly(
        "GRCh38",
        156_040_895,
        57_227_415,
        ((10_000, 2_781_479), (155_701_382, 156_030_895)),
        ((10_000, 2_781_479), (56_887_902, 57_217_415)),
    ),
    Assembly(
        "T2T-CHM13v2.0",
        154_259_566,
        62_460_029,
        ((0, 2_394_410), (153_925_834, 154_259_566)),
        ((0, 2_458_320), (62_122_809, 62_460_029)),
    ),
)
NAMES = [*map(str, range(1, 23)), "X", "Y"]
# RefSeq's accessions for them. Those of GRCh37 are each one version behind GRCh38's.
GRC_ACCESSIONS = [f"NC_{number:06}" for number in range(1, 25)]
GRCH38_VERSIONS = [11, 12, 12, 12, 10, 12, 14, 11, 12, 11, 10, 12]
GRCH38_VERSIONS += [11, 9, 10, 10, 11, 10, 10, 11, 9, 11, 11, 10]
T2T_ACCESSIONS = [f"NC_{number:06}" for number in range(60_925, 60_949)]
CHROMOSOMES = dict(zip(GRC_ACCESSIONS + T2T_ACCESSIONS, NAMES * 2, strict=True))
MITOCHONDRION = re.compile(r"(chr)?(M|MT)|NC_012920\.\d", re.IGNORECASE)
MITOCHONDRION_LENGTHS = (16_569, 16_571)


class Human(NamedTuple):
    """Contigs by their numbers; -1 for one that the reference lacks."""

    assembly: Assembly
    x: int
    y: int
    mitochondrion: int


def recognize(contigs: Contigs) -> Human | None:
    lengths = contigs.lengths.tolist()
    for assembly in ASSEMBLIES:
        if assembly.x_length in lengths:
            y = lengths.index(assembly.y_length) if assembly.y_length in lengths else -1
            mitochondria = (
                number
                for number, name in enumerate(contigs.names)
                if lengths[number] in MITOCHONDRION_LENGTHS and MITOCHONDRION.fullmatch(name)
            )
            return Human(assembly, lengths.index(assembly.x_length), y, next(mitochondria, -1))
    return None


def chromosome_of(accession: str) -> str | None:
    """The chromosome that a RefSeq accession stands for, such as 1 for NC_000001.11."""
    return CHROMOSOMES.get(re.sub(r"\.\d+$", "", accession))


def assembly_of(accession: str) -> str | None:
    """The name of the assembly that a chromosome's accession belongs to, by its version."""
    stem, _, version = accession.partition(".")
    if stem not in GRC_ACCESSIONS:
        return ASSEMBLIES[2].name if stem in T2T_ACCESSIONS else None
    latest = GRCH38_VERSIONS[GRC_ACCESSIONS.index(stem)]
    return {str(latest - 1): "GRCh37", str(latest): "GRCh38"}.get(version)


def copies_of_x(contig_length: int) -> Stretches:
    """The stretches of a Y that X has too. Unless they are masked, no read there can be placed."""
    return next((one.y_par for one in ASSEMBLIES if one.y_length == contig_length), ())
