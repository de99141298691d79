"""A haploid's second strain, and what only looks like one."""

import numpy as np
import pytest

from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.qc.identity.findings import on_divergence
from gpfdask.qc.identity.strains import REGION, Strains, _without_poor_bases
from gpfdask.qc.verdicts import Thresholds
from gpfdask.reads import flags
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.schema import Reads
from tests.qc.identity.population import LENGTH, Population
from tests.qc.identity.test_families import checked, reasons
from tests.sam import parse


def two_strains(length=60_000):
    """They differ at about one base in 300."""
    population = Population(1, {"chromosome": length}, 3e-3)
    return population, *population.founder()[:, None]


def strains_of(population, reads):
    whole = Spans(*np.array([[0], [0], [population.size]]))
    haploid = CallingIntervals.of(whole, genome := population.genome)
    return Strains.of(reads, genome, np.ones(reads.size, bool), haploid)


@pytest.mark.parametrize(("share", "depth"), [(0.05, 150), (0.15, 30), (0.45, 20)])
def test_the_share_of_a_second_strain_is_found(share, depth):
    population, one, other = two_strains()
    found = strains_of(population, population.mixture(one, other, share, depth)).estimate()
    assert found.is_sure and found.low <= share <= found.high
    assert found.share == pytest.approx(share, rel=0.2)


def test_one_strain_says_what_it_cannot_rule_out():
    population, one, _ = two_strains()
    shallow, deep = (
        strains_of(population, population.reads(one, depth, error=0.008).sorted()).estimate()
        for depth in (20, 100)
    )
    assert shallow.share == deep.share == 0 and not deep.is_sure
    assert shallow.high > 0.1 > deep.high


def test_a_repeat_that_the_reference_lacks_is_no_strain():
    population, one, other = two_strains()
    copy = population.reads(other, 30)
    copy = copy.take(np.flatnonzero(copy.pos < 3 * REGION))
    strains = strains_of(population, Reads.concat([population.reads(one, 30), copy]).sorted())
    assert strains.mixed_sites > 20 and strains.estimate().share == 0


@pytest.mark.parametrize("fault", ["poor", "one strand"])
def test_errors_that_recur_are_no_strain(fault):
    population, one, other = two_strains()
    wrong = population.reads(other, 8)
    if fault == "poor":
        wrong.qual.values[:] = 19
    else:
        wrong.flag[:] = flags.REVERSE
    strains = strains_of(population, Reads.concat([population.reads(one, 30), wrong]).sorted())
    # At a few of the sites, a chance error gives the other strand.
    assert strains.mixed_sites < 0.03 * np.sum(one != other) and strains.estimate().share == 0


def test_mates_that_overlap_whole_count_once_and_for_both_strands():
    population, one, other = two_strains()
    reads = population.mixture(one, other, 0.3)
    reads.mate_contig[:], reads.mate_pos[:], reads.tlen[:] = 0, reads.pos, LENGTH
    mates = [
        reads._replace(flag=np.full_like(reads.flag, flags.PAIRED | strand))
        for strand in (flags.MATE_REVERSE, flags.REVERSE)
    ]
    strains = strains_of(population, Reads.concat(mates).sorted())
    assert strains.estimate().share == pytest.approx(0.3, rel=0.2)
    assert np.average(np.arange(101), weights=strains.depths) < 35


def test_poor_bases_are_found_beyond_clips_and_gaps():
    _, reads = parse("""
        @SQ SN:c LN:20
        a 0 c 3 60 1H2S2M1I2M2D3M * 0 0 TTGATTCTTC ##I##I#I##
        b 4 c 3 0 * * 0 0 TTTT ####
        c 0 c 1 60 4M * 0 0 TCGA #I#I
    """)
    masked = _without_poor_bases(reads, Genome.of("ACGT" * 5), np.zeros(0, int))
    assert masked.seq.to_strings().to_pylist() == ["TTGNTTCTNN", "TTTT", "NCGA"]


@pytest.mark.parametrize(("length", "is_judged"), [(10 * REGION, False), (10 * REGION + 500, True)])
def test_a_short_genome_has_no_estimate(length, is_judged):
    population, one, other = two_strains(length)
    found = strains_of(population, population.mixture(one, other, 0.3)).estimate()
    assert bool(found) == is_judged


@pytest.mark.parametrize(("share", "levels"), [(0.035, []), (0.045, ["warn"]), (0.12, ["warn"])])
def test_a_neighbouring_species_is_named_though_its_reads_align(share, levels):
    population = Population(2, {"chromosome": 60_000}, share / 4.7)
    reads = population.reads(np.ones((1, len(population.places)), bool), 20).sorted()
    found = strains_of(population, reads).divergence
    assert found == pytest.approx(share, rel=0.05)
    assert [finding.level for finding in on_divergence("s", found, Thresholds())] == levels


def test_a_mixed_isolate_fails_whatever_the_partitions(client, tmp_path):
    population, one, other = two_strains()
    samples = {"pure": [population.reads(one, 30)], "mixed": [population.mixture(one, other, 0.2)]}
    tables = []
    for length in (7000, 60_000):
        (folder := tmp_path / str(length)).mkdir()
        settings = {"ploidy": 1, "circular": "chromosome", "partition_length": length}
        record = checked(client, folder, population, samples, **settings)
        tables.append(
            record.tables["qc"].set_index("sample").filter(regex="verd|diverg|mixed|contam")
        )
    assert tables[0].equals(tables[1])
    assert tables[0].verdict.to_dict() == {"pure": "pass", "mixed": "fail"}
    assert reasons(record)["mixed"].endswith("of its reads are of a second strain.")
