"""Junctions, against the sequences that they spell."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import Genome
from gpfdask.structural import assembly, records
from gpfdask.structural.breakends import Junction, flank, flanks, right_of
from gpfdask.structural.events import Event
from gpfdask.structural.genotypes import Genotypes
from gpfdask.structural.libraries import SIZE_STEP, SIZES, FragmentSizes
from gpfdask.structural.plain_deletions import without_small_variants
from tests.caller.assays import changed
from tests.caller.people import genome
from tests.structural.rearranged import turned

LENGTH = 60
CONTIGS = st.lists(st.text("AT", min_size=LENGTH, max_size=LENGTH), min_size=2, max_size=2)
ENDS = st.tuples(st.integers(0, 1), st.integers(1, LENGTH - 1), st.sampled_from([1, -1]))


def numbered(contig, pos, side):
    return side * right_of(contig, pos)


def kept(contigs, contig, pos, side):
    """From the cut to the end of the contig."""
    bases = contigs[contig].encode()
    return bases[pos:] if side > 0 else turned(bases[:pos])


def spelled(reference, junction):
    one, other = (flank(reference, end, LENGTH).rstrip(b"N") for end in junction[:2])
    return turned(one) + junction.inserted + other


@given(CONTIGS, ENDS, st.integers(1, 2 * LENGTH))
def test_a_flank_is_the_kept_bases_and_then_ns(contigs, end, length):
    reference, expected = Genome.of(*contigs), kept(contigs, *end)[:length].ljust(length, b"N")
    assert flank(reference, numbered(*end), length) == expected
    assert flanks(reference, np.array([numbered(*end)]), length).tobytes() == expected


@given(CONTIGS, ENDS, ENDS)
def test_all_spellings_of_a_junction_become_one(contigs, one, other):
    reference, junction = Genome.of(*contigs), Junction(numbered(*one), numbered(*other))
    if one[0] == other[0]:  # in so plain a sequence, its ends could pass each other
        junction = junction._replace(second=numbered(1 - one[0], *other[1:]))
    found = junction.normalized(reference)
    shifted = (Junction(junction.first + n, junction.second - n) for n in range(-LENGTH, LENGTH))
    inside = [x for x in shifted if all(0 <= abs(end) % 2**32 <= LENGTH for end in x[:2])]
    alike = [x for x in inside if spelled(reference, x) == spelled(reference, junction)]
    assert found[:2] in [ends for x in alike for ends in (x[:2], x.turned()[:2])]
    assert found.homology == len(alike) - 1
    assert {x.normalized(reference) for x in [*alike, junction.turned()]} == {found}


@given(CONTIGS, ENDS, ENDS, st.sampled_from([b"", b"CCG"]))
def test_both_records_of_a_breakend_pair_spell_the_junction(contigs, one, other, added):
    reference, junction = Genome.of(*contigs), Junction(numbered(*one), numbered(*other), added)
    header = records.header(Contigs(("0", "1"), reference.lengths), [])
    nobody = Genotypes(*np.zeros((4, 0), int))
    event = Event("BND", one[0], one[1], one[1], nobody, 50, junctions=(junction,))
    rows = records.table_of([event], "", [], header, reference).to_pylist()
    assert [row["INFO/MATEID"] for row in rows] == [row["id"] for row in reversed(rows)]
    for row in rows:  # as section 5.4 of VCF 4.2 has it
        parts = re.fullmatch(r"(\w*)([][])(\d):(\d+)[][](\w*)", row["alt"][0]).groups()
        before, bracket, contig, pos, after = parts
        own, far = contigs[row["contig"]], contigs[int(contig)]
        piece = (far[int(pos) - 1 :] if bracket == "[" else far[: int(pos)]).encode()
        piece = piece if (bracket == "[") == bool(before) else turned(piece)
        if before:
            whole = (own[: row["pos"]] + before).encode() + piece
        else:
            whole = piece + (after + own[row["pos"] + 1 :]).encode()
        assert spelled(reference, junction) in (whole, turned(whole))


@given(st.integers(0, 200))
def test_an_insertion_is_closed_if_its_two_ends_overlap_by_twenty_bases(length):
    bases, added = genome(a=400, b=200).values()
    whole, reference = bases[:200] + added[:length] + bases[200:], Genome.of(bases.decode())
    opening, closing = whole[200:300], whole[100 + length : 200 + length]
    found = Junction(-right_of(0, 200), right_of(0, 200), opening=opening, closing=closing)
    found = assembly.closed(found, reference)
    assert (found.is_open, found.inserted) == (
        (False, added[:length]) if length <= 180 else (True, b"")
    )


def test_a_long_tail_of_fragments_is_usual():
    rng = np.random.default_rng(0)
    for sizes in rng.normal(400, 50, 50_000), rng.lognormal(5.5, 0.4, 50_000):
        found = FragmentSizes.of(
            np.bincount(sizes.astype(int) // SIZE_STEP, minlength=SIZES)[:SIZES]
        )
        assert abs(found.median - np.median(sizes)) <= SIZE_STEP
        assert np.mean(sizes > found.longest) < 0.0012 and found.longest < 900


@pytest.mark.parametrize("length", [50, 300, 301])
def test_a_short_deletion_is_told_from_the_small_variants_beside_it(length):
    bases = genome(3, c=1000)["c"]
    reference, start, end = Genome.of(bases.decode()), 400, 400 + length
    plain = Junction(-right_of(0, start), right_of(0, end)).normalized(reference)
    own = changed(bases, start - 12, end + 11)
    for before, after, inserted, is_plain in [
        (12, 0, own[start - 12 : start], True),
        (0, 12, own[end : end + 12], True),
        (12, 12, own[start - 12 : start] + own[end : end + 12], True),
        (0, 31, bases[end : end + 30], length < 300),  # a base is lost too
        (0, 0, bases[:12], False),
    ]:
        found = Junction(-right_of(0, start - before), right_of(0, end + after), inserted)
        made = without_small_variants(found, reference)
        if is_plain and length <= 300:
            assert not made.inserted and abs(made.growth - plain.growth) <= (after == 31)
            assert made.first == plain.first
        else:
            assert made == found
