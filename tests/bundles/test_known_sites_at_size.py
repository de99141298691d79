"""Known sites stay on scratch, and count when partitions are sized."""

import numpy as np
import pyarrow as pa
import pytest

import gpfdask as gpf
from gpfdask.clusters.memory import Budget
from gpfdask.inputs import site_store
from gpfdask.inputs.site_store import SiteStore, select_sites
from gpfdask.partitions import load
from gpfdask.reads.genome import Genome, Spans
from gpfdask.workflows import simulation
from tests.caller.people import genome


def stored(starts, widths, folder, chunks):
    texts = dict.fromkeys(("ref", "alt", "id"), pa.array(map(str, range(len(starts)))))
    table = pa.table({"start": starts, "end": starts + widths, "frequency": starts / 1000} | texts)
    parts = np.array_split(np.arange(len(starts)), chunks)
    return SiteStore.concat(
        [SiteStore.write(table.take(p), folder, n) for n, p in enumerate(parts)]
    )


@pytest.mark.parametrize("arrange", [np.sort, np.array], ids=["sorted", "unsorted"])
def test_a_store_gives_the_sites_that_overlap_in_the_files_order(tmp_path, monkeypatch, arrange):
    monkeypatch.setattr(site_store, "BLOCK_SITES", 7)
    rng = np.random.default_rng(0)
    starts, widths = arrange(rng.integers(0, 950, 600)), rng.choice([1, 1, 1, 2, 50], 600)
    store, one = stored(starts, widths, tmp_path, 5), Genome.of("A" * 1000)
    for first, last in np.sort(rng.choice(1000, (40, 2), replace=False)).tolist():
        sites = select_sites([store], one, Spans(*np.array([[0], [first], [last]])))
        inside = [n for n in range(600) if starts[n] < last and starts[n] + widths[n] > first]
        expected = sorted(inside, key=starts.__getitem__)
        assert list(map(int, sites.id.to_strings().to_pylist())) == expected


def test_a_partition_reads_no_blocks_of_contigs_that_the_file_has_in_another_order(tmp_path):
    starts = np.r_[0:100, 9_000_000:9_000_100, 5_000_000:5_000_100]
    store = stored(starts, np.ones(300, int), tmp_path, 1)
    whole = Genome(np.empty(0), np.array([0]), np.array([10**7]))
    near = store.near(whole, Spans(*np.array([[0], [5_000_000], [6_000_000]])))
    assert [table["start"].to_pylist() for table in near] == [list(range(5_000_000, 5_000_100))]


class CountSites(gpf.PartitionCollector):
    def collect(self, partition):
        sites = partition.known_sites
        return int(partition.spans.contain(sites.contig, sites.start).sum())


@pytest.mark.parametrize("length", [10_000, 1_000_000], ids=["not joined", "split"])
def test_no_partition_holds_more_sites_than_fit(client, tmp_path, monkeypatch, length):
    """The reads' header has the contigs in another order than the reference, and lacks one."""
    contigs = genome(a=100_000, b=200_000, c=100_000)
    simulation.write_fasta(tmp_path / "ref.fa", contigs)
    lines = [f"b\t{n + 1}\t.\t{chr(base)}\tN" for n, base in enumerate(contigs["b"][:150_000])]
    (tmp_path / "sites.vcf").write_text("\n".join(["#CHROM", *lines, ""]))
    (tmp_path / "in.sam").write_text("@SQ\tSN:c\tLN:100000\n@SQ\tSN:b\tLN:200000\n")
    monkeypatch.setattr(Budget, "for_a_task", 30_000 * load.BYTES_PER_SITE)

    pipeline, files = gpf.Pipeline(), {"reference": tmp_path / "ref.fa"}
    reads = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(tmp_path / "in.sam"))
    parts = pipeline.add_process(gpf.ReadRepartitioner("cut", reads, partition_length=length))
    files["known_sites"] = tmp_path / "sites.vcf"
    counts = pipeline.add_process(CountSites("count", reads, parts.output, **files)).output
    pipeline.run(client)
    assert sum(counts.value) == 150_000 and max(counts.value) <= 31_000
    assert len(counts.value) < 15
