"""Pipelines that a user wires from the public classes."""

import numpy as np
import pandas as pd
import pytest

import gpfdask as gpf


def test_the_papers_example(client, sample):
    reference, known = sample.reference, [sample.known_sites]
    fastq = gpf.FileLoader.load_fastq_pair(sample.first, sample.second)
    pairs = gpf.FASTQPairBundle.defined("fastqPair", fastq)
    aligned, deduped, realigned, recalibrated = map(
        gpf.SAMBundle.undefined, ["aligned", "deduped", "realigned", "recalibrated"]
    )
    info = gpf.PartitionInfoBundle.undefined("partitionInfo")
    result = gpf.VCFBundle.undefined("result")

    pipeline = gpf.Pipeline("myPipeline")
    add = pipeline.add_process
    add(gpf.BwaMemProcess.pair_end("bwa", reference, pairs, aligned))
    add(gpf.MarkDuplicateProcess("dedup", aligned, deduped))
    add(gpf.ReadRepartitioner("repartition", [deduped], info, partition_length=10_000))
    add(gpf.IndelRealignProcess("realign", reference, [deduped], info, [realigned]))
    add(
        gpf.BaseRecalibrationProcess(
            "bqsr", reference, [realigned], info, [recalibrated], known_sites=known
        )
    )
    add(gpf.HaplotypeCallerProcess("call", reference, [recalibrated], info, result))
    record = pipeline.run()

    assert record.plan.names == [["bwa"], ["dedup"], ["repartition"], ["realign", "bqsr", "call"]]
    scores = sample.compare(result.to_pandas()).sum()
    assert scores["right"] > 50 * (scores["missed"] + scores["false"] + 1)


class CapQuality(gpf.PartitionProcess):
    def transform(self, partition):
        frame = partition.reads.to_pandas()
        return frame.assign(mapq=frame.mapq.clip(upper=7))


class Misplace(gpf.PartitionProcess):
    def transform(self, partition):
        return partition.reads._replace(pos=partition.reads.pos + np.int32(1_000_000))


class Starts(gpf.PartitionCollector):
    def reach(self, longest_span):
        return 300

    def collect(self, partition):
        return partition.owned_reads().to_pandas()[["name", "flag", "contig", "pos", "mapq"]]


def with_own_processes(sample, kind):
    pipeline = gpf.Pipeline()
    pairs = gpf.FASTQPairBundle.defined("reads", gpf.FileLoader.load_fastq_pair(sample.first))
    aligned = pipeline.add_process(gpf.BwaMemProcess("align", sample.reference, pairs)).output
    info = pipeline.add_process(gpf.ReadRepartitioner("cut", aligned, partition_length=7000)).output
    changed = pipeline.add_process(kind("change", aligned.keep(), info)).output
    pipeline.add_process(Starts("starts", changed, info))
    return pipeline


def test_a_users_processes_are_fused_and_see_each_read_once(client, sample):
    pipeline = with_own_processes(sample, CapQuality)
    assert pipeline.run(client).plan.names[-1] == ["change", "starts"]
    found = pipeline["starts"].value
    expected = pipeline["align"].to_pandas()[found.columns]
    names = pipeline["align"].header.contigs.names
    expected["contig"] = pd.Index(names).get_indexer(expected.contig)
    expected["mapq"] = expected.mapq.clip(upper=7)
    found, expected = (
        f.sort_values(["name", "flag"], ignore_index=True) for f in (found, expected)
    )
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_a_users_impossible_reads_do_not_reach_the_kernels(client, sample):
    with pytest.raises(gpf.InputError, match=r"'change', read .* past the end of the contig"):
        with_own_processes(sample, Misplace).run(client)


def test_the_reads_are_packed_between_stages(client, sample):
    pipeline = with_own_processes(sample, CapQuality)
    pipeline.run(client)
    reads, blocks = pipeline["align"].to_pandas(), pipeline["align"].to_dask(packed=True).compute()
    assert blocks["count"].sum() == len(reads)
    assert blocks.seq.map(len).sum() < 0.26 * reads.seq.str.len().sum()


def test_pair_end_refuses_single_reads(client, sample):
    single = gpf.FASTQPairBundle.defined("reads", gpf.FileLoader.load_fastq_pair(sample.first))
    pipeline = gpf.Pipeline()
    pipeline.add_process(gpf.BwaMemProcess.pair_end("bwa", sample.reference, single))
    with pytest.raises(gpf.InputError, match="needs pairs"):
        pipeline.run(client)
