"""A VCF that is written in parts, with our own index, against tabix."""

import shutil

import numpy as np
import pysam
import pytest

from gpfdask.formats import vcf
from gpfdask.formats.header import Contigs
from gpfdask.variants.header import Field, VcfHeader
from tests.support import tool
from tests.variants.tables import parsed


def random_lines(rng, contig, length):
    """SNPs, deletions and blocks, some of them across several windows of the index."""
    for pos in np.sort(rng.integers(length - 3_000_000, length - 200_000, 4000)).tolist():
        ref, info = "A" * int(rng.choice([1, 1, 300])), "DP=1"
        if rng.random() < 0.3:
            ref, info = "A", f"END={pos + int(rng.choice([0, 900, 150_000], p=[0.5, 0.49, 0.01]))}"
        yield f"{contig}\t{pos}\t.\t{ref}\tC\t.\t.\t{info}\tGT\t0/1\n"


@pytest.mark.parametrize(("longest", "suffix"), [(1 << 29, "tbi"), ((1 << 31) - 1, "csi")])
def test_regions_give_the_records_that_they_do_with_tabixs_index(longest, suffix, tmp_path):
    rng, lengths = np.random.default_rng(0), {"z": 3_000_001, "empty": 5, "a": longest}
    contigs = Contigs(tuple(lengths), np.array(list(lengths.values())))
    lines = [line for name in "za" for line in random_lines(rng, name, lengths[name])]
    pieces = [lines[:10], [], lines[10:5000], lines[5000:]]
    written = [tmp_path / str(number) for number in range(len(pieces))]
    info = Field("END", "1", "Integer", ""), Field("DP", "1", "Integer", "")
    header = VcfHeader(contigs, ("s",), info, (Field("GT", "1", "String", ""),))
    for own, path in zip(pieces, written, strict=True):
        vcf.write_part(parsed("".join(own), header), header, path, compressed=True)
    vcf.join_parts(written, header, ours := tmp_path / "a.vcf.gz")
    theirs = shutil.copy(ours, tmp_path / "b.vcf.gz")
    tool("tabix", "-p", "vcf", *["--csi"] * (suffix == "csi"), theirs)

    for command in ("tabix", "-l"), ("bcftools", "index", "--stats"):
        assert tool(*command, ours) == tool(*command, theirs)
    one, other = (pysam.TabixFile(str(path), index=f"{path}.{suffix}") for path in (ours, theirs))
    found = 0
    for name in rng.choice(["z", "a"], 300).tolist():
        start = lengths[name] - int(rng.integers(100_000, 3_000_000))
        region = name, start, start + int(rng.choice([1, 500, 40_000]))
        records = list(one.fetch(*region))
        assert records == list(other.fetch(*region))
        found += len(records)
    assert found > 1000


def test_a_file_without_records_has_an_index(tmp_path):
    header = VcfHeader(Contigs(("c",), np.array([9])), ("s",), (), ())
    vcf.join_parts([], header, path := tmp_path / "a.vcf.gz")
    assert tool("tabix", path, "c") == ""
