import gzip
import pickle
import struct
from array import array
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pysam
import pytest

from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.formats.alignments import AlignmentFile
from gpfdask.reads.schema import NO_QUALITY, Reads
from tests import sam
from tests.support import tool

HEADER = "@SQ\tSN:a\tLN:1000\n@RG\tID:x\n@RG\tID:y\n"
LINE = "r1\t0\ta\t10\t60\t5M\t*\t0\t0\tACGTN\tIIIII\tRG:Z:y\n"


def load(path, reference=None, chunk_bytes=1 << 20):
    file = pickle.loads(pickle.dumps(AlignmentFile.open(path, reference)))
    with ThreadPoolExecutor(2) as pool:
        return Reads.concat(list(pool.map(file.read, file.split(chunk_bytes))))


def record(name=b"r1\0", cigar=(5 << 4,), qual=b"\1\2\3\4\5", tags=b"", **changes):
    fixed = {"contig": 0, "pos": 9, "name_size": len(name), "mapq": 60, "bin": 0}
    fixed |= {"cigar_size": len(cigar), "flag": 0, "seq_size": 5}
    fixed |= {"mate_contig": -1, "mate_pos": -1, "tlen": 0} | changes
    body = struct.pack("<iiBBHHHiiii", *fixed.values()) + name
    body += array("I", cigar).tobytes() + b"\x12\x48\xf0" + qual + tags
    return struct.pack("<i", len(body)) + body


def bam_content(records, text=HEADER):
    contigs = struct.pack("<ii2si", 1, 2, b"a", 1000)
    return b"BAM\1" + struct.pack("<i", len(text)) + text.encode() + contigs + records


def write_bgzf(path, *contents):
    path.write_bytes(b"".join(map(bgzf.compress, contents)) + bgzf.EOF)
    return path


@pytest.fixture(scope="module")
def reference(mapped):
    return mapped.reference


@pytest.fixture(scope="module")
def copies(tmp_path_factory, mapped):
    """The same 2,100 reads or so in each format, under names that do not give it away."""
    folder = tmp_path_factory.mktemp("copies")
    share = 2100 / int(pysam.view("-c", str(mapped.bam)))
    view = "view", "-h", "--subsample", share, "--subsample-seed", 1, "-T", mapped.reference
    formats = {"bam": "bam", "sam": "sam", "bgzip": "sam.gz"}
    formats["cram"] = "cram,seqs_per_slice=200,store_md=1,store_nm=1"
    for name, options in formats.items():
        tool("samtools", *view, "-O", options, "-o", folder / name, mapped.bam)
    (folder / "gzip").write_bytes(gzip.compress((folder / "sam").read_bytes(), 1))
    # Blocks that end inside records, as Picard writes them, and an end marker in the middle.
    content = gzip.decompress((folder / "bam").read_bytes())
    (folder / "straddling").write_bytes(
        bgzf.compress(content[:99_999]) + bgzf.EOF + bgzf.compress(content[99_999:]) + bgzf.EOF
    )
    return folder


@pytest.mark.parametrize("name", ["bam", "straddling", "cram", "sam", "gzip", "bgzip"])
@pytest.mark.parametrize("chunk_bytes", [20_000, 200_000, 1 << 30])
def test_any_chunk_size_gives_the_records_that_pysam_gives(copies, reference, name, chunk_bytes):
    reads = load(copies / name, reference, chunk_bytes)
    with pysam.AlignmentFile(str(copies / name), reference_filename=str(reference)) as file:
        header = AlignmentFile.open(copies / name, reference).header
        expected = sam.from_records(file.fetch(until_eof=True), header)
    assert (np.diff(reads.order) > 0).all()
    assert reads._replace(order=expected.order).to_arrow() == expected.to_arrow()


@pytest.mark.parametrize("name", ["bam", "straddling", "cram", "sam", "gzip", "bgzip"])
def test_chunks_have_about_the_size_asked_for(copies, reference, name):
    size = len(gzip.decompress((copies / "bam").read_bytes()))
    assert 3 <= len(AlignmentFile.open(copies / name, reference).split(size // 5)) <= 8


def test_columns_are_as_kernels_need_them(tmp_path):
    for records in (b"", record()):
        reads = load(write_bgzf(tmp_path / "a.bam", bam_content(records)))
        for column, empty in zip(reads, Reads.empty(), strict=True):
            pairs = (
                zip(column, empty, strict=True) if isinstance(empty, tuple) else [(column, empty)]
            )
            assert all(found.dtype == like.dtype and found.flags.carray for found, like in pairs)


def test_read_groups_are_numbered(tmp_path):
    lines = [LINE, LINE.replace("Z:y", "Z:x"), LINE.replace("Z:y", "Z:z"), LINE.replace("RG", "XY")]
    (tmp_path / "a.sam").write_text(HEADER + "".join(lines), newline="\r\n")
    assert load(tmp_path / "a.sam", chunk_bytes=1).read_group.tolist() == [1, 0, -1, -1]


def test_one_missing_quality_at_the_start_stands_for_all(tmp_path):
    path = write_bgzf(tmp_path / "a.bam", bam_content(record(qual=b"\xff\0\0\0\0")))
    assert load(path).qual.values.tolist() == [NO_QUALITY] * 5


def test_contigs_come_from_the_binary_list_where_the_text_lacks_them(tmp_path):
    path = write_bgzf(tmp_path / "a.bam", bam_content(record(), "@CO\thello\n\0\0"))
    assert AlignmentFile.open(path).header.lines == ("@CO\thello", "@SQ\tSN:a\tLN:1000")


def test_records_longer_than_many_blocks_are_read(tmp_path):
    records = (record(tags=b"XXZ" + b"x" * size + b"\0") for size in (1, 400_000, 9, 70_000, 5))
    path = write_bgzf(tmp_path / "a.bam", bam_content(b"".join(records)))
    assert load(path, chunk_bytes=1).size == 5


def test_records_inside_a_tag_never_pass_for_real_ones(tmp_path):
    decoys = record(b"decoy\0") * 3
    outer = record(tags=b"XXBC" + struct.pack("<i", len(decoys)) + decoys)
    content = bam_content(outer)
    path = write_bgzf(tmp_path / "a.bam", content[: -len(decoys)], decoys + record())
    assert load(path).size == 2
    with pytest.raises(InputError, match="does not end where the next record begins"):
        load(path, chunk_bytes=1)


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (record()[:-1], "after read good: it does not end"),
        (record(seq_size=99), "after read good: its fields do not fit"),
        (record(seq_size=-1), "after read good: its fields do not fit"),
        (record(name=b""), "after read good: its fields do not fit"),
        (record(name=b"r\xff\0"), "after read good: its name"),
        (record(name=b"r1"), "after read good: its name"),
        (record(contig=1), "read r1: .* not in the header"),
        (record(mate_contig=-2), "read r1: .* not in the header"),
        (record(contig=-1), "read r1: .* mapped but has none"),
        (record(pos=-2, flag=4), "read r1: .* negative"),
        (record(cigar=[5 << 4 | 9]), "read r1: .* unknown operation"),
        (record(cigar=[6 << 4]), "read r1: .* differ in length"),
        (record(qual=b"\1\2\xff\4\5"), "read r1: .* quality over 93"),
        (record(tags=b"XXZtext"), "read r1: .* tags"),
        (record(tags=b"XXi\0\0"), "read r1: .* tags"),
        (record(tags=b"XX?\0"), "read r1: .* tags"),
        (record(tags=b"XXBi\xff\xff\xff\xff"), "read r1: .* tags"),
        (record(tags=b"XXBZ\0\0\0\0"), "read r1: .* tags"),
    ],
)
def test_a_faulty_bam_record_is_named(tmp_path, faulty, message):
    path = write_bgzf(tmp_path / "a.bam", bam_content(record(b"good\0") + faulty))
    with pytest.raises(InputError, match=f"a.bam.*{message}"):
        load(path)


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda text: bgzf.compress(text) + bgzf.EOF]
)
@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (LINE.replace("\ta\t", "\tb\t"), "contig 'b' is not in the header"),
        (LINE.replace("IIIII", "II"), "a field is malformed"),
        (LINE[:20], "this is not a SAM record"),
    ],
)
def test_a_faulty_sam_line_is_named(tmp_path, pack, faulty, message):
    (tmp_path / "a.sam").write_bytes(pack((HEADER + LINE * 4000 + faulty).encode()))
    with pytest.raises(InputError, match=f"a.sam: line 4004: {message}"):
        load(tmp_path / "a.sam", chunk_bytes=50_000)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"@read\nACGT\n+\nIIII\n", "'@read' is not a header line"),
        (b"@SQ\tLN:5\n", "@SQ line 1 has no printable name"),
        (b"@SQ\tSN:a\n", "contig a needs a length"),
        (b"@SQ\tSN:a\tLN:2147483648\n", "contig a needs a length"),
        (b"@SQ\tSN:a\tLN:5\n" * 2, "contig a is in the header 2 times"),
        (b"@RG\tSM:x\n", "@RG line 1 has no ID"),
        (bgzf.compress(bam_content(b"", "@SQ\tSN:a\tLN:5\n")) + bgzf.EOF, "differ on contig a"),
        (bgzf.compress(bam_content(b"")[:-3]) + bgzf.EOF, "ends inside its header"),
        (gzip.compress(bam_content(b""), mtime=0), "not in BGZF blocks"),
        (b"CRAM\2\1", "CRAM 2.1 is not supported"),
    ],
)
def test_a_bad_header_is_refused(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match=message):
        AlignmentFile.open(tmp_path / "a")


@pytest.mark.parametrize("name", ["bam", "cram", "gzip", "bgzip"])
def test_a_cut_or_damaged_file_is_refused_quietly(tmp_path, capfd, copies, reference, name):
    whole = (copies / name).read_bytes()
    half = len(whole) // 2
    cuts = [whole[:size] for size in (5, 100, half, -28, -1)]
    for content in [*cuts, whole[:half] + whole[-38:], whole[:half] + b"1234" + whole[half + 4 :]]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=r"cut short|damaged|not supported"):
            load(tmp_path / name, reference, 100_000)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace(">", ">other"), "contig chr20w is not in .*other.fa"),
        (lambda text: text[:5000], "contig chr20w has 102,000 bases, but"),
        (lambda text: text.replace("ACGT", "AAAA", 1), "contig chr20w has other bases"),
    ],
)
def test_cram_refuses_another_reference(tmp_path, copies, reference, change, message):
    (tmp_path / "other.fa").write_text(change(reference.read_text()))
    tool("samtools", "faidx", tmp_path / "other.fa")
    with pytest.raises(InputError, match=message):
        AlignmentFile.open(copies / "cram", tmp_path / "other.fa")


def test_cram_never_looks_for_a_reference_by_itself(tmp_path, monkeypatch, copies, reference):
    """Both UR and REF_PATH, by which htslib could reach the network, lead to the right bases."""
    (contig,) = AlignmentFile.open(copies / "cram", reference).header.records("SQ")
    (tmp_path / contig["M5"]).write_bytes(sam.load_genome(reference).bases.tobytes())
    monkeypatch.setenv("REF_PATH", f"{tmp_path}/%s")
    with pytest.raises(InputError, match="needs contig chr20w; give the reference"):
        AlignmentFile.open(copies / "cram")


@pytest.mark.parametrize("trials", [300, pytest.param(20_000, marks=pytest.mark.full)])
def test_corrupt_records_are_refused_or_safe_to_use(tmp_path, trials):
    tags = b"RGZy\0NMC\1XXBs\2\0\0\0abcdXYf1234"
    whole = bam_content(record(tags=tags) * 4 + record(cigar=[2 << 4 | 4, 3 << 4]))
    rng, path = np.random.default_rng(trials), tmp_path / "a.bam"
    for _ in range(trials):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(0, len(content), 2)] = rng.choice([0, 1, 255, *rng.bytes(3)], 2)
        write_bgzf(path, *np.array_split(content, 3))
        try:
            reads = load(path, chunk_bytes=1)
        except InputError:
            continue
        with pysam.AlignmentFile(str(path), check_sq=False) as file:
            expected = [(one.query_name, one.reference_start) for one in file.fetch(until_eof=True)]
        assert [*zip(reads.name.to_strings().to_pylist(), reads.pos, strict=True)] == expected
