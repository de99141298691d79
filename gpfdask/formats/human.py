"""The sex chromosomes of the human assemblies, which are known by their lengths."""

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
CHROMOSOMES = {f"NC_{n:06}": str(name) for n, name in enumerate([*range(1, 23), "X", "Y"], 1)}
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
    """NCBI's files name chromosome 1 NC_000001.11, and so on to X and Y."""
    return CHROMOSOMES.get(accession.partition(".")[0])


def copies_of_x(contig_length: int) -> Stretches:
    """The stretches of a Y that X has too. Unless they are masked, no read there can be placed."""
    return next((one.y_par for one in ASSEMBLIES if one.y_length == contig_length), ())
