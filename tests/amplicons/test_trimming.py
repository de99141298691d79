"""Which bases each read loses."""

import random
import re

import numpy as np
import pandas as pd
import pytest

from gpfdask.cleaner.primers import sites
from gpfdask.cleaner.primers.clipping import clipped
from gpfdask.cleaner.primers.library import Library
from gpfdask.cleaner.primers.trimming import Amplified, without_primers
from gpfdask.formats.primers.pairing import amplicons_of, paired
from gpfdask.formats.primers.reading import Scheme
from gpfdask.reads import cigar, flags
from gpfdask.reads.genome import Genome
from gpfdask.reads.unclipped import five_primes
from tests import sam
from tests.caller.assays import changed
from tests.caller.people import genome

BASES = genome(c=20_000)["c"]
GENOME = Genome.of(BASES.decode())
PRIMERS = [
    (100, 124, "1_LEFT"),
    (380, 400, "1_RIGHT"),
    (300, 322, "2_LEFT"),
    (290, 315, "2_LEFT_alt"),
    (600, 625, "2_RIGHT"),
]


def scheme_of(rows):
    table = pd.DataFrame(rows, columns=["start", "end", "name"])
    primers = paired(table.assign(contig="c", side=".", pool=""))
    return sites.listed(Scheme(primers, amplicons_of(primers)), ["c"])


SCHEME = scheme_of(PRIMERS)


def line(start, text, flag=0, mate=None, bases=BASES, tags=""):
    """A read that fits `bases`. `mate` is the molecule's other end."""
    seq, at = b"", start
    for length, kind in ((int(n), kind) for n, kind in re.findall(r"(\d+)(\D)", text)):
        seq += bases[at : at + length] if kind == "M" else b"A" * length * (kind in "IS")
        at += length * (kind in "MD")
    pair = "* 0 0"
    if mate is not None:
        flag |= flags.PAIRED | (0 if flag & flags.REVERSE else flags.MATE_REVERSE)
        pair = (
            f"= {mate + 1} {mate - at}" if flag & flags.REVERSE else f"= {mate - 49} {mate - start}"
        )
    return f"r {flag} c {start + 1} 60 {text} {pair} {seq.decode()} {'F' * len(seq)} {tags}"


def parsed(lines):
    return sam.parse("\n".join([f"@SQ SN:c LN:{len(BASES)}", *lines]))[1]


def trimmed(*samples, scheme=SCHEME, loses_duplicates=False):
    libraries = [Amplified(scheme, 150, loses_duplicates)] * len(samples)
    return without_primers(list(map(parsed, samples)), libraries, GENOME)


def spans(reads):
    ends = reads.pos + cigar.reference_lengths(reads.cigar)
    return list(zip(reads.pos.tolist(), ends.tolist(), strict=True))


@pytest.mark.parametrize(
    ("read", "left"),
    [
        (line(100, "150M", mate=400), (124, 250)),
        (line(95, "150M", mate=400), (124, 245)),
        (line(94, "150M", mate=400), (94, 244)),
        (line(250, "150M", 16, mate=100), (250, 380)),  # across the neighbour's primers
        (line(310, "90M", 16, mate=100), (310, 380)),  # it stops in one of them
        (line(100, "300M20S", mate=400), (124, 380)),  # through the other primer, into adapter
        (line(110, "290M", 16, mate=100), (124, 380)),
        (line(300, "90M", mate=625), (322, 390)),
        (line(290, "150M", mate=625), (315, 440)),
        (line(300, "90M"), (322, 390)),  # a single read that stops in a neighbour's primer
        (line(100, "290M"), (124, 380)),  # and one that stops in its own
        (line(310, "90M", 16), (310, 380)),
        (line(310, "315M", 16), (322, 600)),
        (line(115, "100M", mate=260), (124, 215)),  # tagmented
        (line(200, "150M", mate=390), (200, 350)),
        (line(250, "140M"), (250, 380)),
        (line(124, "24S126M", mate=380), (124, 250)),  # trimmed before
        (line(124, "24H126M", mate=380), (124, 250)),
        (line(100, "19S131M", mate=400), (124, 231)),  # a primer with a tail
        (line(310, "60S90M", mate=400), (310, 380)),  # the far side of a long deletion
    ],
)
def test_a_read_loses_only_its_own_primers(read, left):
    assert spans(*trimmed([read])) == [left]


def test_a_read_of_primer_alone_is_no_evidence():
    (reads,) = trimmed([line(100, "22M40S"), line(100, "25M")])
    assert (reads.flag & flags.QC_FAIL != 0).tolist() == [True, False]


def test_an_indel_beside_a_primer_keeps_an_anchor_in_all_its_reads():
    gap = next(at for at in range(124, 130) if BASES[at - 1] != BASES[at + 2])
    own = [line(100, f"{gap - 100}M3D100M", mate=400), line(100, "150M", mate=400)] * 5
    assert {start for start, _ in spans(*trimmed(own))} == {gap - 10}
    assert set(trimmed(own[:1] + own[1::2])[0].pos[1:]) == {124}  # one read may be wrong

    neighbours = [line(50, "150M", bases=changed(BASES, 121))] * 2
    assert {start for start, _ in spans(*trimmed(own + neighbours))} == {50, 122}


def test_a_snp_in_a_repeat_beside_a_primer_keeps_an_anchor():
    bases = BASES[:120] + b"CA" * 15 + BASES[150:]
    libraries, reference = [Amplified(SCHEME, 150, False)], Genome.of(bases.decode())
    for own, is_kept in ((bases, False), (changed(bases, 140), True)):
        (reads,) = without_primers(
            [parsed([line(100, "150M", bases=own)] * 5)], libraries, reference
        )
        assert (reads.pos <= 110).all() if is_kept else (reads.pos == 124).all()


def test_a_gap_within_a_primer_is_the_primers_own():
    assert set(spans(*trimmed([line(100, "10M1D100M")] * 5))) == {(124, 211)}


def test_duplicates_at_primers_count_unless_they_have_a_umi():
    ends = [(100, 400, ""), (124, 380, ""), (100, 350, ""), (100, 400, "MI:Z:7")]
    lines = [line(start, "99M", flags.DUPLICATE, end, tags=tags) for start, end, tags in ends]
    (reads,) = trimmed(lines, loses_duplicates=True)
    assert (reads.flag & flags.DUPLICATE != 0).tolist() == [False, False, True, True]


def test_a_guessed_primer_ends_at_the_first_variant_of_its_reads_or_of_another_sample():
    plain, variant = line(1000, "150M"), line(1000, "150M", bases=changed(BASES, 1012))
    assert set(spans(*trimmed([plain] * 10, scheme=None))) == {(1030, 1150)}
    for carriers, others_start in ((2, 1030), (4, 1030), (5, 1012)):
        carrier, other = trimmed([plain] * 5 + [variant] * carriers, [plain] * 9, scheme=None)
        assert (set(carrier.pos), set(other.pos)) == ({1012}, {others_start})
    assert set(trimmed([plain] * 19 + [variant] * 2, scheme=None)[0].pos) == {1030}  # under a tenth


def test_reads_that_another_tool_has_clipped_lose_no_more():
    for text in ("24H126M", "24S126M"):
        assert set(trimmed([line(1000, text)] * 10, scheme=None)[0].pos) == {1000}


def needs_guessing(starts, scheme=None):
    reads = parsed([line(start, "50M") for start in sorted(starts)])
    return Library.of(reads, np.ones(reads.size, bool), GENOME, scheme).needs_guessing


def test_primers_are_guessed_in_stacks_that_nothing_else_explains():
    rng, stacks = random.Random(0), range(100, 19_000, 600)
    assert needs_guessing([*stacks] * 6)
    assert not needs_guessing([rng.randrange(5000) for _ in range(500)] + [9000] * 20)
    assert not needs_guessing([BASES.index(b"TGCA", start) for start in stacks] * 6)
    for shift, is_guessed in ((0, False), (-20, False), (40, True)):  # as read, trimmed, another
        lefts = sites.Primers.of(np.array(stacks) + shift, np.array(stacks) + shift + 20)
        assert needs_guessing([*stacks] * 6, lefts) == is_guessed


def aligned_pairs(reads, row):
    """The position and the letter of each aligned base, by a plain walk."""
    text = cigar.to_text(reads.cigar).to_strings()[row].as_py()
    letters, at, pairs = list(reads.seq.to_strings()[row].as_py()), int(reads.pos[row]), []
    for kind in "".join(kind * int(n) for n, kind in re.findall(r"(\d+)(\D)", text)):
        letter = letters.pop(0) if kind in "MIS" else None
        pairs += [(at, letter)] * (kind == "M")
        at += kind in "MD"
    assert not letters
    return pairs


def test_clipping_keeps_just_the_aligned_bases_between_the_cuts():
    rng = random.Random(1)

    def random_cigar():
        gaps = [f"{rng.randint(1, 5)}{rng.choice('ID')}{rng.randint(1, 9)}M" for _ in range(3)]
        return "".join([rng.choice(["", "3S", "2H3S"]), "5M", *gaps, rng.choice(["", "4S", "9H"])])

    reads = parsed([line(100, random_cigar()) for _ in range(200)])
    start, end = (
        np.array([rng.randint(a, b) for _ in range(200)]) for a, b in ((95, 120), (105, 145))
    )
    made = clipped(reads, start, end)
    for is_reverse in np.zeros(200, bool), np.ones(200, bool):
        before, after = (five_primes(x.pos, is_reverse, x.cigar) for x in (reads, made))
        assert before.tolist() == after.tolist()
    for row in range(reads.size):
        wanted = [pair for pair in aligned_pairs(reads, row) if start[row] <= pair[0] < end[row]]
        assert wanted == ([] if made.flag[row] & flags.QC_FAIL else aligned_pairs(made, row))


REPEATED = BASES[:1025] + b"CA" * 20 + BASES[1065:]


def guessed(lines, bases=BASES):
    return without_primers(
        [parsed(lines)], [Amplified(None, 150, False)], Genome.of(bases.decode())
    )[0]


@pytest.mark.parametrize(
    ("text", "bases", "start"),
    [
        ("60M90S", REPEATED, 1015),
        ("60M90S", BASES, 1030),
        ("33M117S", BASES, 1023),
        ("29M121S", BASES, 1030),  # a primer dimer
    ],
    ids=["in a repeat", "far", "near", "dimer"],
)
def test_reads_that_are_clipped_beyond_a_primer_keep_an_anchor_in_all(text, bases, start):
    lines = [line(1000, own, mate=1400, bases=bases) for own in ["150M", text] * 5]
    assert abs(guessed(lines, bases).pos[::2] - start).max() <= 2 * (bases is REPEATED)


@pytest.mark.parametrize(("length", "start"), [(40, 1010), (300, 1010), (301, 1030)])
def test_so_do_those_that_are_aligned_beyond_a_long_deletion(length, start):
    across = line(1020 + length, "20S130M")
    own = across.replace("A" * 20, BASES[1000:1020].decode(), 1)
    assert set(guessed([line(1000, "150M")] * 5 + [own] * 5).pos[:5]) == {start}
    assert set(guessed([line(1000, "150M")] * 5 + [across] * 5).pos[:5]) == {1030}  # a tail


def test_a_gap_among_other_changes_keeps_enough_to_be_assembled():
    for bases, start in ((BASES, 1030), (changed(BASES, 1050), 1024)):
        assert set(guessed([line(1000, "45M3D105M", bases=bases)] * 5).pos) == {start}


def test_clipped_mates_still_point_to_each_other():
    pair = line(1000, "60M90S", mate=1060), line(1000, "50S60M40S", 16, mate=1000)
    reads = parsed(pair)._replace(mate_pos=np.array([1000, 1000], np.int32))
    made = clipped(reads, np.full(2, 1030), np.full(2, 2000))
    assert made.pos.tolist() == made.mate_pos.tolist() == [1030, 1030]
