import gzip

import numpy as np
import pysam
import pytest

from gpfdask.errors import InputError
from gpfdask.formats import bgzf

NOISE = np.random.default_rng(0).bytes(200_000)


@pytest.fixture
def path(tmp_path):
    """A file that htslib wrote."""
    with pysam.BGZFile(str(tmp_path / "noise.gz"), "wb") as file:
        file.write(NOISE)
    return tmp_path / "noise.gz"


@pytest.mark.parametrize("level", [0, 1, 6])
@pytest.mark.parametrize("size", [0, 1, bgzf.BLOCK_SIZE, bgzf.BLOCK_SIZE + 1, len(NOISE)])
def test_htslib_reads_what_is_compressed(tmp_path, size, level):
    (tmp_path / "a.gz").write_bytes(bgzf.compress(NOISE[:size], level) + bgzf.EOF)
    with pysam.BGZFile(str(tmp_path / "a.gz")) as file:
        assert file.read() == NOISE[:size]


@pytest.mark.parametrize("count", [0, 50_000])
def test_an_array_is_compressed_as_its_bytes(count):
    numbers = np.arange(count)
    assert gzip.decompress(bgzf.compress(numbers)) == numbers.tobytes()


@pytest.mark.parametrize(("first", "last"), [(0, 0), (5, 9), (5, 150_000), (65_280, 200_000)])
def test_content_is_read_between_virtual_offsets(path, first, last):
    offsets = bgzf.virtual_offset(path, first), bgzf.virtual_offset(path, last)
    assert bgzf.read_between(path, *offsets) == NOISE[first:last]


def test_an_end_that_is_no_block_is_noticed(path):
    with pytest.raises(InputError, match="no compressed block starts at byte 1000"):
        bgzf.read_between(path, 0, 1000 << 16)


@pytest.mark.parametrize("at", [0, 16, 17, 18, 1000, -36, -30])
def test_a_damaged_block_is_refused(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 0x55
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"noise.gz: the compressed block at byte \d+ is damaged"):
        list(bgzf.blocks(path))
