"""Which reads span a haplotype's indels and repeats, where the copies of a repeat differ."""

import numpy as np
import pytest

from gpfdask.caller.spanning import Spelled, spanning_reads
from gpfdask.haplotypes.pile import pile_up
from gpfdask.haplotypes.tandem_repeats import FLANK
from gpfdask.reads.genome import Genome
from tests import sam
from tests.caller.people import genome

LEFT, UNIT, RIGHT = genome(3, left=200, unit=40, right=200).values()


def other(bases, at):
    return bases[:at] + (b"A" if bases[at : at + 1] != b"A" else b"C") + bases[at + 1 :]


BASES = LEFT + UNIT + other(UNIT, 20) + UNIT + RIGHT  # the repeat is from 200 to 320
IN_REPEAT, INSERTED = (260, 261, 0), (60, 100, 40)
ROOM = FLANK + 5  # the flanks may go on like the repeat by chance


def count(event, *reads, quality="F"):
    lines = (f"r 0 c 1 60 {len(r)}M * 0 0 {r.decode()} {quality * len(r)}" for r in reads)
    _, parsed = sam.parse("\n".join([f"@SQ SN:c LN:{len(BASES)}", *lines]))
    pile = pile_up(parsed, np.zeros(len(reads), int), np.zeros(1), Genome.of(BASES.decode()))
    spelled = Spelled(np.frombuffer(bytearray(BASES), np.uint8), np.array([event]))
    return spanning_reads(spelled, pile, np.arange(len(reads)), 10)[0]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [(200 - ROOM, 320 + ROOM, 1), (200 - FLANK + 1, 400, 0), (100, 320 + FLANK - 1, 0)],
)
def test_a_read_must_reach_beyond_both_ends_of_a_repeat(start, end, expected):
    assert count(IN_REPEAT, BASES[start:end]) == expected


def test_a_read_with_the_change_in_another_copy_does_not_count():
    assert count(IN_REPEAT, LEFT[-ROOM:] + other(UNIT, 20) + UNIT + UNIT + RIGHT[:ROOM]) == 0


@pytest.mark.parametrize(("quality", "expected"), [("4", 1), ("5", 0)])
def test_only_poor_bases_may_differ(quality, expected):
    assert count(IN_REPEAT, other(BASES, 210)[150:350], quality=quality) == expected


def test_an_insertion_of_new_bases_needs_reads_across_each_end():
    assert count(INSERTED, BASES[30:80], BASES[30:80]) == 0
    assert count(INSERTED, BASES[30:80], BASES[30:80], BASES[80:130]) == 1
