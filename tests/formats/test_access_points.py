import errno
import gzip
import itertools
import zlib

import deflate
import numpy as np
import pytest
from isal import igzip

from gpfdask.errors import InputError
from gpfdask.formats import access_points, bgzf, fastq, segments, text, vcf_text
from gpfdask.formats.segments import Segment
from tests.support import scanned

pytestmark = pytest.mark.usefixtures("close_points")


@pytest.fixture
def close_points(monkeypatch):
    monkeypatch.setattr(access_points, "LEAST_SPACING", 1 << 16)


def small_blocks(content, level=6):
    packer = zlib.compressobj(level, wbits=31, memLevel=4)
    return packer.compress(content) + packer.flush()


def flushed(content):
    """As pigz writes it."""
    packer, starts = zlib.compressobj(wbits=31), range(0, len(content), 1 << 17)
    parts = [
        packer.compress(content[at:][: 1 << 17]) + packer.flush(zlib.Z_SYNC_FLUSH) for at in starts
    ]
    return b"".join(parts) + packer.flush()


def in_members(content, size, padding=b""):
    starts = range(0, len(content), size)
    return padding.join(small_blocks(content[at : at + size]) for at in starts)


CUTTABLE = {
    "plain": bytes,
    "zlib": small_blocks,
    "pigz": flushed,
    "members": lambda content: in_members(content, 1_234_567),
    "padded members": lambda content: in_members(content, 777_777, bytes(50)) + bytes(9),
    "bgzf": lambda content: bgzf.compress(content) + bgzf.EOF,
}
OTHERS = {
    "gzip": lambda content: gzip.compress(content, 1),
    "stored": lambda content: gzip.compress(content, 0),
    "isa-l 0": lambda content: igzip.compress(content, 0),
    "isa-l 2": lambda content: igzip.compress(content, 2),
    "libdeflate": lambda content: bytes(deflate.gzip_compress(content, 1)),
}


def reads(count=20_000, seed=0, line_end=b"\n"):
    """Pairs among single reads, with names whose start is copied from window to window."""
    rng = np.random.default_rng(seed)
    bases = rng.choice(np.frombuffer(b"ACGT", np.uint8), (count, 100))
    qualities = rng.integers(35, 75, (count, 100), np.uint8)
    numbers, lengths = np.cumsum(rng.random(count) < 0.6), rng.integers(0, 101, count)
    lines = [
        (b"@machine:7:flowcell:%d" % number, seq[:length].tobytes(), b"+", qual[:length].tobytes())
        for number, length, seq, qual in zip(numbers, lengths, bases, qualities, strict=True)
    ]
    return line_end.join(itertools.chain(*lines)) + line_end


@pytest.fixture(scope="module")
def content():
    return reads()


def in_segments(survey, count, scratch):
    parts = [Segment(survey.path, number, count) for number in range(count)]
    windows = segments.windows(list(map(segments.trace, parts)))
    indexed = [segments.index(*pair, scratch) for pair in zip(parts, windows, strict=True)]
    file, cuts = segments.join(survey.path, indexed, survey.lines_per_record)
    assert len(cuts) > count // 2
    first, *others = (segments.survey(survey, file, *pair) for pair in itertools.pairwise(cuts))
    return sum(others, first), file


def findings(survey):
    found = {name: value for name, value in vars(survey).items() if not name.startswith("_")}
    return found | {"sample": [column.to_binary().to_pylist() for column in survey.sample]}


def check_entered(file, content):
    offsets = [point.offset for point in file.access_points]
    edges = {min(max(offset + step, 0), len(content)) for offset in offsets for step in (-1, 0, 1)}
    for start, end in [*itertools.pairwise(sorted(edges)), (0, len(content))]:
        assert file.read(start, end).tobytes() == content[start:end]


@pytest.mark.parametrize("kind", CUTTABLE | OTHERS)
def test_any_gzip_is_entered_anywhere(kind, content, tmp_path):
    (path := tmp_path / "a").write_bytes((CUTTABLE | OTHERS)[kind](content))
    _, file = scanned(fastq.Survey(path), tmp_path)
    assert len(file.access_points) > 4 or kind in ("plain", *OTHERS)
    check_entered(file, content)


def test_gzip_without_blocks_to_enter_is_copied(content, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "LONGEST_GAP", 1 << 20)
    monkeypatch.setattr(text, "BLOCK", 1 << 18)
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(content, 0))
    _, file = scanned(fastq.Survey(path), tmp_path)
    assert file.path != path and len(file.access_points) > 4
    check_entered(file, content)


def test_damaged_windows_give_no_wrong_text(content, tmp_path):
    (path := tmp_path / "a.gz").write_bytes(small_blocks(content))
    _, file = scanned(fastq.Survey(path), tmp_path)
    assert file.is_whole()
    last = file.access_points[-1]
    windows = bytearray(last.store.read_bytes())
    windows[-100] ^= 1
    last.store.write_bytes(windows)
    assert not file.is_whole()
    with pytest.raises(InputError, match="changed or lost"):
        file.read(last.offset, len(content))


def test_a_full_scratch_is_not_blamed_on_the_file(content, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(access_points, "write_whole", refuse)
    (path := tmp_path / "a.gz").write_bytes(small_blocks(content))
    with pytest.raises(OSError, match="No space left"):
        scanned(fastq.Survey(path), tmp_path)
    with pytest.raises(OSError, match="No space left"):
        in_segments(fastq.Survey(path), 2, tmp_path)


@pytest.mark.parametrize("count", [2, 7, 12])
@pytest.mark.parametrize("kind", CUTTABLE)
def test_segments_find_what_one_scan_does(kind, count, tmp_path):
    content = reads(seed=count, line_end=b"\r\n" if count == 7 else b"\n")
    (path := tmp_path / "a").write_bytes(CUTTABLE[kind](content))
    survey, file = in_segments(fastq.Survey(path), count, tmp_path)
    assert findings(survey) == findings(scanned(fastq.Survey(path), tmp_path)[0])
    check_entered(file, content)


def test_segments_of_a_vcf_number_its_lines(tmp_path):
    names = np.random.default_rng(0).integers(10**12, size=60_000)
    lines = [b"#CHROM\tPOS", *(b"c\t%d\trs%d" % pair for pair in enumerate(names, 2))]
    (path := tmp_path / "a.vcf.gz").write_bytes(small_blocks(b"\n".join(lines)))
    survey, file = in_segments(vcf_text.VcfSurvey(path), 9, tmp_path)
    chunks = [chunk.read(file) for chunk in survey.chunks]
    assert survey.header == ["#CHROM\tPOS"]
    assert np.concatenate([chunk.numbers for chunk in chunks]).tolist() == list(range(2, 60_002))
    assert all(np.array_equal(chunk.columns(2)[1], chunk.numbers) for chunk in chunks)


def flip(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at:][1:]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: small_blocks(content)[:-3],
        lambda content: small_blocks(content)[:-300_000],
        lambda content: flip(small_blocks(content), -6),
        lambda content: flip(small_blocks(content), 500_000),
        lambda content: small_blocks(b"\n" + content),
        lambda content: small_blocks(b"\n" * 4 + content),
    ],
    ids=["cut in trailer", "cut", "checksum", "a bit", "a blank line", "four blank lines"],
)
def test_segments_give_up_on_anything_unusual(spoil, content, tmp_path):
    (path := tmp_path / "a.gz").write_bytes(spoil(content))
    with pytest.raises(InputError):
        in_segments(fastq.Survey(path), 5, tmp_path)
