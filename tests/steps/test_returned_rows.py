"""What a user's step returns arrives whole, is noted as dropped, or is refused."""

import numpy as np
import pandas as pd
import pytest

import gpfdask as gpf
from tests.support import bam_records

HEADER = "@SQ\tSN:a\tLN:4000\n@RG\tID:x\tSM:s\n@RG\tID:y\tSM:s\n"
STARTS = 101, 991, 1501, 2991


@pytest.fixture
def written(client, tmp_path):
    """The record of a run, and the BAM records, after a step on four reads in four partitions."""
    lines = (f"r{at}_ACG\t0\ta\t{at}\t60\t4M\t*\t0\t0\tACGT\tFFFF\tRG:Z:x\n" for at in STARTS)
    (path := tmp_path / "a.sam").write_text(HEADER + "".join(lines))
    reads = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(path))
    parts = gpf.PartitionInfoBundle.defined("p", gpf.PartitionInfo.of(reads.header.contigs, 1000))

    def run(change, shape=gpf.PartitionProcess, reach=0):
        class Own(shape):
            def reach(self, longest_span):
                return reach

            def transform(self, rows):
                return change(rows.reads.to_pandas())

        add = (pipeline := gpf.Pipeline()).add_process
        made = add(Own("own", reads, *[parts] * (shape is gpf.PartitionProcess))).output
        add(gpf.SAMWriterProcess("write", made, parts, tmp_path / "b.bam"))
        record = pipeline.run(client)
        return record, [line.split("\t") for line in bam_records(tmp_path / "b.bam")]

    return run


@pytest.mark.parametrize("shape", [gpf.ChunkProcess, gpf.PartitionProcess])
def test_a_column_named_as_a_tag_sets_it_and_any_other_is_noted(shape, written):
    def change(reads):
        # Its NaN makes floats of the whole numbers in some partitions only.
        early = reads.pos.astype(int).where(reads.pos != 990)
        return reads.assign(RX=reads.name.str[-3:], XP=early, helper=object())

    record, rows = written(change, shape)
    assert [row[11:] for row in rows] == [
        ["RG:Z:x", "RX:Z:ACG", *[f"XP:i:{at - 1}"] * (at != 991)] for at in STARTS
    ]
    assert ["'helper'" in note for note in record.notes] == [True]
    assert not any("helper" in key for key in record.counts["own"])


def test_another_read_group_is_written(written):
    _, rows = written(lambda reads: reads.assign(read_group=1))
    assert [row[11:] for row in rows] == [["RG:Z:y"]] * len(STARTS)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"read_group": 2}, "its read group is unknown"),
        ({"mate_contig": 1}, "its mate's contig is unknown"),
        ({"tags": "RX:Z:ACG"}, "its tags are not as in BAM"),
        ({"tags": b"RXZACG"}, "its tags are not as in BAM"),
        ({"tags": b"XBBs\x02\0\0\0\x01\0"}, "its tags are not as in BAM"),
        ({"seq": "acgt"}, "its bases are not upper-case letters"),
    ],
)
def test_reads_that_no_bam_could_hold_are_refused(columns, cause, written):
    with pytest.raises(gpf.InputError, match=f"'own', read .*{cause}"):
        written(lambda reads: reads.assign(**columns), gpf.ChunkProcess)


def test_a_read_moves_to_another_partition_only_within_the_reach(written):
    def shifted(reads):
        return reads.assign(pos=reads.pos + 20)

    _, rows = written(shifted, reach=20)
    assert [int(row[3]) for row in rows] == [at + 20 for at in STARTS]
    with pytest.raises(gpf.PipelineError, match="'own' moves 2 reads out of their partitions"):
        written(shifted)


def test_unplaced_reads_need_a_partition(written):
    with pytest.raises(gpf.PipelineError, match="has unplaced reads"):
        written(lambda reads: reads.assign(contig=-1, pos=-1, flag=4), gpf.ChunkProcess)


def test_duplicates_after_a_partition_step_are_those_before_it(client, sample):
    class Same(gpf.PartitionProcess):
        def transform(self, partition):
            return partition.reads

    lanes = gpf.FileLoader.load_fastq_pair(sample.first, sample.second)
    add = (pipeline := gpf.Pipeline()).add_process
    fastq = gpf.FASTQPairBundle.defined("reads", lanes)
    reads = add(gpf.BwaMemProcess("align", sample.reference, fastq)).output
    parts = add(gpf.ReadRepartitioner("parts", reads, partition_length=5_000)).output
    add(gpf.MarkDuplicateProcess("before", reads))
    add(gpf.MarkDuplicateProcess("after", add(Same("same", reads, parts)).output))
    counts = pipeline.run(client).counts
    with client.as_current():
        frames = [
            pipeline[name].to_pandas(columns=["name", "flag"]) for name in ("before", "after")
        ]
    before, after = (sorted(reads.name[reads.flag & 0xD04 == 0x400]) for reads in frames)
    assert before == after and len(before) > 100
    assert counts["before"] == counts["after"]


def test_columns_of_objects_keep_their_types_on_the_way_back(client, tmp_path):
    (path := tmp_path / "a.sam").write_text(f"{HEADER}r\t4\t*\t0\t0\t*\t*\t0\t0\tA\tF\n")
    reads = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(path))
    with client.as_current():
        frame = reads.to_pandas().assign(XN=pd.Series([7], dtype=object), XF=np.float32(2))
        back = gpf.SAMBundle.from_dask("back", frame, like=reads).to_pandas()
    assert back.tags.tolist() == ["XN:i:7\tXF:f:2.0"]
