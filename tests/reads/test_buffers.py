import numpy as np
import pytest

from gpfdask.jit import kernel
from gpfdask.reads.buffers import borrowed, move
from gpfdask.reads.ragged import Ragged
from gpfdask.reads.tags import has_tag, text_values


@kernel
def move_borrowed(target, source):
    target, source = borrowed((target, source))
    move(target[1:], source)


@pytest.mark.parametrize(("room", "expected"), [(1, [0]), (3, [0, 7, 8]), (5, [0, 7, 8, 9, 0])])
def test_a_move_stops_at_the_end_of_either_array(room, expected):
    memory = np.zeros(8, np.int32)
    move_borrowed(memory[:room], np.array([7, 8, 9], np.int32))
    assert memory.tolist() == expected + [0] * (8 - room)


def test_the_letters_of_a_tag_in_a_value_are_not_the_tag():
    rows = [b"RGZMISEQ\0", b"", b"XACMIHCI"]
    assert not has_tag(Ragged.of(rows), "MI").any()
    for extra, expected in ([], [""] * 3), ([b"MIZ7\0"], ["", "", "", "7"]):
        assert text_values(Ragged.of(rows + extra), "MI").to_strings().to_pylist() == expected
