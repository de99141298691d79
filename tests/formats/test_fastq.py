import bz2
import gzip
import io
import lzma
import math
import re
import zlib

import pysam
import pytest
from xopen import xopen

from gpfdask import InputError
from gpfdask.formats import bgzf, fastq, text
from tests.support import scanned


@pytest.fixture
def load(tmp_path):
    """Read a lane in the smallest chunks. Return its layout, and name, bases and qualities."""

    def load(*paths, encoding=None):
        surveys, files = zip(
            *(scanned(fastq.Survey(path), tmp_path) for path in paths), strict=True
        )
        layout = fastq.Layout(fastq.Lane.of(*paths, quality_encoding=encoding), surveys)
        for chunk in layout.suspect_chunks():
            chunk.read(files)
        return layout, [row for chunk in layout.chunks(1) for row in rows_of(chunk.read(files))]

    return load


@pytest.fixture
def write(tmp_path):
    def write(content, name="reads.fq"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


def rows_of(templates):
    columns = templates.name.to_strings(), templates.seq.to_strings(), templates.qual.to_lists()
    return zip(*(column.to_pylist() for column in columns), strict=True)


def phred(letter, encoding):
    if encoding == "solexa":
        return round(10 * math.log10(1 + 10 ** ((ord(letter) - 64) / 10)))
    return ord(letter) - (64 if encoding == "phred64" else 33)


def by_pysam(path, folder, encoding=None):
    opener = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}.get(path.suffix, open)
    with opener(path, "rt") as file:
        (plain := folder / "plain.fq").write_text(file.read())
    with pysam.FastxFile(str(plain)) as file:
        return [
            (
                re.sub("/[12]$", "", read.name),
                read.sequence.replace(".", "N"),
                [phred(letter, encoding) for letter in read.quality or ""],
            )
            for read in file
        ]


def records(count, first=0, name="r{}"):
    return "".join(
        f"@{name.format(number)}\n{'ACGTTGCA'[number % 5 :]}\n+\n{'#5?IIJ+,'[number % 5 :]}\n"
        for number in range(first, first + count)
    ).encode()


PLAIN = """crlf.fastq crlf_miseq.fastq.gz empty_reads.fastq interleaved.fq interleaved_casava.fq
    multiline.fq multimember.fastq.gz multistream.fastq.bz2 nextseq_poly_g.fastq
    novaseq6000_hg003.fq.gz novaseqx_binned.fastq.gz novaseqx_umi_names.fastq.gz small.fastq
    small.fastq.bz2 small.fastq.xz sra_names.fastq suffix_1.fq,suffix_2.fq"""
OLD = {
    "phred64.fastq": "phred64",
    "phred64_hash_names.fastq": "phred64",
    "phred64_pair_1.txt,phred64_pair_2.txt": "phred64",
    "solexa.txt": "solexa",
}
REFUSED = {
    "sra_colorspace.fastq": "record 1 .*colour space is not supported",
    "unequal_1.fq,unequal_2.fq": r"unequal_2.fq ends after 2 reads, but \S*unequal_1.fq has 3",
} | {names: f"give --quality-encoding {encoding}" for names, encoding in OLD.items()}


def paths_of(folder, names):
    return [folder / name for name in names.split(",")]


def test_every_odd_file_is_tried(odd_fastq):
    tried = {path for names in (*PLAIN.split(), *REFUSED) for path in paths_of(odd_fastq, names)}
    assert tried == set(odd_fastq.iterdir())


@pytest.mark.parametrize("names", [*PLAIN.split(), *OLD])
def test_odd_files_are_read_as_pysam_reads_them(names, odd_fastq, load, tmp_path):
    layout, rows = load(*paths_of(odd_fastq, names), encoding=OLD.get(names))
    files = [by_pysam(path, tmp_path, OLD.get(names)) for path in paths_of(odd_fastq, names)]
    assert rows == [row for mates in zip(*files, strict=True) for row in mates]
    assert layout.dialect.is_paired == bool(re.search(",|interleaved|multiline", names))


@pytest.mark.parametrize("names", REFUSED)
def test_odd_files_are_refused_with_the_cause(names, odd_fastq, load):
    with pytest.raises(InputError, match=REFUSED[names]):
        load(*paths_of(odd_fastq, names))


def zstd(content):
    with xopen(buffer := io.BytesIO(), "wb", format="zst", threads=0) as file:
        file.write(content)
    return buffer.getvalue()


def two_members(content):
    return gzip.compress(content[:1001]) + gzip.compress(b"") + gzip.compress(content[1001:])


def two_bgzf_files(content):
    return b"".join(bgzf.compress(part) + bgzf.EOF for part in (content[:1001], content[1001:]))


COMPRESSORS = [gzip.compress, two_members, two_bgzf_files, bz2.compress, lzma.compress, zstd]


@pytest.mark.parametrize(
    "store",
    [*COMPRESSORS, lambda text: gzip.compress(text) + bytes(512), b"\xef\xbb\xbf".__add__],
)
def test_records_may_straddle_blocks_and_members(store, load, write, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1013)
    monkeypatch.setattr(text, "PIECE", 7)
    expected = by_pysam(write(records(1700)), tmp_path)
    layout, rows = load(write(store(records(1700))))
    assert rows == expected
    assert (len(layout.chunks(1)), layout.notes) == (4, [])


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_cut_file_never_passes_for_a_whole_one(compress, load, write, capfd):
    whole = compress(records(150))
    for size in range(1, len(whole)):
        try:
            layout, _ = load(write(whole[:size]))
        except InputError as error:
            assert "reads.fq" in str(error)
        else:  # only where a member and a record end together
            assert "lacks BGZF's end-of-file mark" in layout.notes[0]
    assert capfd.readouterr() == ("", "")


def readable_part(compressed):
    content = b""
    while compressed:
        content += (member := zlib.decompressobj(31)).decompress(compressed)
        compressed = member.unused_data
    return content


@pytest.mark.parametrize("size", [5_000, 123_456, 600_000])
def test_the_message_gives_the_last_good_record(size, sample, load, write):
    cut = bgzf.compress(gzip.decompress(sample.first.read_bytes()))[:size]
    assert len(cut) == size
    whole_records = readable_part(cut).count(b"\n") // 4
    with pytest.raises(InputError, match=f"cut short .* after record {whole_records:,} "):
        load(write(cut))


def test_the_content_counts_and_not_the_name(load, write):
    assert load(write(records(3), "a.gz"))[1] == load(write(zstd(records(3)), "b.gz"))[1]


def test_a_wrong_checksum_is_refused(load, write):
    damaged = bytearray(gzip.compress(records(10)))
    damaged[-6] ^= 1
    with pytest.raises(InputError, match=r"damaged.*checksum"):
        load(write(damaged))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file holds no reads"),
        (b">a\nACGT\n", "record 1 .*: this is FASTA"),
        (records(2) + b"@c\nACGT\n+\nII", r"record 3 \('@c'\): the file ends inside this record"),
        (b"@a\nAC\n+\nIII\n", "not as many qualities as bases"),
        (b"@\nAC\n+\nII\n", "a read's name must be"),
        (b"@a\nA\xc3\xa9\n+\nIII\n", "not a base"),
        (b"@a\n" + b"A" * 1001 + b"\n+\n" + b"I" * 1001, "gpfdask is for short reads"),
    ],
    ids=range(7),
)
def test_malformed_records_are_named(content, message, load, write):
    with pytest.raises(InputError, match=message):
        load(write(content))


def test_mates_are_compared_in_every_pair(load, write):
    swapped = records(1200) + records(1, 1201) + records(1, 1200) + records(98, 1202)
    with pytest.raises(InputError, match=r"record 1,201: .* out of step: 'r1200' meets 'r1201'"):
        load(write(records(1300), "1.fq"), write(swapped, "2.fq"))


def test_mates_may_be_numbered_as_sra_does(load, write):
    _, rows = load(*(write(records(2, name=f"S.{{}}.{n}"), f"{n}.fq") for n in (1, 2)))
    assert [name for name, *_ in rows] == ["S.0", "S.0", "S.1", "S.1"]


def test_interleaved_mates_may_be_numbered_so_too(load, write):
    mates = b"".join(records(1, spot, f"S.{{}}.{n}") for spot in (1, 2) for n in (1, 2))
    layout, rows = load(write(mates))
    assert layout.dialect.is_paired
    assert [name for name, *_ in rows] == ["S.1", "S.1", "S.2", "S.2"]
    assert not load(write(records(4, 1, "S.{}")))[0].dialect.is_paired


def test_an_interleaved_file_is_no_mate_of_another(load, write):
    with pytest.raises(InputError, match="record 4: the read is named as the one before it"):
        load(*(write(records(3) + records(2, 2), name) for name in ("1.fq", "2.fq")))


def test_no_chunk_starts_between_mates_that_lie_among_single_reads(write, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 1)  # so that each mate is in a block of its own
    monkeypatch.setattr(text, "PIECE", 30)
    path = write(records(1) + b"".join(records(1, number) * 2 for number in range(1, 251)))
    survey, file = scanned(fastq.Survey(path), tmp_path)
    chunks = fastq.Layout(fastq.Lane.of(path), [survey]).chunks(1)
    kinds = [(one.is_paired, one.name.size) for chunk in chunks for one in chunk.batches([file])]
    assert kinds == [(True, 498), (False, 1), (True, 2)]


def test_mates_that_are_not_in_turn_are_noted(load, write):
    layout, _ = load(write(records(3, name="r{}/1") + records(3, name="r{}/2")))
    assert "holds mates, but 6 of its 6 reads have none beside them" in layout.notes[0]


@pytest.mark.parametrize("failed", [b"", b"@b\nACGT\n+\n$$$$\n"])
def test_placeholder_qualities_are_noted(load, write, failed):
    layout, _ = load(write(b"@a\nACGT\n+\n????\n" + failed))
    assert "placeholders" in layout.notes[0]
