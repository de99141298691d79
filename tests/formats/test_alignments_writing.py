import gzip
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pysam
import pytest

from gpfdask.errors import InputError
from gpfdask.formats.alignments import AlignmentFile, join_parts, kind_of, write_part
from gpfdask.formats.header import SamHeader
from gpfdask.reads.ragged import Ragged
from gpfdask.reads.tags import without_tag
from tests import sam
from tests.support import shared, tool


def write(path, header, reads, reference=None):
    """In four parts, one of them empty, each written twice at once."""
    edges = list(pairwise([0, reads.size // 3, reads.size // 3, reads.size // 2, reads.size]))
    parts = [path.with_name(f"part{number}") for number in range(4)]

    def task(number):
        write_part(reads.slice(*edges[number]), header, parts[number], kind_of(path), reference)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(task, [0, 0, 1, 1, 2, 2, 3, 3]))
    join_parts(parts, header, path, kind_of(path), reference, 2)
    return path


def load(path):
    file = AlignmentFile.open(path)
    return file.header, file.read(*file.split(1 << 30))


def scattered(length):
    """Sorted reads of very unequal spans, on two of four contigs, and some unplaced ones."""
    rng = np.random.default_rng(length)
    lines = ["@HD VN:1.6 SO:coordinate", *(f"@SQ SN:{name} LN:{length}" for name in "abcd")]
    for contig in "ac":
        for pos in np.sort(rng.integers(1, length - 300_000, 1500)):
            flag, cigar = (
                (4, "*") if pos % 9 == 0 else (0, f"1M{int(10 ** rng.uniform(0, 5.4))}N1M")
            )
            lines.append(f"r{len(lines)} {flag} {contig} {pos} 0 {cigar} * 0 0 AC II")
    return sam.parse("\n".join([*lines, *["u 4 * 0 0 * * 0 0 AC II"] * 5]))


@pytest.fixture(scope="module")
def reference(mapped):
    return mapped.reference


@pytest.fixture(scope="module")
def loaded(mapped):
    return load(mapped.bam)


def test_the_kind_comes_from_the_suffix():
    assert [kind_of(Path(name)) for name in ("a.bam", "a.b.CRAM", "a.sam")] == [
        "bam",
        "cram",
        "sam",
    ]
    with pytest.raises(InputError, match=r"a.txt: the name must end in .bam"):
        kind_of(Path("a.txt"))


def test_bam_has_the_bytes_of_samtools(tmp_path, mapped, loaded):
    path = write(tmp_path / "a.bam", *loaded)
    assert gzip.decompress(path.read_bytes()) == gzip.decompress(mapped.bam.read_bytes())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.bam", "a.bam.bai"]


def test_real_reads_have_those_bytes_in_little_more_room(tmp_path):
    real = shared("data/vectors/base_recalibrator/input.bam")
    path = write(tmp_path / "a.bam", *load(real))
    assert gzip.decompress(path.read_bytes()) == gzip.decompress(real.read_bytes())
    assert path.stat().st_size < 1.09 * real.stat().st_size


@pytest.mark.parametrize("name", ["a.bam", "a.cram"])
def test_samtools_finds_the_reads_through_the_index(tmp_path, mapped, loaded, reference, name):
    path = write(tmp_path / name, *loaded, reference)
    tool("samtools", "quickcheck", path)
    tool("samtools", "view", "--write-index", "-o", tmp_path / "expected.bam", mapped.bam)
    for region in ("chr20w", "chr20w:16000-17000", "chr20w:49153-49153", "chr20w:100000"):
        found, expected = (
            tool("samtools", "view", "-T", reference, file, region).splitlines()
            for file in (path, tmp_path / "expected.bam")
        )
        assert found
        assert [sorted(x.split("\t")) for x in found] == [sorted(x.split("\t")) for x in expected]


@pytest.mark.parametrize(
    ("name", "length", "index"),
    [
        ("a.bam", 2_000_000, "a.bam.bai"),
        ("a.bam", 1 << 29, "a.bam.bai"),
        ("a.bam", (1 << 29) + 1, "a.bam.csi"),
        ("a.bam", (1 << 31) - 1, "a.bam.csi"),
        ("a.cram", 2_000_000, "a.cram.crai"),
    ],
)
def test_a_region_gives_the_reads_that_overlap_it(tmp_path, name, length, index):
    path = write(tmp_path / name, *scattered(length))
    assert {path.name for path in tmp_path.iterdir()} == {name, index}
    assert (tmp_path / index).stat().st_mtime_ns >= path.stat().st_mtime_ns
    assert tool("samtools", "view", "-c", path, "*") == "5\n"
    with pysam.AlignmentFile(str(path)) as file:
        spans = [
            (r.query_name, r.reference_name, r.reference_start, r.reference_end or r.pos + 1)
            for r in file.fetch(until_eof=True)
        ]
        for _, contig, first, last in spans[:-5:41]:
            for start, end in [(first, first + 1), (last - 1, last), (last, last + 40_000)]:
                expected = [n for n, c, a, b in spans if c == contig and a < end and b > start]
                assert [read.query_name for read in file.fetch(contig, start, end)] == expected
        assert not list(file.fetch("b"))
    statistics = tool("samtools", "idxstats", path)
    (tmp_path / index).unlink()
    tool("samtools", "index", "-c", path)
    assert statistics == tool("samtools", "idxstats", path)


@pytest.mark.parametrize("name", ["a.bam", "a.cram", "a.sam"])
def test_no_reads_make_a_sound_file(tmp_path, loaded, reference, name):
    header, reads = loaded
    path = write(tmp_path / name, header, reads.slice(0, 0), reference)
    assert tool("samtools", "view", "-c", path, *["chr20w"] * (name != "a.sam")) == "0\n"


def test_only_sorted_reads_get_an_index(tmp_path):
    header, reads = scattered(2_000_000)
    rows = np.r_[1, 0, 2 : reads.size]
    write(tmp_path / "a.bam", header.with_sort_order("unsorted"), reads.take(rows))
    assert [path.name for path in tmp_path.iterdir()] == ["a.bam"]
    with pytest.raises(InputError, match="the records are not sorted"):
        write(tmp_path / "b.bam", header, reads.take(rows))


def test_cram_is_3_0_with_checksums_and_no_path(tmp_path, loaded, reference):
    header, reads = SamHeader(("@SQ\tSN:chr20w\tLN:102000",)), loaded[1].slice(0, 50)
    path = write(tmp_path / "a.cram", header, reads, reference)
    assert path.read_bytes()[:6] == b"CRAM\3\0"
    expected = tool("samtools", "dict", "-H", reference).partition("\tUR:")[0]
    assert tool("samtools", "view", "-H", "--no-PG", path) == f"{expected}\n"


@pytest.mark.parametrize("absent", [(), ("MD",), ("NM",), ("MD", "NM")])
def test_cram_neither_drops_nor_makes_up_tags(tmp_path, loaded, reference, absent):
    header, reads = loaded[0], loaded[1].slice(0, 300)
    for name in ("RG", *absent):
        reads = reads._replace(tags=without_tag(reads.tags, name))
    paths = (write(tmp_path / name, header, reads, reference) for name in ("a.bam", "a.cram"))
    from_bam, from_cram = (tool("samtools", "view", "-T", reference, path) for path in paths)
    assert from_cram == from_bam


def test_cram_needs_the_contigs_of_its_reads(tmp_path, reference):
    with pytest.raises(InputError, match="contig a is not in it"):
        write(tmp_path / "a.cram", *scattered(2_000_000), reference)


def test_a_cigar_too_long_for_bam_survives_in_its_tag(tmp_path):
    text = f"@SQ\tSN:a\tLN:99999\nr\t0\ta\t1\t0\t{'1M1I' * 40_000}\t*\t0\t0\t{'A' * 80_000}\t*\n"
    (tmp_path / "in.sam").write_text(text)
    file = AlignmentFile.open(tmp_path / "in.sam")
    for name in ("a.bam", "a.sam"):
        path = write(tmp_path / name, file.header, file.read(*file.split(1 << 20)))
        assert tool("samtools", "view", "-h", "--no-PG", path) == text


def test_a_name_too_long_for_bam_is_refused(tmp_path, loaded):
    reads = loaded[1].slice(0, 1)._replace(name=Ragged.of(["x" * 255]))
    with pytest.raises(InputError, match="its name has over 254 characters"):
        write_part(reads, SamHeader(), tmp_path / "part", "bam", None)
