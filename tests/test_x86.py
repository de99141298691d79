"""The comparison behind `make test-x86` notices what it is there to notice."""

import shutil

import pysam
import pytest

from tests import x86

COLUMNS = "#CHROM POS ID REF ALT QUAL FILTER INFO"


def write_vcf(path, *qualities):
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=a>", COLUMNS]
    lines += [f"a {pos} . A C {quality} . ." for pos, quality in enumerate(qualities, 1)]
    with pysam.BGZFile(str(path), "wb") as file:
        file.write("".join(f"{line}\n" for line in lines).replace(" ", "\t").encode())


def write_bam(path, qualities):
    header = pysam.AlignmentHeader.from_references(["a"], [9])
    line = f"r 0 a 1 60 2M * 0 0 AC {qualities}".replace(" ", "\t")
    with pysam.AlignmentFile(str(path), "wb", header=header) as file:
        file.write(pysam.AlignedSegment.fromstring(line, header))


@pytest.fixture
def sides(tmp_path):
    native = tmp_path / "native"
    for folder in ("results", "ref.fa.gpfdask"):
        (native / folder).mkdir(parents=True)
    write_vcf(native / "results/variants.vcf.gz", 30.01, 40)
    write_vcf(native / "results/a.g.vcf.gz", 30.01, 40)
    write_bam(native / "results/a.bam", "II")
    for name in ("a.l2b", "a.mbw"):
        (native / "ref.fa.gpfdask" / name).write_bytes(b"abc")
    return native, shutil.copytree(native, tmp_path / "emulated")


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        ("results/variants.vcf.gz", lambda path: write_vcf(path, 30.02, 40), "record 1 differs"),
        ("results/a.g.vcf.gz", lambda path: write_vcf(path, 30.01), "record 2 differs"),
        ("results/a.bam", lambda path: write_bam(path, "IH"), "record 1 differs"),
        ("ref.fa.gpfdask/a.mbw", lambda path: path.write_bytes(b"abd"), "byte 3 differs"),
        ("ref.fa.gpfdask/a.l2b", lambda path: path.unlink(), "should have one"),
    ],
)
def test_a_difference_is_found(sides, name, change, complaint):
    assert x86.differences(*sides) == []
    change(sides[1] / name)
    (problem,) = x86.differences(*sides)
    assert complaint in problem


def test_two_empty_files_prove_nothing(sides):
    for side in sides:
        write_vcf(side / "results/variants.vcf.gz")
    assert x86.differences(*sides) == ["results/variants.vcf.gz: it has no records"]


def test_missing_programs_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match=r"qemu-user-static.*micromamba"):
        x86.check_needs()
