"""Processes and codecs that a user writes in a notebook cell, on workers in other processes."""

import zlib

import numpy as np
import pandas as pd
import pytest

import gpfdask as gpf
from tests.support import bam_records, tool

CELL = """
class WellMapped(gpf.PartitionProcess):
    def transform(self, partition):
        reads = partition.reads.to_pandas()
        return reads[(reads.mapq >= 30) & (reads.tlen.abs() < 450)]


class Coverage(gpf.PartitionCollector):
    def collect(self, partition):
        reads = partition.owned_reads()
        names = np.array(partition.header.contigs.names)[reads.contig]
        table = pd.DataFrame({"contig": names, "bases": reads.seq.lengths})
        return table.groupby("contig", as_index=False).sum()


class Zlib(gpf.Codec):
    name = "zlib"

    def encode(self, column):
        return zlib.compress(column.values, 1)

    def decode(self, data, offsets):
        return np.frombuffer(zlib.decompress(data), np.uint8)
"""


@pytest.fixture(scope="module")
def cell():
    exec(CELL, names := {"__name__": "__main__", "gpf": gpf, "np": np, "pd": pd, "zlib": zlib})
    return names


def test_they_fuse_with_the_built_in_ones_on_remote_workers(cell, sample, tmp_path):
    packing = gpf.Packing(qualities=cell["Zlib"]())
    pipeline = gpf.germline(sample.reference, sample.first, sample.second, packing=packing)
    add, reads, parts = pipeline.add_process, pipeline["realigned"], pipeline["partitions"]
    good = add(cell["WellMapped"]("filter", reads, parts)).output
    add(cell["Coverage"]("coverage", good, parts))
    add(gpf.SAMWriterProcess("all", reads, parts, tmp_path / "all.bam"))
    add(gpf.SAMWriterProcess("good", good, parts, tmp_path / "good.bam"))
    assert pipeline.plan().shuffles == 1
    with gpf.local_client(cores=2, processes=2) as client:
        pipeline.run(client)

    rule = "mapq >= 30 && tlen < 450 && tlen > -450"
    expected = tool("samtools", "view", "-e", rule, tmp_path / "all.bam").splitlines()
    assert bam_records(tmp_path / "good.bam") == expected
    assert 0 < len(expected) < len(bam_records(tmp_path / "all.bam"))
    fields = pd.DataFrame([line.split("\t")[:10] for line in expected])
    counted = pipeline["coverage"].value.groupby("contig").bases.sum()
    assert counted.to_dict() == fields[9].str.len().groupby(fields[2]).sum().to_dict()


def test_reads_that_a_process_breaks_never_reach_a_kernel(client, sample):
    class Shift(gpf.PartitionProcess):
        def transform(self, partition):
            return partition.reads._replace(pos=partition.reads.pos + 10**6)

    pipeline = gpf.germline(sample.reference, sample.first, sample.second)
    pipeline.add_process(Shift("shift", pipeline["realigned"], pipeline["partitions"]))
    with pytest.raises(gpf.InputError, match=r"'shift', read .* past the end"):
        pipeline.run(client)


@pytest.fixture(scope="module")
def transformed(client, sample):
    """The reads that come of a function of reads."""
    earlier = gpf.Pipeline()
    lanes = gpf.FASTQPairBundle.defined("lanes", gpf.FileLoader.load_fastq_pair(sample.first))
    reads = earlier.add_process(gpf.BwaMemProcess("align", sample.reference, lanes)).output.keep()
    parts = earlier.add_process(gpf.ReadRepartitioner("partition", reads)).output
    earlier.run(client)

    def apply(function):
        class Own(gpf.PartitionProcess):
            def transform(self, partition):
                return function(partition.reads)

        with pytest.raises(gpf.PipelineError, match="takes its reads first"):
            Own("own", parts, reads)
        (pipeline := gpf.Pipeline()).add_process(Own("own", reads, parts))
        pipeline.run(client)
        with client.as_current():
            return pipeline["own"].to_pandas()

    return apply


def test_a_column_of_wider_numbers_is_narrowed(transformed):
    capped = transformed(lambda reads: reads._replace(mapq=reads.mapq.astype(int).clip(0, 20)))
    plain = transformed(lambda reads: reads)
    assert plain.mapq.max() > 20
    pd.testing.assert_frame_equal(capped, plain.assign(mapq=plain.mapq.clip(0, 20)))


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda reads: None, "not NoneType"),
        (lambda reads: reads._replace(mapq=reads.mapq[1:]), "mapq expected length"),
        (lambda reads: reads.to_pandas().drop(columns="tags"), "tags"),
        (lambda reads: reads.to_pandas().assign(mapq=600), "600 not in range"),
        (lambda reads: reads.to_pandas().assign(tlen=np.nan), "tlen has missing values"),
    ],
)
def test_a_slip_in_a_process_is_named(slip, cause, transformed):
    with pytest.raises(gpf.PipelineError, match=f"'own' must return Reads.*{cause}"):
        transformed(slip)


@pytest.fixture
def aligned(client, cell, sample, tmp_path):
    pipeline = gpf.align(
        sample.reference,
        sample.first,
        sample.second,
        output=tmp_path / "a.bam",
        chunk_bases=500_000,
        packing=gpf.Packing(names=cell["Zlib"]()),
    )
    pipeline["aligned"].keep()
    pipeline.run(client)
    with client.as_current():
        pipeline["aligned"].save(tmp_path / "saved")
        yield pipeline["aligned"]


def test_a_saved_bundle_loads_whole(cell, aligned, tmp_path):
    reads = gpf.FileLoader.load_bundle(tmp_path / "saved", codecs=[cell["Zlib"]()])
    loaded = gpf.SAMBundle.defined("loaded", reads)
    pd.testing.assert_frame_equal(loaded.to_pandas(), aligned.to_pandas())
    assert (loaded.header, reads.from_aligner, len(reads.chunks)) == (aligned.header, True, 4)
    with pytest.raises(gpf.InputError, match="exists"):
        aligned.save(tmp_path / "saved")


def test_a_saved_bundle_that_cannot_be_read_says_why(cell, aligned, tmp_path):
    folder, codecs = tmp_path / "saved", [cell["Zlib"]()]
    with pytest.raises(gpf.InputError, match="codec 'zlib'"):
        gpf.FileLoader.load_bundle(folder)
    (folder / "000001.arrow").write_bytes((folder / "000002.arrow").read_bytes())
    with pytest.raises(gpf.InputError, match=r"000001\.arrow: .*damaged"):
        gpf.SAMBundle.defined("x", gpf.FileLoader.load_bundle(folder, codecs)).to_pandas()
    manifest = folder / "bundle.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(gpf.InputError, match="newer gpfdask"):
        gpf.FileLoader.load_bundle(folder, codecs)
