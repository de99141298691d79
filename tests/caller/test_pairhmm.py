import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpfdask.haplotypes.pairhmm import LEAST_LIKELIHOOD, Segments, likelihoods
from gpfdask.reads.genome import BASE_CODES
from gpfdask.reads.ragged import Ragged
from tests.support import shared


def codes(texts):
    values, offsets = Ragged.of(texts)
    return Ragged(BASE_CODES[values], offsets)


def segments(reads):
    """From tuples of bases and four lists of Phred values."""
    bases, *phreds = zip(*reads, strict=True)
    return Segments(codes(bases), *(np.concatenate(column).astype(np.uint8) for column in phreds))


def plain(read, haplotype):
    bases, *phreds = read
    match, insertion, deletion = np.zeros((3, len(bases) + 1, len(haplotype) + 1))
    deletion[0] = 1 / len(haplotype)
    for i, base in enumerate(bases, 1):
        error, insert, delete, extend = (10 ** (-float(column[i - 1]) / 10) for column in phreds)
        for j, expected in enumerate(haplotype, 1):
            emission = 1 - error if base == expected or "N" in (base, expected) else error / 3
            gaps = (insertion[i - 1, j - 1] + deletion[i - 1, j - 1]) * (1 - extend)
            match[i, j] = emission * (match[i - 1, j - 1] * (1 - insert - delete) + gaps)
            insertion[i, j] = match[i - 1, j] * insert + insertion[i - 1, j] * extend
            deletion[i, j] = match[i, j - 1] * delete + deletion[i, j - 1] * extend
    return np.log10(max(match[-1].sum() + insertion[-1].sum(), LEAST_LIKELIHOOD))


def random_reads(rng, count):
    limits = (2, 94), (10, 60), (10, 60), (3, 20)
    return [
        ("".join(rng.choice(list("AAAACGTN"), n)), *(rng.integers(*limit, n) for limit in limits))
        for n in rng.integers(1, 60, count)
    ]


def test_gives_the_values_of_the_genomics_kernel_library():
    text = shared("data/vectors/pairhmm/pairhmm-testdata.txt").read_text()
    rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    reads = []
    for _, bases, *phreds, _ in rows:
        quality, *gaps = (np.frombuffer(text.encode(), np.uint8) - 33 for text in phreds)
        reads.append((bases, np.maximum(quality, 6), *gaps))
    found = likelihoods(segments(reads), codes([row[0] for row in rows])).diagonal()
    assert len(rows) == 104
    assert found == pytest.approx([float(row[-1]) for row in rows], abs=1e-4)


@given(st.integers(0, 2**32), st.integers(1, 11), st.text("ACGTN", min_size=1, max_size=30))
def test_agrees_with_the_plain_recurrence(seed, count, haplotype):
    reads = random_reads(np.random.default_rng(seed), count)
    found = likelihoods(segments(reads), codes([haplotype]))[0]
    assert found == pytest.approx([plain(read, haplotype) for read in reads], abs=1e-4)


@given(st.integers(0, 2**32), st.sampled_from(["ACGTN", "AT", "A"]))
def test_haplotypes_that_share_their_ends_agree_with_the_plain_recurrence(seed, letters):
    rng = np.random.default_rng(seed)
    haplotypes = ["".join(rng.choice(list(letters), 20))]
    for _ in range(7):
        old, start = rng.choice(haplotypes), rng.integers(20)
        new = "".join(rng.choice(list(letters), rng.integers(3)))
        haplotypes.append(old[:start] + new + old[start + rng.integers(4) :])
    texts = [haplotype[rng.integers(3) :][: rng.integers(1, 20)] for haplotype in haplotypes[:3]]
    reads = [(text, *rng.integers(6, 30, (4, len(text)))) for text in texts]
    expected = np.array([[plain(read, haplotype) for read in reads] for haplotype in haplotypes])
    assert likelihoods(segments(reads), codes(haplotypes)) == pytest.approx(expected, abs=1e-4)


def test_likelihoods_are_exact_down_to_the_least():
    reads = [("C" * n, *(np.full(n, phred) for phred in (40, 45, 45, 10))) for n in range(38, 44)]
    expected = [plain(read, "A" * 120) for read in reads]
    assert expected[0] > -48 == expected[-1]
    assert likelihoods(segments(reads), codes(["A" * 120]))[0] == pytest.approx(expected, abs=1e-4)


def test_a_read_does_not_feel_its_neighbours():
    reads, haplotypes = random_reads(np.random.default_rng(0), 30), codes(["AAACAGAATA" * 7])
    alone = [likelihoods(segments([read]), haplotypes)[0, 0] for read in reads]
    assert likelihoods(segments(reads), haplotypes)[0].tolist() == alone
