import gzip
import itertools

import numpy as np
import pytest

from gpfdask.errors import InputError
from gpfdask.formats.access_points import WINDOW, AccessPoints
from gpfdask.formats.text import TextFile


@pytest.fixture
def scanned(tmp_path):
    text = np.random.default_rng(0).integers(65, 91, 30_000_000, np.uint8).tobytes()
    members = text[:17_000_000], text[17_000_000:]
    (path := tmp_path / "a.gz").write_bytes(b"".join(gzip.compress(one, 1) for one in members))
    return text, TextFile(path, AccessPoints.of(path, tmp_path, 1))


def test_a_reader_takes_only_the_points_that_it_needs(scanned):
    text, file = scanned
    offsets = file.access_points.points["offset"].tolist()
    assert len(offsets) > 4
    assert len(file.access_points.index_for(offsets[2], offsets[2] + 1)) < 3 * WINDOW
    edges = {min(max(offset + step, 0), len(text)) for offset in offsets for step in (-1, 0, 1)}
    for start, end in [*itertools.pairwise(sorted(edges)), (0, len(text))]:
        assert file.read(start, end).tobytes() == text[start:end]


def test_damaged_points_give_no_wrong_text(scanned):
    text, file = scanned
    assert file.is_whole()
    content = bytearray(file.access_points.path.read_bytes())
    content[-1] ^= 1
    file.access_points.path.write_bytes(content)
    assert not file.is_whole()
    with pytest.raises(InputError, match="changed or lost"):
        file.read(0, len(text))
