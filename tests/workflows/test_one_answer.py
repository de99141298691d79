"""The records do not depend on how the work is divided, and the reads move once."""

import gzip
import random
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest
from distributed import SchedulerPlugin

import gpfdask as gpf
from gpfdask.workflows import simulation
from tests.support import bam_records, copy_reference, shared, tool, vcf_records

SOURCES = ["simulated", "hg002", pytest.param("na12878", marks=pytest.mark.full)]


class Case(NamedTuple):
    reference: object
    first: object
    second: object
    known_sites: object

    def run(self, client, folder, fuse=True, **settings):
        options = {"known_sites": self.known_sites, "output": folder, "keep": "bam", "sample": "s"}
        return gpf.germline(*self[:3], **options, **settings).run(client, fuse=fuse)


class ShuffleWatch(SchedulerPlugin):
    """Notes each shuffle of reads that the scheduler sees through."""

    def __init__(self):
        self.shuffles = set()

    def transition(self, key, start, finish, *args, **kwargs):
        if finish == "memory" and key[0].startswith("send: reads"):
            self.shuffles.add(key[0])


@contextmanager
def read_shuffles(client):
    scheduler = client.cluster.scheduler
    scheduler.add_plugin(watch := ShuffleWatch(), name="watch")
    try:
        yield watch.shuffles
    finally:
        scheduler.remove_plugin("watch")


@pytest.fixture(scope="module", params=SOURCES)
def case(request, sample, tmp_path_factory):
    if request.param == "simulated":
        return Case(sample.reference, sample.first, sample.second, sample.known_sites)
    folder = f"data/real/{request.param}"
    files = (shared(f"{folder}/{n}") for n in ("reads_1.fq.gz", "reads_2.fq.gz", "known.vcf.gz"))
    return Case(copy_reference(f"{folder}/ref.fa", tmp_path_factory.mktemp("reference")), *files)


@pytest.fixture(scope="module")
def usual(case, client, tmp_path_factory):
    """The folder of a run with partitions of 1,000,000 bases on two threads."""
    case.run(client, folder := tmp_path_factory.mktemp("usual"), partition_length=1_000_000)
    return folder


def assert_same(folder, usual):
    for read, name in (vcf_records, "variants.vcf.gz"), (bam_records, "s.bam"):
        found, expected = read(folder / name), read(usual / name)
        assert len(found) == len(expected) > 50
        assert [pair for pair in zip(found, expected, strict=True) if pair[0] != pair[1]][:3] == []


def test_without_room_for_copies_and_unpacked_reads(case, usual, client, tmp_path, monkeypatch):
    monkeypatch.setattr("gpfdask.steps.fusion.UNPACKED", 0)
    monkeypatch.setattr("gpfdask.inputs.fastq.COPIES_IN_MEMORY", 0)
    case.run(client, tmp_path)
    assert_same(tmp_path, usual)


@pytest.mark.parametrize("length", [5_000, 20_000, pytest.param(1_000, marks=pytest.mark.full)])
def test_partition_length(case, usual, client, tmp_path, length):
    record = case.run(client, tmp_path, partition_length=length)
    assert record.counts["partition"]["partitions"] >= 60_000 // length
    assert_same(tmp_path, usual)


@pytest.mark.parametrize("bases", [150_000, 100_000_000])
def test_chunk_size(case, usual, client, tmp_path, bases):
    with read_shuffles(client) as shuffles:
        case.run(client, tmp_path, chunk_bases=bases)
    assert len(shuffles) == 1
    assert_same(tmp_path, usual)


def test_without_fusion_each_stage_shuffles(case, usual, client, tmp_path):
    with read_shuffles(client) as shuffles:
        case.run(client, tmp_path, fuse=False, partition_length=20_000)
    cleaning, checks = ("realign", "recalibrate", "primers"), ("quality", "raw reads", "identity")
    assert len(shuffles) == len([*cleaning, "call structural", "call", *checks, "write"])
    assert_same(tmp_path, usual)


@pytest.mark.parametrize("processes", [1, 2])
def test_workers_of_one_thread(case, usual, tmp_path, processes):
    with gpf.local_client(cores=processes, processes=processes) as client:
        assert list(client.nthreads().values()) == [1] * processes
        case.run(client, tmp_path, partition_length=20_000)
    assert_same(tmp_path, usual)


def test_order_of_the_reads(case, usual, client, tmp_path):
    for path in case.first, case.second:
        lines = gzip.decompress(path.read_bytes()).splitlines(True)
        records = [b"".join(lines[at : at + 4]) for at in range(0, len(lines), 4)]
        random.Random(1).shuffle(records)
        (tmp_path / path.name).write_bytes(b"".join(records))
    shuffled = case._replace(first=tmp_path / case.first.name, second=tmp_path / case.second.name)
    shuffled.run(client, tmp_path)
    assert_same(tmp_path, usual)


def test_a_cohort(client, tmp_path):
    """Each sample's reads and gVCF are also those of a run of that sample alone."""
    rng, rows = np.random.default_rng(5), ["sample,lane,fastq_1,fastq_2"]
    contigs = simulation.random_genome(rng, {"a": 16_000, "b": 5_000})
    sites = simulation.random_variants(rng, contigs, spacing=250)
    reference = simulation.write_fasta(tmp_path / "ref.fa", contigs)
    known = simulation.write_vcf(tmp_path / "known.vcf", contigs, sites[::2])
    for name, depth in {"one": 30, "two": 4, "three": 15, "four": 60}.items():
        own = [site._replace(genotype=tuple(rng.integers(2, size=2))) for site in sites]
        files = [tmp_path / f"{name}_{side}.fq.gz" for side in (1, 2)]
        simulation.write_reads(rng, files, contigs, own, depth)
        rows.append(f"{name},1,{files[0]},{files[1]}")

    def run(folder, rows, fuse=True, **settings):
        (sheet := tmp_path / f"{folder}.csv").write_text("\n".join(rows))
        options = {"samplesheet": sheet, "known_sites": known, "gvcf": True, "keep": "bam"}
        pipeline = gpf.germline(reference, output=tmp_path / folder, **options, **settings)
        record = pipeline.run(client, fuse=fuse)
        found = {path.name: vcf_records(path) for path in (tmp_path / folder).glob("*.vcf.gz")}
        found |= {path.name: bam_records(path) for path in (tmp_path / folder).glob("*.bam")}
        return found, record

    usual, record = run("usual", rows)
    assert len(usual) == 10 and len(usual["variants.vcf.gz"]) > 50
    assert run("small", rows, partition_length=3_000, chunk_bases=1)[0] == usual
    assert run("unfused", rows, fuse=False, partition_length=7_000)[0] == usual
    alone, its_record = run("alone", [rows[0], rows[3]])
    assert all(alone[name] == usual[name] for name in ("three.bam", "three.g.vcf.gz"))
    assert its_record.plan.names == record.plan.names
    halos = {own.counts["realign"]["halo_of_its_stage"] for own in (record, its_record)}
    assert len(halos) == 1


def test_primary_reads_in_equal_reads_out(case, usual):
    given = 2 * gzip.decompress(case.first.read_bytes()).count(b"\n") // 4
    assert int(tool("samtools", "view", "--count", "-F", "0x900", usual / "s.bam")) == given


def test_samtools_and_bcftools_accept_the_outputs(case, usual):
    assert tool("samtools", "quickcheck", "-v", usual / "s.bam") == ""
    calls = usual / "variants.vcf.gz"
    normal = tool("bcftools", "norm", "--check-ref", "e", "-f", case.reference, calls)
    assert [line for line in normal.splitlines() if line[0] != "#"] == vcf_records(calls)
    assert int(tool("bcftools", "index", "--nrecords", calls)) == len(vcf_records(calls))
