"""What the caller makes of contamination."""

import gzip
import itertools
import math
from unittest.mock import Mock

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.caller.contamination import estimate
from gpfdask.caller.contamination.estimate import Contamination
from gpfdask.caller.contamination.likelihoods import ALT_WEIGHT, allow_for_contamination
from tests.qc.identity.population import Population
from tests.support import copy_reference, shared, vcf_records


def test_the_likelihoods_equal_a_plain_sum_over_the_others_alleles():
    chances, share = np.random.default_rng(0).random((3, 12)), 0.1
    expected = []
    for genotype in [(0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2)]:
        urn, total = np.bincount(genotype, minlength=3) + np.array([1, ALT_WEIGHT, ALT_WEIGHT]), 0
        for a, b in itertools.product(range(3), repeat=2):
            prior = urn[a] / urn.sum() * (urn[b] + (a == b)) / (urn.sum() + 1)
            own, other = chances[list(genotype)].mean(axis=0), chances[[a, b]].mean(axis=0)
            total += prior * ((1 - share) * own + share * other).prod()
        expected.append(math.log10(total))
    allow_for_contamination(values := np.full(6, -np.inf), chances, 2, share)
    np.testing.assert_allclose(values, expected)


def test_the_allowance_rises_from_nothing_without_a_step():
    by_belief = [Contamination(0.05, 0, 1, x).for_calling for x in np.linspace(0.8, 1, 201)]
    by_share = [Contamination(x, 0, 1, 1).for_calling for x in np.linspace(0, 0.05, 101)]
    for shares in (by_belief, by_share):
        assert shares[0] == 0 and shares[-1] > 0.04 and np.abs(np.diff(shares)).max() < 0.001


def test_calls_and_reference_blocks_allow_for_it(client, tmp_path, monkeypatch):
    population = Population(11, {"chr1": 100_000}, 2e-3)
    own, other = population.founder(), population.founder()
    bam = population.write_bam(tmp_path, "s", population.mixture(own, other, 0.1))
    reference, known = population.write_reference(tmp_path), population.write_sites(tmp_path)

    def run(name, **settings):
        """The record; the wrong genotypes; and the other's sites in doubt, by gVCF and BED."""
        out, settings["skip"] = tmp_path / name, ["markdup", "realign", "recalibrate"]
        pipeline = gpf.germline(
            reference, bam=bam, known_sites=known, gvcf=True, output=out, **settings
        )
        record, copies = pipeline.run(client), np.zeros(population.size, int)
        for row in map(str.split, vcf_records(out / "variants.vcf.gz")):
            copies[int(row[1]) - 1] = (row[6] == "PASS") * row[9][:3].count("1")
        is_sure = np.zeros(population.size, bool)
        for row in map(str.split, vcf_records(out / "s.g.vcf.gz")):
            cell = dict(zip(row[8].split(":"), row[9].split(":"), strict=False))
            end = int(row[7].removeprefix("END=")) if row[7].startswith("END=") else int(row[1])
            is_sure[int(row[1]) - 1 : end] = cell["GT"] == "0/0" and int(cell["GQ"]) >= 20
        assert not is_sure[population.places[own.any(axis=0)]].any()
        is_callable = np.zeros(population.size, bool)
        for _, start, end in map(str.split, (out / "callable.bed").read_text().splitlines()):
            is_callable[int(start) : int(end)] = True
        carried = population.places[own.any(axis=0)]
        assert not (is_callable & (copies == 0))[carried].any()
        foreign = population.places[other.any(axis=0) & ~own.any(axis=0)]
        wrong = (copies[population.places] != own.sum(axis=0)).sum()
        return record, wrong, np.array([(~sure[foreign]).sum() for sure in (is_sure, is_callable)])

    record, wrong, unsure = run("allowed")
    (share,) = record.tables["qc"].contamination
    assert f"The calls of s allow for contamination, of about {share:.1%}" in record.notes
    run("cut", partition_length=13_000)
    for name in ("variants.vcf.gz", "s.g.vcf.gz"):
        assert vcf_records(tmp_path / "cut" / name) == vcf_records(tmp_path / "allowed" / name)
    monkeypatch.setattr(Contamination, "for_calling", 0.0)
    _, wrong_without, unsure_without = run("ignored")
    assert wrong <= wrong_without / 2 and (unsure < unsure_without).all()


def test_a_run_estimates_once_and_as_the_checks_alone_do(client, tmp_path, monkeypatch):
    population = Population(12, {"chr1": 50_000}, 2e-3)
    reads = population.mixture(population.founder(), population.founder(), 0.1)
    bam, reference = (
        population.write_bam(tmp_path, "s", reads),
        population.write_reference(tmp_path),
    )
    fit = Mock(wraps=estimate.log_likelihoods)
    monkeypatch.setattr(estimate, "log_likelihoods", fit)
    called = gpf.germline(reference, bam=bam, skip=["markdup", "realign", "recalibrate"]).run(
        client
    )
    assert fit.call_count == 1
    checked = gpf.quality_control(reference, bam, partition_length=7000).run(client)
    figures = [one.tables["qc"].filter(like="contamination") for one in (called, checked)]
    assert figures[0].equals(figures[1]) and figures[0].contamination_low[0] > 0


@pytest.mark.full
@pytest.mark.parametrize(
    ("folder", "names"),
    [
        *((f"real/{x}", ["reads"]) for x in ("hg002", "na12878", "na12878_exome", "pao1")),
        ("real/na12878_novaseq", ["reads"]),
        ("real/trio", ["NA12877", "NA12878", "NA12882"]),
        ("assays/copy_number", ["NA12878", "NA12889", "NA12890"]),
        ("assays/mitochondrion", ["reads"]),
        ("assays/amplicons", ["s1"]),
    ],
)
def test_clean_real_samples_in_two_lanes_raise_no_alarm(client, tmp_path, folder, names):
    rows, data = ["sample,fastq_1,fastq_2"], shared(f"data/{folder}")
    for name, lane in itertools.product(names, (0, 1)):
        for side in (1, 2):
            lines = gzip.decompress((data / f"{name}_{side}.fq.gz").read_bytes()).splitlines(True)
            records = np.array(lines, object).reshape(-1, 4)[lane::2]
            (tmp_path / f"{name}.{lane}.{side}.fq").write_bytes(b"".join(records.ravel()))
        rows.append(f"{name},{name}.{lane}.1.fq,{name}.{lane}.2.fq")
    (sheet := tmp_path / "samples.csv").write_text("\n".join(rows))
    reference = copy_reference(f"data/{folder}/ref.fa", tmp_path)
    pedigree = next(data.glob("*.ped"), None)
    record = gpf.germline(reference, samplesheet=sheet, pedigree=pedigree).run(client)
    assert not record.tables["findings"].reason.str.contains("individual|allele|swapped").any()
    assert not (record.tables["qc"].contamination > 0.005).any()
    assert not record.tables["sample_models"].contamination.any()  # so the calls are as without


def test_a_tetraploid_that_is_taken_for_a_diploid_keeps_its_variants(client, tmp_path):
    population = Population(12, {"chr1": 20_000}, 5e-3)
    plant = np.vstack([population.founder(), population.founder()])
    bam = population.write_bam(tmp_path, "s", population.reads(plant, 40))
    skip = ["markdup", "realign", "recalibrate", "structural", "quality"]
    reference, out = population.write_reference(tmp_path), tmp_path / "out"
    record = gpf.germline(reference, bam=bam, output=out, skip=skip).run(client)
    called = [int(row.split()[1]) - 1 for row in vcf_records(out / "variants.vcf.gz")]
    assert np.isin(population.places[plant.sum(axis=0) == 1], called).mean() > 0.8
    assert [note for note in record.notes if "For a polyploid give --ploidy" in note]
