"""Contamination from simulated reads, and what must not pass for it."""

import numpy as np
import pytest

from gpfdask.caller.allele_counts import EDGE, NEAR, AlleleCounter
from gpfdask.caller.contamination.estimate import Contamination, estimate
from gpfdask.caller.contamination.evidence import Evidence, known_snps
from gpfdask.qc.identity.findings import on_contamination, on_possible_mixture
from gpfdask.qc.verdicts import Thresholds
from gpfdask.reads import flags
from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS, Genome, Sites, Spans
from gpfdask.reads.ragged import Ragged
from gpfdask.reads.schema import Reads
from tests import sam
from tests.qc.identity.population import LENGTH, Population


def estimated(population, reads, with_frequencies=False):
    known, places = Sites.empty(), population.places
    if with_frequencies:
        ref, alt = (
            Ragged(BASE_LETTERS[codes], np.arange(len(places) + 1))
            for codes in (population.codes[places], population.alts)
        )
        known = Sites(0 * places, places, places + 1, ref, alt, ref, population.frequencies)
    everywhere = Spans(*np.array([[0], [0], [population.size]]))
    counter = AlleleCounter(reads.sorted(), population.genome)
    snps = known_snps(known, counter.genome)
    return estimate(Evidence.of(counter, np.ones(reads.size, bool), everywhere, snps))


@pytest.mark.parametrize("with_frequencies", [False, True])
@pytest.mark.parametrize("share", [0, 0.02, 0.05, 0.1, 0.2, 0.5])
def test_a_mixture_is_estimated(share, with_frequencies):
    population = Population(round(100 * share), {"chr1": 500_000})
    reads = population.mixture(population.founder(), population.founder(), share)
    found = estimated(population, reads, with_frequencies)
    assert found.share == pytest.approx(share, abs=max(0.015, share / 4))
    assert (found.for_calling > 0) == found.is_sure == (share > 0)


@pytest.mark.parametrize(("share", "caught"), [(0, 0), (0.15, 4), (0.5, 4)])
def test_a_mixture_on_a_small_panel_is_reported_or_left_unchecked(share, caught):
    """About ten SNPs cannot vouch for a sample. The first two people differ at too few."""
    estimates = []
    for seed in range(5):
        population = Population(seed, {"chr1": 7000})
        reads = population.mixture(population.founder(), population.founder(), share, 200)
        estimates += filter(None, [estimated(population, reads)])
    assert len(estimates) == caught
    for found in estimates:
        checks = on_contamination, on_possible_mixture
        (finding,) = (x for check in checks for x in check("s", found, Thresholds()))
        assert finding.level == ("fail" if found.is_sure else "warn")
        assert found.share == pytest.approx(share, abs=0.05) and not found.for_calling


@pytest.mark.parametrize(("share", "levels"), [(0.05, []), (0.051, ["warn"])])
def test_an_unsure_share_that_would_fail_gets_a_warning(share, levels):
    found = on_possible_mixture("s", Contamination(share, 0, 0.5, 0.8), Thresholds())
    assert [finding.level for finding in found] == levels


def test_frequencies_give_an_estimate_for_the_reference_strain_itself():
    population = Population(1, {"chr1": 400_000})
    reads = population.mixture(population.founder() & False, population.founder(), 0.1)
    assert estimated(population, reads) is None
    assert estimated(population, reads, True).share == pytest.approx(0.1, abs=0.025)


def test_one_inbred_line_in_another_is_not_doubled():
    population = Population(2, {"chr1": 200_000}, 3e-3)
    reads = population.mixture(population.founder()[:1], population.founder()[:1], 0.05)
    assert estimated(population, reads).share == pytest.approx(0.05, abs=0.015)


def with_paralogs(population, person):
    """A tenth of the genome gets a fifth more reads, from copies that differ by 1%."""
    paralog = Population(9, population.lengths, 1e-2)
    paralog.codes, paralog.alts = population.codes, population.codes[paralog.places] ^ 2
    strays = paralog.reads(paralog.founder()[:1], 6)
    return [population.reads(person, 30), strays.take(strays.pos % 20_000 < 2000)]


def with_reference_bias(population, person):
    """43% of a heterozygote's reads have ALT."""
    return [population.reads(np.array([*person, *person, *person, person.all(axis=0)]), 30)]


def with_many_errors(population, person):
    return [population.reads(person, 30, error=0.02)]


def with_deamination(population, person):
    reads = population.reads(person, 30)
    seq = reads.seq.values
    seq[(seq == ord("C")) & (population.rng.random(len(seq)) < 0.01)] = ord("T")
    return [reads]


def with_a_trisomy(population, person):
    """Of a tenth of the genome."""
    extra = population.reads(person[:1], 15)
    return [population.reads(person, 30), extra.take(extra.pos < population.size / 10)]


def with_few_molecules(population, person):
    molecules = population.reads(person, 4)
    copies = molecules.take(
        np.repeat(np.arange(molecules.size), population.rng.geometric(0.08, molecules.size))
    )
    return [molecules, copies._replace(flag=copies.flag | flags.DUPLICATE)]


@pytest.mark.parametrize(
    "fault",
    [
        with_paralogs,
        with_reference_bias,
        with_many_errors,
        with_deamination,
        with_a_trisomy,
        with_few_molecules,
    ],
)
def test_other_faults_do_not_pass_for_contamination(fault):
    population = Population(3, {"chr1": 500_000})
    found = estimated(population, Reads.concat(fault(population, population.founder())))
    assert found is None or (found.for_calling == 0 and found.share < 0.01)


@pytest.mark.parametrize("error", [0.003, 0.02])
def test_the_rate_of_errors_is_not_lowered_by_leaving_out_unclear_bases(error):
    population = Population(6, {"chr1": 50_000})
    reads = population.reads(population.founder(), 30, error=error).sorted()
    bases, *wrong = AlleleCounter(reads, population.genome).errors(np.ones(reads.size, bool))
    assert sum(wrong) / bases == pytest.approx(error, rel=0.05)


def test_base_qualities_have_no_say():
    population = Population(4, {"chr1": 100_000})
    reads = population.mixture(population.founder(), population.founder(), 0.05)
    poorer = reads._replace(qual=reads.qual._replace(values=reads.qual.values // 10))
    assert estimated(population, reads) == estimated(population, poorer) is not None


def test_counts_equal_those_of_a_plain_loop():
    population = Population(5, {"chr1": 5000}, 1e-2)
    reads = population.reads(population.founder(), 30, error=0.001).sorted()
    counter = AlleleCounter(reads, population.genome)
    snps, codes = counter.candidates, BASE_CODES[reads.seq.values].reshape(-1, LENGTH)
    expected = np.zeros((len(snps), 3), int)
    for number, (place, alt) in enumerate(zip(snps >> 2, snps & 3, strict=True)):
        for start, own in zip(reads.pos, codes, strict=True):
            if EDGE <= (at := place - start) < LENGTH - EDGE:
                differs = np.flatnonzero(own != population.codes[start : start + LENGTH])
                near = differs[abs(differs - at) <= NEAR].tolist()
                expected[
                    number, 0 if not near else 1 if near == [at] and own[at] == alt else 2
                ] += 1
    assert len(snps) > 30 and expected.sum(axis=0).min() > 50
    np.testing.assert_array_equal(counter.count(snps)[:, 0], expected)


def test_a_molecule_counts_once_and_not_beside_a_gap():
    bases = sam.random_bases(np.random.default_rng(0), 100)
    rows = [
        ("pair", 99, 1, 60, "60M", "=", 21, bases[:60]),
        ("pair", 147, 21, 60, "60M", "=", 1, bases[20:80]),
        ("copy", 1024, 21, 60, "60M", "*", 0, bases[20:80]),
        ("ambiguous", 0, 21, 5, "60M", "*", 0, bases[20:80]),
        ("deleted", 0, 1, 60, "20M40D20M", "*", 0, bases[:20] + bases[60:80]),
    ]
    lines = ["{} {} c {} {} {} {} {} 0 {} *".format(*row) for row in rows]
    *_, reads = sam.parse("\n".join(["@SQ SN:c LN:100", *lines]).replace(" ", "\t"))
    snp = 40 << 2 | int(BASE_CODES[ord(bases[40])]) ^ 2
    assert AlleleCounter(reads, Genome.of(bases)).count(np.array([snp])).tolist() == [[[1, 0, 2]]]


@pytest.mark.parametrize(
    ("share", "belief", "levels"),
    [
        (0.015, 1, []),
        (0.016, 1, ["warn"]),
        (0.05, 1, ["warn"]),
        (0.051, 0.999, ["fail"]),
        (0.3, 0.998, []),
    ],
)
def test_only_a_sure_estimate_over_a_limit_is_a_finding(share, belief, levels):
    found = on_contamination("s", Contamination(share, 0, 1, belief), Thresholds())
    assert [finding.level for finding in found] == levels
