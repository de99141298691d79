"""Phase, from reads to records."""

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.haplotypes.events import Event, left_aligned
from gpfdask.workflows.simulation import Variant
from tests.caller.people import genome, records, sequence, snp, without_phase
from tests.support import cli, vcf_records

CONTIGS = genome(seed=5, c=26_000)
CHAIN, LONE, MATES = range(1000, 19_000, 150), 21_000, (23_000, 23_330)


def person(seed):
    """A chain of SNPs, indels and two ALTs; a lone site; and two that only mates link."""
    rng, variants = np.random.default_rng(seed), []
    for number, pos in enumerate([*CHAIN, LONE, *MATES]):
        genotype = [(0, 1), (1, 0)][rng.integers(2)]
        if pos in CHAIN and number % 5 == 1:
            event = Event(pos, pos + 3, b"") if number % 2 else Event(pos, pos, b"GAT")
            variants.append(
                Variant("c", left_aligned(event, memoryview(CONTIGS["c"]), 1), genotype)
            )
        else:
            variants.append(snp(CONTIGS, "c", pos, genotype))
        if number % 10 == 3:
            variants.append(snp(CONTIGS, "c", pos, genotype[::-1], step=2))
    return variants


PEOPLE = {"a": person(1), "b": person(2)}


@pytest.fixture(scope="module")
def folder(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("phase")
    for seed, (name, variants) in enumerate(PEOPLE.items()):
        sequence(folder, CONTIGS, variants, name, seed)
    rows = "".join(f"{name},{name}_1.fq,{name}_2.fq\n" for name in PEOPLE)
    (sheet := folder / "sheet.csv").write_text(f"sample,fastq_1,fastq_2\n{rows}")
    options = {"samplesheet": sheet, "gvcf": True, "keep": "bam", "skip": ["quality"]}
    gpf.germline(folder / "ref.fa", output=folder, **options).run(client)
    return folder


def again(client, folder, name, **options):
    bams = [folder / f"{sample}.bam" for sample in PEOPLE]
    skip = ["markdup", "realign", "quality", *options.pop("skip", ())]
    gpf.germline(folder / "ref.fa", bam=bams, output=folder / name, skip=skip, **options).run(
        client
    )
    return folder / name


def assert_true_phase(path, name):
    calls = {pos: record.samples[name] for (_, pos), record in records(path).items()}
    first = {v.event.anchor: v.record(CONTIGS)[2] for v in PEOPLE[name]}
    first |= {v.event.anchor: v.record(CONTIGS)[3] for v in PEOPLE[name] if v.genotype[0]}
    for members in ([pos for pos in first if pos < LONE], MATES):
        assert {(calls[pos].phased, calls[pos]["PS"]) for pos in members} == {
            (True, min(members) + 1)
        }
        assert len({calls[pos].alleles[0] == first[pos] for pos in members}) == 1
        assert calls[min(members)]["GT"] == (0, 1)
    assert not calls[LONE].phased


@pytest.mark.parametrize("name", PEOPLE)
def test_a_chain_is_one_set_with_the_true_phase(folder, name):
    assert_true_phase(folder / "variants.vcf.gz", name)
    assert_true_phase(folder / f"{name}.g.vcf.gz", name)


@pytest.mark.parametrize("length", [3000, pytest.param(1000, marks=pytest.mark.full)])
def test_sets_are_the_same_for_any_partition_length(client, folder, length):
    cut = again(client, folder, str(length), gvcf=True, partition_length=length)
    for name in ("variants.vcf.gz", "a.g.vcf.gz", "b.g.vcf.gz"):
        assert vcf_records(cut / name) == vcf_records(folder / name)


def test_joining_gvcfs_carries_the_phase_on(client, folder):
    gvcfs = [folder / f"{name}.g.vcf.gz" for name in PEOPLE]
    gpf.genotype(folder / "ref.fa", gvcfs, folder / "joined.vcf", partition_length=5000).run(client)
    for name in PEOPLE:
        assert_true_phase(folder / "joined.vcf", name)


def test_phase_changes_nothing_else(client, folder):
    plain = vcf_records(again(client, folder, "plain", skip=["phase"]) / "variants.vcf.gz")
    phased = vcf_records(folder / "variants.vcf.gz")
    assert list(map(without_phase, plain)) == list(map(without_phase, phased))
    assert not any("|" in line for line in plain)


@pytest.mark.full
def test_the_command_call_phases_unless_told_not_to(folder):
    call = "call", "-r", folder / "ref.fa", folder / "a.bam", "--cores", 1, "-o", folder / "a.vcf"
    cli(*call, "--partition-length", 7000)
    assert_true_phase(folder / "a.vcf", "a")
    cli(*call, "--skip", "phase")
    assert not any(record.samples[0].phased for record in records(folder / "a.vcf").values())
