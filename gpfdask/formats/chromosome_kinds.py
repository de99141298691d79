"""Tells sex chromosomes, plastids and the extra contigs of an assembly by their names."""

import re

import numpy as np

from gpfdask.formats import human
from gpfdask.formats.header import Contigs
from gpfdask.reads.ragged import Array

SEX_CHROMOSOME = re.compile(r"(?:chr(?:omosome)?_?)?([XYZW])(?:[_\W].*)?", re.IGNORECASE)
PLASTID = re.compile(r"chrC|(chr)?(Pt|Pltd|chloroplast|plastid)", re.IGNORECASE)
# Unplaced scaffolds, alternate loci, patches and decoys.
NOT_PRIMARY = re.compile(
    r"(chr)?Un.*|.*_(random|alt|fix|decoy|hap\d)|HLA-.*|hs3[78]d\d|(chr)?EBV|NC_007605.*"
    r"|(GL|KI|JH|KB|KN|KQ|KV|KZ|ML|MU)\d{6}.*|N[TW]_\d+.*|(CHR_)?(HSCHR|HG\d).*"
)
NINTH = re.compile(r"(chr(omosome)?_?)?IX", re.IGNORECASE)  # where X is the tenth, as in yeast


def plain_names(contigs: Contigs) -> list[str]:
    """The contigs' names, with a human chromosome's number in the place of its accession."""
    return [human.chromosome_of(name) or name for name in contigs.names]


def sex_chromosomes(contigs: Contigs) -> Array:
    """For each contig "X", "Y", "Z", "W" or "". A human's X and Y are known by length too."""
    names = plain_names(contigs)
    matches = (not NOT_PRIMARY.fullmatch(x) and SEX_CHROMOSOME.fullmatch(x) for x in names)
    letters = np.array([match[1].upper() if match else "" for match in matches], "U1")
    if any(map(NINTH.fullmatch, names)):
        letters[letters == "X"] = ""
    if found := human.recognize(contigs):
        letters[found.x] = "X"
        if found.y >= 0:
            letters[found.y] = "Y"
    return letters
