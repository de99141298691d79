"""The measures, against samtools, bcftools and MultiQC."""

import io
import json

import numpy as np
import pandas as pd
import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpfdask as gpf
from gpfdask.caller.records import header
from gpfdask.formats.header import Contigs
from gpfdask.qc import depth, variants
from tests.support import tool
from tests.variants.tables import parsed

TABLES = "read_summary", "depth", "histograms", "variant_summary", "qc", "lanes", "cycles"


def germline(sample, **options):
    reads = sample.first, sample.second
    return gpf.germline(sample.reference, *reads, known_sites=sample.known_sites, **options)


@pytest.fixture(scope="module")
def folder(client, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    germline(sample, output=folder, keep="bam", partition_length=3000).run(client)
    return folder


@pytest.fixture(scope="module")
def tables(folder):
    return gpf.RunRecord.load(folder).tables


def histogram(tables, measure):
    rows = tables["histograms"]
    return rows[rows.measure == measure].set_index("value")["count"]


def test_depth_is_that_of_samtools(folder, tables):
    text = tool("samtools", "depth", "-aa", folder / "demo.bam")
    theirs = pd.read_table(io.StringIO(text), names=["contig", "position", "depth"])
    assert histogram(tables, "depth").to_dict() == theirs.depth.value_counts().to_dict()
    windows = theirs.groupby(["contig", (theirs.position - 1) // 1000]).depth.mean()
    np.testing.assert_allclose(tables["depth"].depth, windows, atol=0.0051)
    summary = tables["read_summary"].iloc[0]
    assert summary.mean_depth == pytest.approx(theirs.depth.mean())
    assert summary.median_depth == theirs.depth.median()


def test_depth_on_targets_is_that_of_samtools(client, sample, tmp_path):
    (first, second, *_) = pysam.FastaFile(str(sample.reference)).references
    rows = [(first, 0, 700), (first, 500, 900), (first, 2900, 6100), (second, 4000, 4001)]
    (bed := tmp_path / "targets.bed").write_text("".join("{}\t{}\t{}\n".format(*r) for r in rows))
    options = {"output": tmp_path, "keep": "bam", "partition_length": 3000, "intervals": bed}
    tables = germline(sample, **options).run(client).tables
    text = tool("samtools", "depth", "-a", "-b", bed, tmp_path / "demo.bam")
    theirs = pd.read_table(io.StringIO(text), names=["contig", "position", "depth"]).depth
    assert histogram(tables, "target depth").to_dict() == theirs.value_counts().to_dict()
    assert tables["read_summary"].mean_target_depth.item() == pytest.approx(theirs.mean())


def test_reads_and_insert_sizes_are_those_of_the_bam_file(folder, tables):
    with pysam.AlignmentFile(folder / "demo.bam") as file:
        records = list(file.fetch(until_eof=True))
    reads = [read for read in records if not read.flag & 0x900]
    summary = tables["read_summary"].iloc[0]
    assert (summary["sample"], summary.reads) == ("demo", len(reads))
    assert summary.duplicates == sum(read.is_duplicate for read in reads) > 0
    assert tables["depth"].reads.sum() == sum(read.reference_id >= 0 for read in records)
    sizes = pd.Series([r.tlen for r in reads if r.is_proper_pair and not r.is_duplicate])
    assert histogram(tables, "insert size").to_dict() == sizes[sizes > 0].value_counts().to_dict()


def test_the_same_bases_are_counted_before_and_after_recalibration(tables):
    before, after = histogram(tables, "old quality"), histogram(tables, "quality")
    bases = 150 * tables["read_summary"].reads.item()
    assert before.sum() == after.sum() == pytest.approx(bases / 8, rel=0.15)
    assert not before.equals(after)


def test_variants_are_counted_as_by_bcftools(folder, tables):
    lines = tool("bcftools", "stats", folder / "variants.vcf.gz").splitlines()
    transitions, transversions = next(x.split("\t")[2:4] for x in lines if x.startswith("TSTV"))
    indels = next(x.split("\t")[-1] for x in lines if "\tnumber of indels:" in x)
    ours = tables["variant_summary"].iloc[0]
    assert ours.transitions == int(transitions) and ours.insertions + ours.deletions == int(indels)
    assert ours.ti_tv == pytest.approx(int(transitions) / int(transversions))


def test_each_sample_counts_the_alleles_that_it_carries():
    described = header(Contigs(("c",), np.array([100])), ["a", "b"], False, False)
    sites = [("A", "G,C", "1/2", "0/0"), ("AT", "GT,A", "1|1", "0/2"), ("A", "AT,*", "./.", "1/2")]
    lines = "".join("c\t1\t.\t{}\t{}\t9\t.\t.\tGT\t{}\t{}\n".format(*site) for site in sites)
    lines += "c\t2\t.\tA\tG\t9\tAlleleBalance\t.\tGT\t0/1\t0/1\n"
    counts = variants.count_variants(parsed(lines, described), described)
    assert counts.tolist() == [[3, 0, 0, 2, 1, 1], [0, 1, 1, 0, 2, 0]]


def test_the_measures_do_not_depend_on_the_partitions(client, sample, tables):
    other = germline(sample, partition_length=1_000_000).run(client).tables
    for name in TABLES:
        pd.testing.assert_frame_equal(other[name], tables[name])


def test_measuring_adds_no_pass_and_no_shuffle(client, sample, folder):
    def passes(record):
        return record.tasks.dropna(subset="partition").step_number.nunique(), len(record.shuffles)

    skipped = germline(sample, skip=["quality"]).run(client)
    assert "depth" not in skipped.tables
    assert passes(gpf.RunRecord.load(folder)) == passes(skipped)


@given(st.lists(st.tuples(st.integers(0, 4999), st.integers(1, 2500)), min_size=1, max_size=30))
def test_depth_from_edges_is_depth_by_counting(stretches):
    starts, lengths = np.array(stretches).T
    blocks = np.stack([starts, np.minimum(starts + lengths, 5000)])
    counted = np.zeros(5000, int)
    for start, end in blocks.T:
        counted[start:end] += 1
    assert (
        depth.depth_histogram(depth.steps_of(blocks)).tolist()
        == np.bincount(counted[counted > 0]).tolist()
    )
    numbers, _, bases = depth.Windows.of(Contigs(("c",), np.array([5000]))).sums(starts, blocks)
    assert np.bincount(numbers, bases, 5).tolist() == counted.reshape(5, -1).sum(1).tolist()


def test_multiqc_reads_the_metrics(folder, tables, tmp_path):
    (config := tmp_path / "offline.yaml").write_text("no_version_check: true\n")
    tool("multiqc", folder, "--config", config, "--outdir", tmp_path)
    found = json.loads((tmp_path / "multiqc_data" / "multiqc_data.json").read_text())
    plots, saved = found["report_plot_data"], found["report_saved_raw_data"]
    assert "gpfdask_coverage" in str(list(plots)) and "gpfdask_insert_sizes" in str(list(plots))
    assert (
        saved["multiqc_gpfdask_variants"]["demo"]["snps"] == tables["variant_summary"].snps.item()
    )
    general = {
        key: x for own in found["report_general_stats_data"] for key, x in own["demo"].items()
    }
    assert general["verdict"] == "pass"
    assert general["q30"] == pytest.approx(100 * tables["qc"].q30.item(), abs=0.001)
    duplicates = saved["multiqc_picard_dups"]["demo"]
    assert 2 * duplicates["READ_PAIR_DUPLICATES"] == tables["read_summary"].duplicates.item()
