"""What a read must span, where the copies of a repeat differ."""

import pytest

from gpfdask.caller.spanning import Contig, length_to_span
from gpfdask.haplotypes.events import Event
from tests.caller.people import genome

PARTS = genome(3, left=400, unit=40, right=400, novel=100)
LEFT, UNIT, RIGHT, NOVEL = PARTS.values()


def other(bases, at):
    return bases[:at] + (b"A" if bases[at : at + 1] != b"A" else b"C") + bases[at + 1 :]


BASES = LEFT + UNIT + other(UNIT, 20) + UNIT + RIGHT  # the repeat is from 400 to 520


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (Event(100, 101, other(LEFT, 100)[100:101]), 0),
        (Event(100, 100, NOVEL), 0),
        (Event(100, 200, b""), 0),
        (Event(100, 100, LEFT[100:200]), 100),
        (Event(100, 100, other(LEFT[100:200], 20)), 100),
        (Event(400, 440, b""), 80),
        (Event(400, 400, UNIT), 160),
        (Event(460, 461, UNIT[20:21]), 160),  # as a gained copy would make it look
        (Event(450, 451, other(UNIT, 10)[10:11]), 0),
    ],
)
def test_the_length_is_that_of_the_repeat_in_the_allele(event, expected):
    found = length_to_span(event, Contig(memoryview(BASES), 0, len(BASES)))
    assert found == pytest.approx(expected, abs=3)  # the flanks may go on alike by chance
