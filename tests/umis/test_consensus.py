"""One read for the copies of each end of a molecule."""

from collections import Counter

import numpy as np
import pytest

from gpfdask.reads.cigar import to_text
from gpfdask.reads.consensus import consensus_reads
from gpfdask.reads.ragged import row
from gpfdask.reads.stacks import Stacking, is_counted
from tests import sam


def copies(rows, flag=65, label="7/A", leads=True):
    """Lines of SAM, from the bases, quality, CIGAR and position of each copy."""
    lines = []
    for number, fields in enumerate(rows):
        seq, quality, cigar, pos = (*fields, *(37, f"{len(fields[0])}M", 100)[len(fields) - 1 :])
        own = flag | 1024 * (number > 0 or not leads)
        qual = chr(33 + quality) * len(seq)
        lines.append(f"{label}.{number} {own} c {pos} 60 {cigar} * 0 0 {seq} {qual} MI:Z:{label}")
    return lines


def reads_of(lines):
    return sam.parse("\n".join(["@SQ SN:c LN:100000", *lines]))[1].sorted()


def combined(*lines):
    """The bases, qualities, CIGAR and position of each read that is left."""
    reads = reads_of(lines)
    made = consensus_reads(reads, np.zeros(reads.size, int))
    seqs, cigars = (x.to_strings().to_pylist() for x in (made.seq, to_text(made.cigar)))
    quals = (row(made.qual, index).tolist() for index in range(made.size))
    return list(zip(seqs, quals, cigars, (made.pos + 1).tolist(), strict=True))


def other_strand(rows):
    return copies(rows, 129, "7/B", leads=False)


@pytest.mark.parametrize(
    ("top", "bottom", "base", "quality"),
    [
        ([("A", 20)], [], "A", 20),
        ([("A", 12), ("A", 12)], [], "A", 24),
        ([("A",)] * 9, [], "A", 45),
        ([("C", 12), ("A",)], [], "A", 25),
        ([("C",), ("A",)], [], "N", 2),
        ([("C",), ("A",), ("A",)], [], "A", 20),
        ([("C",)] * 2 + [("A",)] * 3, [], "N", 2),  # as after an error in PCR's first cycle
        ([("A", 2)] * 30, [], "N", 2),  # masked bases
        ([("A",)], [("A",)], "A", 60),
        ([("T",)] * 9, [("C",)], "N", 2),  # damage
        ([("T",)] * 9, [("C", 11)], "T", 34),
    ],
)
def test_the_quality_of_a_vote(top, bottom, base, quality):
    assert combined(*copies(top), *other_strand(bottom)) == [(base, [quality], "1M", 100)]


def test_an_indel_is_outvoted_unless_its_molecule_has_it():
    slipped, whole = ("ACTT", 37, "2M1D2M"), ("ACGT",)
    assert combined(*copies([slipped, whole, whole]))[0][::2] == ("ACGT", "4M")
    assert combined(*copies([slipped, whole]))[0][::2] == ("ACGT", "4M")
    assert combined(*copies([whole, slipped, slipped])) == [("ACTT", [45] * 4, "2M1D2M", 100)]
    assert combined(*copies([slipped] * 5), *other_strand([whole]))[0][::2] == ("ACGT", "4M")
    assert combined(*copies([slipped]), *other_strand([slipped]))[0][::2] == ("ACTT", "2M1D2M")


def test_reverse_copies_vote_from_their_right_ends():
    rows = [("TTGT", 20, "1S3M", 101), ("GGATGT", 20, "6M", 98), ("TGT", 20, "3M", 101)]
    assert combined(*copies(rows, 81)) == [("NTGT", [2, 45, 45, 45], "1S3M", 101)]


def test_only_the_copies_of_one_end_of_one_molecule_are_combined():
    plain = [f"plain{flag} {flag} c 100 60 1M * 0 0 T F" for flag in (0, 1024)]
    mate, orphan = copies([("C",)], 129), copies([("G",)], label="9", leads=False)
    unmarked = [line.replace(" 1089 ", " 65 ") for line in copies([("A", 10)] * 2, label="8")]
    made = combined(*copies([("A",)] * 2), *mate, *orphan, *unmarked, *plain)
    assert sorted(x[:2] for x in made) == [
        ("A", [20]),
        ("A", [45]),
        ("C", [37]),
        *[("T", [37])] * 2,
    ]
    assert len(combined(*plain)) == 2
    assert combined(*orphan) == []


def test_random_families_in_any_order_get_their_majority():
    rng, lines, expected = np.random.default_rng(0), [], []
    for number in range(60):
        letters = rng.choice(list("ACGT"), 30)[None].repeat(rng.integers(1, 9), 0)
        letters[rng.random(letters.shape) < 0.1] = "G"
        rows = [("".join(own), 10, "30M", 1 + 50 * number) for own in letters]
        lines += copies(rows, int(rng.choice([0, 16])), str(number))
        expected.append([Counter(column).most_common(1)[0] for column in letters.T])
        expected[-1] = "".join(x if 2 * n > len(rows) else "N" for x, n in expected[-1])
    made = combined(*lines)
    assert made == combined(*rng.permutation(lines))
    assert all(
        x == y or x == "N"
        for ours, plain in zip(made, expected, strict=True)
        for x, y in zip(ours[0], plain, strict=True)
    )
    assert sum(ours[0] == plain for ours, plain in zip(made, expected, strict=True)) > 50


def test_amplicons_are_recognised_by_their_molecules_and_no_copy_counts():
    def library(step):
        rows = ([("A", 37, "1M", 1 + step * n)] * 8 for n in range(40))
        return reads_of([x for n, own in enumerate(rows) for x in copies(own, 0, str(n))])

    amplicon, sparse = library(0), library(1000)
    owned = np.ones(amplicon.size, bool)
    assert [Stacking.of(x, owned).duplicate_share for x in (amplicon, sparse)] == [1, 0]
    assert is_counted(amplicon, 1.0).sum() == 40
