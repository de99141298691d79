"""Uneven depth, tight memory, and genomes that are very large or in very many pieces."""

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.caller.calling import Sample, call
from gpfdask.caller.ploidy import Ploidy
from gpfdask.cleaner.realignment import realign
from gpfdask.cleaner.recalibration.counting import count_errors
from gpfdask.cleaner.recalibration.table import RecalibrationTable
from gpfdask.clusters.memory import PROGRAM
from gpfdask.formats.header import Contigs
from gpfdask.haplotypes.pile import pile_up
from gpfdask.haplotypes.repeats import tracts_in
from gpfdask.haplotypes.str_error_model import count_slips
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.partitions.load import BYTES_PER_READ
from gpfdask.reads.genome import Genome, Sites, Spans
from gpfdask.workflows import simulation
from tests import sam
from tests.caller.people import genome, genotypes, sequence, snp
from tests.support import bam_records, cli, vcf_records

CONTIGS = genome(c=120_000)
HOT = 60_000, 61_500


@pytest.fixture(scope="module")
def hotspot(tmp_path_factory):
    """A depth of 10, but of 6,000 in 1.5 kb."""
    folder, rng = tmp_path_factory.mktemp("hotspot"), np.random.default_rng(3)
    variants = simulation.random_variants(rng, CONTIGS, spacing=150)
    reference, *wide = sequence(folder, CONTIGS, variants, "wide", depth=10)
    inside = [v for v in variants if HOT[0] + 50 < v.event.start < HOT[1] - 50]
    moved = [
        v._replace(event=v.event._replace(start=v.event.start - HOT[0], end=v.event.end - HOT[0]))
        for v in inside
    ]
    _, *deep = sequence(folder, {"c": CONTIGS["c"][slice(*HOT)]}, moved, "deep", 1, depth=6000)
    for one, other in zip(wide, deep, strict=True):
        one.write_bytes(one.read_bytes() + other.read_bytes())
    simulation.write_vcf(folder / "truth.vcf", CONTIGS, inside)
    return reference, *wide


def run(client, files, output, fuse=True, **settings):
    known = files[0].with_name("truth.vcf")
    pipeline = gpf.germline(
        *files, known_sites=known, output=output, keep="bam", gvcf=True, **settings
    )
    record = pipeline.run(client, fuse=fuse)
    variants = [vcf_records(output / name) for name in ("variants.vcf.gz", "wide.g.vcf.gz")]
    return record, (variants, bam_records(output / "wide.bam"))


@pytest.fixture(scope="module")
def usual(client, hotspot):
    return run(client, hotspot, hotspot[0].with_name("out"))


def test_a_hotspot_is_split_off_thinned_listed_and_called_rightly(usual, hotspot):
    record, _ = usual
    assert record.counts["partition"]["split"] == 1
    assert [int(place.split(":")[1][:2]) for place in record.capped["partition"]] == [60]
    assert record.counts["write recalibrated"]["primary_reads_in"] == 71_400
    calls = genotypes(hotspot[0].with_name("out") / "variants.vcf.gz")
    hot = {place: call for place, call in calls.items() if HOT[0] + 50 <= place[1] < HOT[1] - 50}
    assert hot == genotypes(hotspot[0].with_name("truth.vcf"))


@pytest.mark.parametrize(("length", "fuse"), [(3000, True), (61_000, False)])
def test_thinning_gives_one_answer(client, usual, hotspot, tmp_path, length, fuse):
    assert run(client, hotspot, tmp_path, fuse, partition_length=length)[1] == usual[1]


def test_little_memory_cuts_finer_and_gives_the_same_answer(usual, hotspot, tmp_path):
    with gpf.local_client(cores=2, memory="810MB") as client:
        record, results = run(client, hotspot, tmp_path)
    assert (record.tables["partitions"].start % 1000).any()
    assert record.tables["partitions"].reads.max() < usual[0].tables["partitions"].reads.max()
    assert results == usual[1]


def test_too_little_memory_is_refused_with_the_amount_needed(sample, tmp_path):
    files = "-r", sample.reference, "-1", sample.first, "-o", tmp_path / "out"
    done = cli("run", *files, "--cores", 2, "--memory", "600MB", status=2)
    assert "needs 0.81 GB" in done.stderr
    assert "check the FASTQ" not in done.stderr
    assert not (tmp_path / "out").exists()


def partitioned_cohort(folder, samples, halo=5000):
    """Each sample has 10,000 reads in 10 kb, which take 20 MB."""

    class Looking(gpf.PartitionCollector):
        def reach(self, longest_span):
            return halo

        def collect(self, *partitions):
            return sum(partition.reads.size for partition in partitions)

    reads = [f"r{pos}\t0\tc\t{pos}\t60\t1M\t*\t0\t0\tA\tF" for pos in range(1, 10_001)]
    (folder / "in.sam").write_text("\n".join(["@SQ\tSN:c\tLN:10000", *reads, ""]))
    files = [gpf.FileLoader.load_sam(folder / "in.sam") for _ in range(samples)]
    loaded = [gpf.SAMBundle.defined(f"s{number}", file) for number, file in enumerate(files)]
    pipeline = gpf.Pipeline()
    parts = pipeline.add_process(gpf.ReadRepartitioner("cut", loaded, most_reads=10**6)).output
    held = pipeline.add_process(Looking("look", loaded, parts)).output
    with gpf.local_client(cores=1, memory="700MB") as client:
        pipeline.run(client)
    return held.value  # the reads of each task


def test_a_cohort_is_not_cut_into_parts_that_would_each_hold_all_reads(tmp_path):
    assert partitioned_cohort(tmp_path, 6) == [60_000]


def test_a_cohort_whose_halo_fits_no_worker_is_refused(tmp_path):
    with pytest.raises(gpf.InputError, match=r"12 samples together needs 0\.8.*gpfdask genotype"):
        partitioned_cohort(tmp_path, 12)


def test_that_cohort_is_cut_to_fit_where_the_steps_need_a_shorter_halo(tmp_path):
    room = 700e6 - PROGRAM
    assert max(partitioned_cohort(tmp_path, 12, halo=1500)) * BYTES_PER_READ <= room


def test_empty_partitions_are_joined(client, tmp_path):
    reads = [f"r{pos}\t0\tc\t{pos}\t60\t4M\t*\t0\t0\tACGT\tFFFF" for pos in (5, 1_999_999_000)]
    (tmp_path / "in.sam").write_text("\n".join(["@SQ\tSN:c\tLN:2000000000", *reads, ""]))
    record = gpf.markdup(tmp_path / "in.sam", tmp_path / "out.bam").run(client)
    assert record.counts["partition"]["partitions"] < 100
    assert bam_records(tmp_path / "out.bam") == reads


@pytest.mark.parametrize(("spacing", "partitions"), [(20, 40), (21, 8)])
def test_shallow_partitions_are_joined_into_even_tasks(client, tmp_path, spacing, partitions):
    places = range(1, 400_000, spacing)
    reads = [f"r{pos}\t0\tc\t{pos}\t60\t1M\t*\t0\t0\tA\tF" for pos in places]
    (tmp_path / "in.sam").write_text("\n".join(["@SQ\tSN:c\tLN:400000", *reads, ""]))
    loaded = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(tmp_path / "in.sam"))
    pipeline = gpf.Pipeline()
    pipeline.add_process(
        gpf.ReadRepartitioner("cut", loaded, partition_length=10_000, most_reads=5000)
    )
    assert pipeline.run(client).counts["cut"]["partitions"] == partitions


def test_thousands_of_small_contigs_share_partitions(client, tmp_path):
    contigs = genome(**{f"s{number}": 700 for number in range(1500)})
    variants = [snp(contigs, name, 350, (1, 1)) for name in contigs]
    files = sequence(tmp_path, contigs, variants, depth=10)
    record = gpf.germline(*files, output=tmp_path).run(client)
    assert record.counts["partition"]["partitions"] < 20
    found = genotypes(tmp_path / "variants.vcf.gz")
    assert [name for name, pos in found if pos == 350] == list(contigs)


def test_partitions_count_past_four_gigabases():
    info = gpf.PartitionInfo.of(Contigs(tuple("abc"), np.array([2 * 10**9] * 3)), 10**6)
    assert info.partition_id("c", 1_999_999_999) == 5999
    assert np.transpose(info.spans(5999)).tolist() == [[2, 1_999_000_000, 2 * 10**9]]


def test_the_stages_work_past_four_gigabases(client, tmp_path):
    contigs = genome(c=20_000)
    variants = simulation.random_variants(np.random.default_rng(0), contigs, spacing=100)
    gpf.align(*sequence(tmp_path, contigs, variants), output=tmp_path / "a.bam").run(client)
    header, reads = sam.load(tmp_path / "a.bam")

    def results(offset):
        with (tmp_path / f"{offset}.bases").open("wb") as sparse:
            sparse.seek(offset)
            sparse.write(contigs["c"])
        bases = np.asarray(np.memmap(sparse.name, np.uint8, "r"))
        placed = Genome(bases, np.array([offset]), np.array([20_000]))
        moved = realign(reads, placed, Sites.empty()).reads.sorted()
        counts = count_errors(moved, np.ones(moved.size, bool), placed, Sites.empty())
        pile = pile_up(moved, np.zeros(moved.size, int), np.zeros(1), placed)
        slips = count_slips(pile, 0, tracts_in(bases, placed.starts, placed.starts + 20_000))
        person, spans = (
            Sample("a", Ploidy.of(2), slips.model(), 0.0),
            np.array([[0], [0], [20_000]]),
        )
        mates = UnmappedMates.of(moved, np.zeros(moved.size, int), placed)
        sites = call(pile, mates, placed, Spans(*spans), [person], (), True, False).sites
        table = RecalibrationTable.of(counts, header).to_report()
        return [site[:4] for site in sites], table, moved.pos.tolist()

    assert len(results(0)[0]) == len(variants)
    assert results(2**32 + 5) == results(0)
