"""ALT and patch contigs are known by the titles that the providers of references give them."""

import pytest

from gpfdask.aligner.alt_contigs import alt_contigs
from gpfdask.formats.fasta import Reference

# The titles of other versions of a stretch, and those of the primary assembly.
TITLES = {
    "UCSC": (
        ["chr1_KI270762v1_alt", "chr1_KN196472v1_fix", "chr6_cox_hap2", "HLA-A*01:01:01:01"],
        ["chr1", "chr1_KI270706v1_random", "chrUn_JTFH01000001v1_decoy"],
    ),
    "RefSeq": (
        [
            "NT_187515.1 Homo sapiens chromosome 1 genomic scaffold, GRCh38.p14 alternate locus"
            " group ALT_REF_LOCI_1 HSCHR1_1_CTG3",
            "NW_012132914.1 Homo sapiens chromosome 1 genomic patch of type FIX, GRCh38.p14"
            " PATCHES HG1342_HG2282_PATCH",
            "NW_013171804.1 Homo sapiens chromosome 9 genomic patch of type NOVEL, GRCh38.p14"
            " PATCHES HSCHR9_1_CTG6",
        ],
        [
            "NT_187361.1 Homo sapiens chromosome 1 unlocalized genomic scaffold, GRCh38.p14"
            " Primary Assembly HSCHR1_CTG1_UNLOCALIZED"
        ],
    ),
    "GENCODE": (
        [
            "KQ759759.1 HG107_PATCH",
            "KV766199.1 HSCHRX_3_CTG7",
            "KV575246.1 HSCHR19KIR_0019-4656-A_CTG3_1",
        ],
        ["chr1 1", "GL000008.2 GL000008.2"],
    ),
    "Ensembl": (
        [
            "CHR_HG76_PATCH",
            "HSCHR17_1 dna:chromosome chromosome:GRCh37:HSCHR17_1:1:81070844:1 HAP",
            "CHR_MG132_PATCH dna:chromosome chromosome:GRCm38:CHR_MG132_PATCH:1:9:1 PATCH_FIX",
        ],
        ["MT dna:chromosome chromosome:GRCh38:MT:1:16569:1 REF"],
    ),
}


@pytest.mark.parametrize("provider", TITLES)
def test_alt_contigs_are_told_from_the_primary_assembly(provider, tmp_path):
    alts, primary = TITLES[provider]
    (path := tmp_path / "ref.fa").write_text("".join(f">{t}\nACGT\n" for t in primary + alts))
    assert alt_contigs(Reference.open(path)) == [title.split()[0] for title in alts]
