"""Map, cover, difference and the nearest join, closest and intersect against bedtools."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import gpfdask.regions as gl
from tests.support import tool

CHROMOSOME = 60_000


@pytest.fixture(params=[(1, 0, None), (2, 1, 97), (3, 2, 40), (4, 0, 61)], ids=str)
def files(request, tmp_path):
    """Two sorted BED6 files, each with so many regions as long as a chromosome."""
    seed, longest, size = request.param
    gl.set_partition_size(size)
    random, count = np.random.default_rng(seed), 300
    for name in "ab":
        start = random.integers(1, CHROMOSOME // 5, count) * 5
        stop = start + random.choice([1, 5, 30, 200, 1500], count)
        start[:longest], stop[:longest] = 0, CHROMOSOME
        columns = {"chr": random.choice(["chr1", "chr2"], count), "start": start, "stop": stop}
        columns |= {"name": [f"{name}{row}" for row in range(count)]}
        columns |= {
            "score": random.integers(9, size=count),
            "strand": random.choice([*"+-"], count),
        }
        frame = pd.DataFrame(columns).sort_values(["chr", "start"])
        frame.to_csv(tmp_path / f"{name}.bed", sep="\t", header=False, index=False)
    return tmp_path / "a.bed", tmp_path / "b.bed"


@pytest.fixture(params=[["-s"], []], ids=["stranded", "unstranded"])
def strand(request):
    return request.param


def load(path, strand):
    fields = [(3, "name", "string"), (4, "score", "int")]
    parser = gl.parsers.RegionParser(None, 0, 1, 2, 5 if strand else None, fields)
    return gl.load_from_file(path, parser)


def ours(query, *fields):
    frame = query.materialize().regs[list(fields)].astype(object).fillna(-1)
    return Counter(
        tuple(x if isinstance(x, str) else f"{x:.0f}" for x in row) for row in frame.to_numpy()
    )


def theirs(columns, *arguments):
    """Without the lines that say that nothing was found."""
    rows = (line.split("\t") for line in tool("bedtools", *arguments).splitlines())
    return Counter(tuple(row[at] for at in columns) for row in rows if row[columns[-1]] != ".")


def test_map(files, strand):
    a, b = (load(path, strand) for path in files)
    query = a.map(b, {"sum": gl.SUM("score"), "max": gl.MAX("score")})
    options = "-c", "5", "-o", "count,sum,max", "-null", "-1", *strand
    expected = theirs([3, 6, 7, 8], "map", "-a", files[0], "-b", files[1], *options)
    assert ours(query, "name", "count_REF_EXP", "sum", "max") == expected


def test_cover(files, strand):
    query = load(files[0], strand).cover(1, "ANY", new_reg_fields={"n": gl.COUNT()})
    expected = theirs(range(4), "merge", "-i", files[0], "-c", "1", "-o", "count", *strand)
    assert ours(query, "chr", "start", "stop", "n") == expected


def test_histogram(files, tmp_path):
    (tmp_path / "genome").write_text(f"chr1\t{2 * CHROMOSOME}\nchr2\t{2 * CHROMOSOME}\n")
    expected = theirs(range(4), "genomecov", "-bg", "-i", files[0], "-g", tmp_path / "genome")
    query = load(files[0], []).histogram_cover(1, "ANY")
    assert ours(query, "chr", "start", "stop", "AccIndex") == expected


def test_difference(files, strand):
    a, b = (load(path, strand) for path in files)
    expected = theirs([3], "intersect", "-v", "-a", files[0], "-b", files[1], *strand)
    assert ours(a.difference(b), "name") == expected


def test_nearest(files, strand):
    """bedtools takes all overlaps for equally near, and GMQL the deepest for the nearest."""
    a, b = (load(path, strand) for path in files)
    closest, names = ("closest", "-a", files[0], "-b", files[1], *strand), ("REF.name", "EXP.name")
    assert ours(a.join(b, [gl.DGE(0), gl.MD(1)]), *names) == theirs([3, 9], *closest, "-io")
    nearest, expected = ours(a.join(b, [gl.MD(1)]), *names), theirs([3, 9], *closest)
    assert nearest + ours(a.join(b, [gl.DL(0)]), *names) >= expected >= nearest


def test_closest(files, strand):
    """Both files have strands, and chr3 and the reverse strand of chr4 have no neighbour."""
    with files[0].open("a") as a, files[1].open("a") as b:
        a.write("chr3\t5\t9\talone\t0\t+\nchr4\t5\t9\tfar\t0\t-\n")
        b.write("chr4\t900000000\t900000001\tlast\t0\t+\n")
    a, b = map(gl.load_from_file, files)
    query = a.closest(b, ignore_strand=False) if strand else a.closest(b)
    lines = tool("bedtools", "closest", "-d", "-a", files[0], "-b", files[1], *strand).splitlines()
    rows = [line.replace("\t.", "\t-1").split("\t") for line in lines]
    expected = Counter(tuple(row[at] for at in (3, 7, 8, 9, 11, 12)) for row in rows)
    fields = "REF.name", "EXP.start", "EXP.stop", "EXP.name", "EXP.strand", "distance"
    assert ours(query, *fields) == expected
    assert ("alone", *["-1"] * 5) in expected and len(expected) > 302  # there are ties


def test_overlaps_on_either_strand(files):
    a, b = map(gl.load_from_file, files)
    intersect = "intersect", "-a", files[0], "-b", files[1]
    pairs = ours(a.intersect(b), "REF.name", "REF.score", "EXP.name", "EXP.strand")
    assert pairs == theirs([3, 4, 9, 11], *intersect, "-wa", "-wb")
    counts = ours(a.map(b, ignore_strand=True), "name", "count_REF_EXP")
    assert counts == theirs([3, 6], *intersect, "-c")
    assert ours(a.difference(b, ignore_strand=True), "name") == theirs([3], *intersect, "-v")


def test_variants_in_genes(tmp_path):
    """Deletions that start before a gene reach into it."""
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    records = (f"c\t{at}\tv{at}\t{'A' * (at % 4 + 1)}\tC\t.\tPASS\t.\n" for at in range(1, 60))
    (vcf := tmp_path / "a.vcf").write_text(header + "".join(records))
    (bed := tmp_path / "genes.bed").write_text("c\t8\t12\tA\nc\t21\t30\tB\nc\t43\t44\tC\n")
    found = ours(gl.load_from_file(vcf).intersect(gl.load_from_file(bed)), "REF.ID", "EXP.name")
    assert found == theirs([2, 11], "intersect", "-wa", "-wb", "-a", vcf, "-b", bed)
    assert ("v7", "A") in found


def test_closest_in_a_sample_without_regions(files, tmp_path):
    (tmp_path / "none.bed").touch()
    a = gl.load_from_file(files[0])
    found = a.closest(gl.load_from_file(tmp_path / "none.bed")).materialize().regs
    assert len(found) == 300 and found[["EXP.chr", "distance"]].isna().all(axis=None)


def test_empty_regions_within_others(files, tmp_path):
    """bedtools widens them by a base, so they are put where that makes no difference."""
    points = "".join(f"chr1\t{at}\t{at}\tp\t1\t+\n" for at in range(3, CHROMOSOME, 35))
    (path := tmp_path / "points.bed").write_text(points)
    query = load(files[0], ["-s"]).map(load(path, ["-s"]))
    expected = theirs([3, 6], "intersect", "-c", "-s", "-a", files[0], "-b", path)
    assert ours(query, "name", "count_REF_EXP") == expected
