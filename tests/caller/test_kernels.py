"""The caller's smaller parts, each against a plain version."""

import functools
import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpfdask.caller import genotypes
from gpfdask.caller.annotations import fisher_strand, rank_sum, strand_odds_ratio
from gpfdask.haplotypes import alignment
from gpfdask.haplotypes.calling_intervals import runs
from gpfdask.haplotypes.events import Event, fit_together, normalized, spell
from gpfdask.haplotypes.repeats import SHORTEST, tracts_in
from gpfdask.reads.genome import Genome

bases = functools.partial(st.text, "ACGT")


def in_vcf_order(ploidy, alleles):
    every = itertools.combinations_with_replacement(range(alleles), ploidy)
    return sorted(every, key=lambda genotype: genotype[::-1])


def best_score(one, other):
    @functools.cache
    def rest(i, j):
        options = [0] if (i, j) == (len(one), len(other)) else []
        if i < len(one) and j < len(other):
            pair = alignment.MATCH if one[i] == other[j] else alignment.MISMATCH
            options.append(pair + rest(i + 1, j + 1))
        gaps = [(n, 0) for n in range(1, len(one) - i + 1)]
        gaps += [(0, n) for n in range(1, len(other) - j + 1)]
        options += [gap_score(a + b) + rest(i + a, j + b) for a, b in gaps]
        return max(options)

    return rest(0, 0)


def gap_score(length):
    return alignment.OPEN + (length - 1) * alignment.EXTEND


@given(bases(max_size=14), bases(max_size=14))
def test_differences_spell_the_other_sequence_at_the_best_score(reference, spelling):
    genome = Genome.of(f"G{reference}").bases
    letters = np.frombuffer(bytearray(spelling.encode()), np.uint8)
    fitting = alignment.events_between(genome, 1, len(genome), letters)
    assert spell(fitting, genome.data, 1, len(genome)).decode() == spelling
    assert all(itertools.starmap(fit_together, itertools.pairwise(fitting)))
    rows = alignment._differences(genome[1:], letters).tolist()
    events = [Event(start, end, letters[low:high].tobytes()) for start, end, low, high in rows]
    score = alignment.MATCH * (len(reference) - sum(event.end - event.start for event in events))
    score += sum(gap_score(abs(e.growth)) if e.growth else alignment.MISMATCH for e in events)
    assert score == best_score(reference, spelling)


@given(st.text("AC", min_size=12, max_size=30), st.integers(2, 8), st.text("AC", max_size=3))
def test_a_normalized_indel_spells_the_same_and_lies_leftmost(reference, at, inserted):
    genome = Genome.of(reference).bases
    changed = reference[:at] + inserted + reference[at + (0 if inserted else 2) :]
    letters = np.frombuffer(bytearray(changed[1:].encode()), np.uint8)
    (event,) = normalized(alignment.events_between(genome, 1, len(genome), letters), genome.data, 0)
    assert spell([event], genome.data, 0, len(genome)).decode() == changed
    longer, shorter = sorted([reference, changed], key=len, reverse=True)
    fits = (n for n in range(1, 40) if longer[:n] + longer[n + abs(event.growth) :] == shorter)
    assert event.start == next(fits)


@given(st.text("AAAC", max_size=60))
def test_tracts_are_the_longest_runs_of_their_shortest_unit(text):
    expected = set()
    for period in range(1, 5):
        repeats = "".join("01"[a == b] for a, b in zip(text, text[period:], strict=False))
        for run in re.finditer("1+", repeats):
            tract = text[run.start() : run.end() + period]
            is_primitive = (tract[:period] * 2).find(tract[:period], 1) == period
            if len(tract) >= SHORTEST[period] and is_primitive:
                expected.add((run.start(), run.end() + period, period))
    found = tracts_in(Genome.of(text).bases, np.array([0]), np.array([len(text)]))
    assert set(map(tuple, found.T.tolist())) == expected


@given(st.lists(st.integers(1, 30), min_size=100, max_size=200), st.integers(0, 40))
def test_groups_are_bounded_and_do_not_depend_on_what_is_far(steps, dropped):
    def starts(places):
        groups = runs(places, places - 12, places + 12, np.zeros(len(places), int), 50)
        assert all(np.ptp(places[group]) < 150 for group in groups)
        return [places[group.start] for group in groups]

    places = np.cumsum(steps)
    whole, part = starts(places), starts(places[dropped:])
    settled = places[dropped] + 100
    assert [x for x in whole if x > settled] == [x for x in part if x > settled]


@given(st.integers(1, 4), st.lists(st.integers(0, 3), min_size=2, max_size=4), st.integers(0, 99))
def test_remapped_likelihoods_follow_the_order_of_vcf(ploidy, sources, seed):
    old = in_vcf_order(ploidy, 4)
    values = np.random.default_rng(seed).integers(0, 500, len(old))
    new = in_vcf_order(ploidy, len(sources))
    expected = values[[old.index(tuple(sorted(sources[a] for a in genotype))) for genotype in new]]
    found = genotypes.remap(values, np.array([0]), np.array([ploidy]), np.array([sources]))
    assert found[0].tolist() == (expected - expected.min()).tolist()


@pytest.mark.parametrize("pl", [(60, 0, 300), (45, 6, 0), (900, 90, 0)])
def test_qual_is_the_posterior_of_the_neutral_model(pl):
    theta = 1e-3
    weights = np.array([1, theta, theta * (1 + theta) / 2]) * 10 ** (np.array(pl) / -10)
    kept, qual = genotypes.select_alleles(
        np.array([pl]), np.array([2]), np.array([0, 30.0]), 6.0, 7
    )
    assert kept.all()
    assert qual == pytest.approx(-10 * np.log10(weights[0] / weights.sum()))


def test_weak_evidence_counts_once_other_samples_carry_the_allele():
    odds, weak = np.array([0, 35.0]), [25, 0, 90]
    assert not genotypes.select_alleles(np.array([weak]), np.array([2]), odds, 6.0, 7)[0][1]
    assert genotypes.select_alleles(np.array([weak] * 3), np.array([2] * 3), odds, 6.0, 7)[0][1]


def test_of_two_alleles_that_explain_the_same_reads_the_better_stays():
    pl, odds = np.array([[200, 0, 300, 2, 300, 300]]), np.array([0, 30.0, 30.0])
    assert genotypes.select_alleles(pl, np.array([2]), odds, 6.0, 7)[0].tolist() == [
        True,
        True,
        False,
    ]


@given(st.lists(st.integers(0, 100), min_size=4, max_size=4))
def test_fisher_strand_is_the_exact_test(table):
    a, b, c, d = table
    ways = [math.comb(a + b, x) * math.comb(c + d, a + c - x) for x in range(a + c + 1)]
    p = sum(count for count in ways if count <= ways[a]) / sum(ways)
    assert fisher_strand(np.array(table)) == pytest.approx(-10 * math.log10(p), abs=1e-4)


def test_the_strand_odds_ratio_is_that_of_a_published_call():
    assert strand_odds_ratio(np.array([0, 0, 11, 15])) == pytest.approx(1.022, abs=1e-3)


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=4)] * 2)
def test_the_rank_sum_is_a_z_score_over_all_relabellings(ref, alt):
    def wins(chosen):
        others = [value for at, value in enumerate(both) if at not in chosen]
        return sum(np.sign(both[at] - value) for at in chosen for value in others)

    both = alt + ref
    spread = np.std([wins(c) for c in itertools.combinations(range(len(both)), len(alt))])
    expected = wins(range(len(alt))) / spread if spread else 0
    found = rank_sum(np.bincount(ref, minlength=6), np.bincount(alt, minlength=6))
    assert found == pytest.approx(expected)
