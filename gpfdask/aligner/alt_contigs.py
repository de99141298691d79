"""Contigs that are other versions of a stretch of the primary assembly.

An aligner that takes them for ordinary contigs gives the reads there no mapping quality, and the
variants vanish. Decoys and unplaced contigs are not of this kind.
"""

import re
from pathlib import Path

from gpfdask.formats.fasta import Reference
from gpfdask.formats.text import open_binary

GRC_NAME = r"HSCHR[\w-]+_(CTG|MHC)\w*|HG\w+_(PATCH|TEST)\w*"
NAME = re.compile(
    r".*_(alt|fix)|HLA-.*"  # UCSC, and GATK's bundle
    r"|chr\d+_[a-z]+\d*_hap\d"  # hg19
    rf"|(CHR_)?({GRC_NAME})"  # Ensembl
)
DESCRIPTION = re.compile(
    r"alternate locus group|(FIX|NOVEL) PATCH|patch of type (FIX|NOVEL)"  # GenBank and RefSeq
    r"|rl:(alt-scaffold|\w+-patch)"  # NCBI's analysis sets
    r"|:1 (HAP|PATCH_FIX|PATCH_NOVEL)$"  # Ensembl
    rf"|^({GRC_NAME})$"  # GENCODE
)


def alt_contigs(reference: Reference) -> list[str]:
    """Known by their names, by their descriptions, or from bwa's .alt file."""
    listed = _listed(reference)
    names = [
        name
        for name, contig in reference.contigs.items()
        if name in listed or NAME.fullmatch(name) or DESCRIPTION.search(contig.description)
    ]
    return names if len(names) < len(reference.contigs) else []  # a panel of HLA genes, say


def alt_files(fasta: Path) -> list[Path]:
    """The lists of ALT contigs, in bwa's form, that lie beside a reference."""
    paths = (fasta.with_name(fasta.name + suffix) for suffix in (".alt", ".64.alt"))
    return [path for path in paths if path.is_file()]


def _listed(reference: Reference) -> set[str]:
    names = set()
    for path in alt_files(reference.path):
        with open_binary(path) as file:
            records = [line.decode(errors="replace").split() for line in file]
        # The file lists decoys too, as unmapped.
        names |= {fields[0] for fields in records if fields and fields[2:3] != ["*"]}
    return names
