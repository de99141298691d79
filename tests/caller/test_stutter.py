"""PCR's stutter in long repeats, of which a panel has too few to learn its rate."""

import itertools
import tracemalloc

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.caller import ladders
from gpfdask.caller.genotypes import advance
from gpfdask.workflows import simulation
from tests.caller.people import records
from tests.sam import random_bases

FLANK, CYCLES = 100, 15
REPEATS = [("A", 27), ("T", 22), ("CA", 24)]
GENOTYPES = [(0, 0), (-1, 0), (0, 1), (-1, -1), (-6, 0), (-6, -6)]  # in units gained
LOCI = list(itertools.product(REPEATS, GENOTYPES, (40, 200)))


def amplified(rng, copies, slips):
    """The copies in a molecule that slips so many times on average, a cycle at a time."""
    chance = slips / CYCLES
    return copies + rng.choice([-1, 0, 1], CYCLES, p=[0.8 * chance, 1 - chance, 0.2 * chance]).sum()


def calls(client, folder, slips, loci=LOCI):
    """For each locus: the true genotype, the call, whether it is sure, and if it passes."""
    rng, contigs, lines = np.random.default_rng(0), {}, []
    for name, ((unit, copies), genotype, depth) in enumerate(loci):
        left, right = random_bases(rng, FLANK - 1) + "G", "G" + random_bases(rng, FLANK - 1)
        contigs[str(name)] = (left + unit * copies + right).encode()
        for read in range(depth):
            allele = copies + genotype[read % len(genotype)]
            own, start = amplified(rng, allele, slips), rng.integers(20, 60)
            bases, gained = left[start:] + unit * own + right[:60], (own - copies) * len(unit)
            gap = f"{abs(gained)}{'I' if gained > 0 else 'D'}" * bool(gained)
            cigar = f"{FLANK - start}M{gap}{min(own, copies) * len(unit) + 60}M"
            fields = f"{name}.{read}", 16 * (read // 2 % 2), name, start + 1, 60, cigar, "*", 0, 0
            lines.append("\t".join(map(str, [*fields, bases, "F" * len(bases), "RG:Z:a"])))
    header = [f"@SQ\tSN:{name}\tLN:{len(bases)}" for name, bases in contigs.items()]
    (folder / "reads.sam").write_text("\n".join([*header, "@RG\tID:a\tSM:a", *lines, ""]))
    reference = simulation.write_fasta(folder / "ref.fa", contigs)
    gpf.call(reference, folder / "reads.sam", folder / "out.vcf").run(client)
    found = records(folder / "out.vcf")
    for name, ((unit, _), genotype, _) in enumerate(loci):
        if record := found.get((str(name), FLANK - 1)):
            sample = record.samples[0]
            called = sorted((len(own) - len(record.ref)) // len(unit) for own in sample.alleles)
            yield genotype, tuple(called), sample["GQ"] >= 20, "PASS" in record.filter
        else:
            yield genotype, (0, 0), True, True


def test_heavy_stutter_is_no_sure_indel_and_hides_none(client, tmp_path):
    """Over half of the molecules have another length than their allele."""
    found = list(calls(client, tmp_path, 1.0))
    is_wrong = [is_sure and called != true for true, called, is_sure, _ in found]
    assert not any(is_wrong[1::2]) and sum(is_wrong[::2]) <= 1  # 40 reads can mislead by chance
    assert not any(passes for true, called, _, passes in found[1::2] if true == (0, 0) != called)
    assert all(called != (0, 0) for true, called, *_ in found if true != (0, 0))


def test_with_little_stutter_all_are_right_and_the_deep_ones_sure(client, tmp_path):
    found = list(calls(client, tmp_path, 0.1))
    assert all(called == true and passes for true, called, _, passes in found)
    assert all(is_sure for *_, is_sure, _ in found[1::2])


@pytest.mark.parametrize("stable", [0, 10])
def test_a_lopsided_heterozygote_is_sure_if_other_repeats_are_stable(client, tmp_path, stable):
    lopsided, plain = (("A", 27), (0, 0, -1), 40), (("T", 27), (0, 0), 40)
    (_, called, is_sure, _), *_ = calls(client, tmp_path, 0.0, [lopsided, *[plain] * stable])
    assert (is_sure and called == (-1, 0)) == bool(stable)


@pytest.mark.parametrize("library", [0, 41, 77])
def test_the_ladder_is_that_of_molecules_that_slip_at_random(library):
    rng, molecules = np.random.default_rng(0), 50_000
    own = np.repeat(np.arange(molecules), rng.poisson(ladders.MEAN_SLIPS[library], molecules))
    signs = np.where(rng.random(len(own)) < ladders.LOSSES[library], -1, 1)
    units = signs * rng.geometric(1 - ladders.FURTHER[library], len(own))
    gained = np.bincount(own, units, molecules)
    steps = ladders._steps(ladders.AT_COPIES)[library]
    expected = [np.mean(gained == step) for step in range(-4, 3)]
    np.testing.assert_allclose(
        steps[ladders.MOST_SLIPS - 4 :][:7] / steps.sum(), expected, atol=0.01
    )


@pytest.mark.parametrize("ploidy", [1, 2, 4])
def test_genotypes_are_in_the_order_of_pl(ploidy):
    genotype = np.zeros(ploidy, np.int64)
    for listed in ladders.genotypes_of(4, ploidy):
        assert listed.tolist() == genotype.tolist()
        advance(genotype)


def test_the_many_genotypes_of_a_deep_pool_take_little_memory():
    chances, listed = np.random.default_rng(0).random((10, 200)), ladders.genotypes_of(4, 16) + 4
    ladder = ladders.Ladder(tuple(range(10, 20)), chances, np.ones(10), 1.0)
    tracemalloc.start()
    try:
        pl, _ = ladder.weigh(np.zeros(len(listed)), listed)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(pl) == 969 and peak < 40e6
