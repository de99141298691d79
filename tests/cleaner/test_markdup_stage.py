"""Duplicate marking from file to file, with Picard as the judge."""

import zlib

import pysam
import pytest

import gpfdask as gpf
from tests.alignments import (
    WHOLE_CONTIGS,
    bwa_mem,
    header_lines,
    indexed_copy,
    metrics_tables,
    picard_duplicates,
    rewritten,
    sorted_by_name,
    unordered,
    write,
)
from tests.support import bam_records, cli, shared, tool

VECTORS = "data/vectors/mark_duplicates"
LANES = {"a": "x", "b": "x", "c": "y"}  # and their libraries


def real(name, folder):
    source = shared(f"data/real/{name}")
    reference = indexed_copy(source / "ref.fa", folder)
    return bwa_mem(folder / "bwa.bam", reference, *sorted(source.glob("reads_?.fq.gz")))


@pytest.fixture(scope="module")
def simulated(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    reference = indexed_copy(sample.reference, folder)
    return bwa_mem(folder / "bwa.bam", reference, sample.first, sample.second)


def in_chunks(client, paths, folder, chunk_bytes):
    """The paths of the marked file and its metrics."""
    marked, metrics, pipeline = folder / "ours.bam", folder / "ours.txt", gpf.Pipeline()
    reads = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(paths, chunk_bytes=chunk_bytes))
    reads = pipeline.add_process(gpf.MarkDuplicateProcess("mark", reads, metrics=metrics)).output
    write(client, pipeline, reads, marked)
    return marked, metrics


def assert_same(ours, picards):
    assert unordered(ours[0]) == unordered(picards[0])
    assert metrics_tables(ours[1].read_text()) == metrics_tables(picards[1].read_text())


def duplicates(path):
    return [record for record in unordered(path) if int(record[1]) & pysam.FDUP]


@pytest.mark.parametrize("name", ["hg002", pytest.param("na12878", marks=pytest.mark.full)])
def test_real_reads_in_any_chunks(client, tmp_path, name):
    path = real(name, tmp_path)
    expected = picard_duplicates(path, tmp_path)
    assert duplicates(expected[0])
    for chunk_bytes in 10**9, 300_000:
        assert_same(in_chunks(client, path, tmp_path, chunk_bytes), expected)


def test_the_command_changes_only_flags_and_adds_only_its_program(simulated, tmp_path):
    ours = tmp_path / "ours.bam", tmp_path / "ours.txt"
    cli("markdup", simulated, "-o", ours[0], "--metrics", ours[1], "--partition-length", 10_000)
    assert_same(ours, picard_duplicates(simulated, tmp_path))
    *kept, added = header_lines(ours[0])
    assert (kept, added.split("\t")[1]) == (header_lines(simulated), "ID:gpfdask.markdup")
    assert tool("samtools", "idxstats", ours[0]) == tool("samtools", "idxstats", simulated)


def test_a_file_sorted_by_name(client, simulated, tmp_path):
    path = sorted_by_name(simulated, tmp_path / "by_name.bam")
    expected = picard_duplicates(path, tmp_path)
    for chunk_bytes in 10**9, 200_000:
        assert_same(in_chunks(client, path, tmp_path, chunk_bytes), expected)


def test_a_header_that_wrongly_claims_grouping_hides_no_duplicate(client, simulated, tmp_path):
    header = ["@HD\tVN:1.6\tGO:query", *header_lines(simulated)[1:]]
    path = rewritten(simulated, tmp_path / "claims.bam", header=header)
    expected = duplicates(in_chunks(client, simulated, tmp_path, 10**9)[0])
    assert duplicates(in_chunks(client, path, tmp_path, 200_000)[0]) == expected


def test_lanes_in_several_files_are_marked_by_library(client, simulated, tmp_path):
    def write_lane(lane):
        def own(record):
            record.set_tag("RG", lane)
            return record if zlib.crc32(record.query_name.encode()) % 3 == ord(lane) % 3 else None

        header = [line for line in header_lines(simulated) if not line.startswith("@RG")]
        header += [f"@RG\tID:{lane}\tSM:s\tLB:{LANES[lane]}", f"@CO\tlane {lane}"]
        return rewritten(simulated, tmp_path / f"{lane}.bam", own, header)

    lanes = [write_lane(lane) for lane in LANES]
    tool("samtools", "merge", "-p", (merged := tmp_path / "merged.bam"), *lanes)
    ours = in_chunks(client, lanes, tmp_path, 400_000)
    assert_same(ours, picard_duplicates(merged, tmp_path))
    assert {line for lane in lanes for line in header_lines(lane)} < set(header_lines(ours[0]))


def test_picards_edge_cases(client, tmp_path):
    for expected in sorted(shared(f"{VECTORS}/picard").glob("*.expected.sam")):
        source = expected.with_name(expected.name.replace(".expected", ""))
        marked, metrics = in_chunks(client, source, tmp_path, 500)
        assert [r[:11] for r in unordered(marked)] == [r[:11] for r in unordered(expected)]
        rows = expected.with_suffix(".metrics").read_text().splitlines()
        assert set(rows) <= set(metrics.read_text().splitlines())


def test_gatks_example(client, tmp_path):
    source = shared(f"{VECTORS}/gatk/example.chr1.1-1K.unmarkedDups.bam")
    gpf.markdup(source, tmp_path / "ours.sam", partition_length=WHOLE_CONTIGS).run(client)
    expected = shared(f"{VECTORS}/gatk/example.chr1.1-1K.markedDups.bam")
    assert [r[:2] for r in duplicates(tmp_path / "ours.sam")] == [
        r[:2] for r in duplicates(expected)
    ]


def test_from_fastq_all_records_of_a_duplicate_are_flagged(client, sample, tmp_path):
    with pysam.FastxFile(str(sample.reference)) as fasta:
        bases = next(fasta).sequence.upper()
    split, unmappable = bases[1000:1090] + bases[9000:9060], "N" * 150
    for path, seq in (tmp_path / "1.fq", split), (tmp_path / "2.fq", unmappable):
        path.write_text("".join(f"@{name}\n{seq}\n+\n{'5I' * 75}\n" for name in ("later", "first")))
    reads = tmp_path / "1.fq", tmp_path / "2.fq"
    gpf.germline(sample.reference, *reads, sample="s", output=tmp_path, keep="bam").run(client)
    assert len(bam_records(tmp_path / "s.bam")) == 6
    assert [record[0] for record in duplicates(tmp_path / "s.bam")] == ["later"] * 3
