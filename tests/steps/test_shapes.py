"""Steps for each chunk, key and partition, put into a ready pipeline as a user would."""

import gzip

import numpy as np
import pandas as pd
import pytest

import gpfdask as gpf
from tests.support import bam_records, vcf_records

SMALL = {"chunk_bases": 150_000, "partition_length": 10_000}


class Unchanged(gpf.ChunkProcess):
    def transform(self, chunk):
        chunk.counts["reads"] += chunk.reads.size
        return chunk.reads.to_pandas().sort_values("seq")


class EvenTiles(gpf.ChunkProcess):
    def transform(self, chunk):
        reads = chunk.reads.to_pandas()
        return reads[reads.name.map(is_on_even_tile).astype(bool)]


class OneAtEachStart(gpf.KeyProcess):
    """Keeps the read with the lowest name of those that start at one place, and counts them."""

    def keys(self, chunk):
        reads = chunk.reads.to_pandas()
        reads = reads[reads.mapq > 0]
        key = reads.contig.astype(str) + ":" + reads.pos.astype(str)
        return pd.DataFrame({"key": key, "name": reads.name, "flag": reads.flag})

    def judge(self, group):
        rows = group.rows.sort_values(["name", "flag"])
        group.counts["starts"] += rows.key.nunique()
        return rows.assign(rivals=rows.groupby("key").key.transform("size")).drop_duplicates("key")

    def apply(self, chunk, verdicts):
        return chunk.reads.to_pandas().loc[verdicts.index].assign(mapq=verdicts.rivals)


def is_on_even_tile(name):
    return int(name.split(":")[4]) % 2 == 0


def germline(sample, folder=None, first=None, second=None, **options):
    files = sample.reference, first or sample.first, second or sample.second
    options |= {"output": folder, "keep": "bam"} if folder else {}
    return gpf.germline(*files, sample="s", known_sites=sample.known_sites, **SMALL | options)


def results(folder):
    return vcf_records(folder / "variants.vcf.gz"), bam_records(folder / "s.bam")


@pytest.fixture(scope="module")
def usual(sample, client, tmp_path_factory):
    germline(sample, folder := tmp_path_factory.mktemp("usual")).run(client)
    return results(folder)


@pytest.mark.parametrize("where", ["reads", "aligned"])
def test_a_step_that_changes_nothing_changes_no_record(where, usual, sample, client, tmp_path):
    ready = germline(sample, tmp_path)
    ready.insert(Unchanged("same", ready[where]))
    record = ready.run(client)
    assert results(tmp_path) == usual
    assert record.counts["same"] == {"reads": len(usual[1])}


def test_a_filter_before_alignment_equals_filtered_files(sample, client, tmp_path):
    ready = germline(sample, tmp_path / "step")
    ready.insert(EvenTiles("tiles", ready["reads"]))
    ready.run(client)

    (tmp_path / "reads").mkdir()
    files = [tmp_path / "reads" / path.name for path in (sample.first, sample.second)]
    for path, source in zip(files, (sample.first, sample.second), strict=True):
        lines = gzip.decompress(source.read_bytes()).decode().splitlines(True)
        records = ["".join(lines[at : at + 4]) for at in range(0, len(lines), 4)]
        path.write_bytes(gzip.compress("".join(filter(is_on_even_tile, records)).encode(), 1))
    germline(sample, tmp_path / "files", *files).run(client)
    assert results(tmp_path / "step") == results(tmp_path / "files")


def test_steps_keep_a_cohorts_samples_apart(client, tmp_path):
    class Seen(gpf.KeyProcess):
        def keys(self, chunk):
            return pd.DataFrame({"key": chunk.reads.to_pandas().name})

        def judge(self, group):
            return group.rows.assign(seen=group.rows.groupby("key").key.transform("size"))

        def apply(self, chunk, verdicts):
            return chunk.reads.to_pandas().assign(XN=verdicts.seen)

    class Sized(gpf.PartitionProcess):
        surveys = True

        def survey(self, partition):
            return int(partition.owned.sum())

        def transform(self, partition):
            return partition.reads.to_pandas().assign(XT=partition.summary)

    sizes, reads = (3, 0, 2), []
    for number, size in enumerate(sizes):
        lines = (f"r\t0\ta\t{1 + 1000 * n}\t60\t1M\t*\t0\t0\tA\tF\n" for n in range(size))
        (path := tmp_path / f"{number}.sam").write_text("@SQ\tSN:a\tLN:3000\n" + "".join(lines))
        reads.append(gpf.SAMBundle.defined(f"reads {number}", gpf.FileLoader.load_sam(path)))
    add = (pipeline := gpf.Pipeline()).add_process
    info = gpf.PartitionInfo.of(reads[0].header.contigs, 1000)
    add(Sized("sized", reads, gpf.PartitionInfoBundle.defined("parts", info)))
    pipeline.insert(Seen("seen", pipeline["reads"]))
    pipeline.run(client)
    with client.as_current():
        found = [one.to_pandas().tags.tolist() for one in pipeline["sized"]]
    assert found == [[f"XN:i:{size}\tXT:i:{size}"] * size for size in sizes]


def test_a_step_for_each_key_equals_one_groupby(sample, client):
    lanes = gpf.FileLoader.load_fastq_pair(sample.first, sample.second)
    add = (pipeline := gpf.Pipeline()).add_process
    reads = gpf.FASTQPairBundle.defined("reads", lanes)
    aligned = add(gpf.BwaMemProcess("align", sample.reference, reads, chunk_bases=1)).output.keep()
    add(OneAtEachStart("one", aligned))
    record = pipeline.run(client)
    assert len(aligned.value.chunks) > 8  # so there are several buckets

    columns = ["contig", "pos", "name", "flag", "mapq"]
    with client.as_current():
        given, found = (pipeline[name].to_pandas()[columns] for name in ("align", "one"))
    given = given[given.mapq > 0].sort_values(columns)
    sizes = given.groupby(columns[:2], observed=True).pos.transform("size")
    expected = given.assign(mapq=sizes).drop_duplicates(columns[:2])
    assert found.sort_values(columns).to_numpy().tolist() == expected.to_numpy().tolist()
    assert record.counts["one"] == {"starts": len(expected)} and sizes.max() > 2


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (lambda reads: reads[["name"]], "must return a dataframe with the column 'key'"),
        (lambda reads: reads.assign(key=reads.name.where(reads.pos > 500))[["key"]], "is missing"),
        (lambda reads: reads[["cigar"]].set_axis(["key"], axis=1), "must be a number or text"),
    ],
)
def test_a_slip_in_the_keys_is_named(keys, cause, sample, client):
    class Slip(OneAtEachStart):
        def keys(self, chunk):
            return keys(chunk.reads.to_pandas())

    ready = germline(sample)
    ready.insert(Slip("slip", ready["aligned"]))
    with pytest.raises(gpf.PipelineError, match=cause):
        ready.run(client)


def test_removing_steps_equals_skipping_them(sample, client, tmp_path):
    ready = germline(sample, tmp_path / "removed")
    ready.remove("markdup")
    ready.remove("realign")
    ready.run(client)
    germline(sample, tmp_path / "skipped", skip=["markdup", "realign"]).run(client)
    assert results(tmp_path / "removed") == results(tmp_path / "skipped")


def test_a_replacement_fills_the_same_resource(sample, client, tmp_path):
    ready = germline(sample, tmp_path)
    ready.replace("markdup", Unchanged("mine", ready["aligned"]))
    assert ready.processes["mine"].output is ready["deduplicated"]
    ready.run(client)
    assert not any(int(line.split("\t")[1]) & 0x400 for line in results(tmp_path)[1])


def test_an_inserted_partition_step_feeds_the_caller_in_the_same_shuffle(usual, sample, client):
    class FirstContig(gpf.PartitionProcess):
        def transform(self, partition):
            return partition.reads.take(partition.reads.contig == 0)

    ready = germline(sample)
    ready.insert(FirstContig("first", ready["recalibrated"], ready["partitions"]))
    assert ready.plan().shuffles == 1
    record = ready.run(client)
    on_first = [line for line in usual[0] if line.startswith("chr1\t")]
    assert record.counts["call"]["variants"] == len(on_first) < len(usual[0])


def test_an_edit_that_cannot_work_is_refused_and_changes_nothing(sample):
    ready = germline(sample)
    parts, before = ready["partitions"], ready.plan()
    edits = {
        "cannot come before 'markdup'": lambda: ready.insert(
            gpf.PartitionProcess("early", ready["aligned"], parts)
        ),
        "'early' takes aligned reads or variants, not the FASTQPairBundle": lambda: ready.insert(
            gpf.PartitionProcess("early", ready["reads"], parts)
        ),
        "so its output cannot be the VCFBundle": lambda: ready.insert(
            Unchanged("mine", ready["aligned"], gpf.VCFBundle("calls"))
        ),
        "use add_process": lambda: ready.insert(
            gpf.PartitionCollector("count", ready["realigned"], parts)
        ),
        "two processes are named 'call'": lambda: ready.insert(Unchanged("call", ready["aligned"])),
        "'markdup' reads its 'aligned'": lambda: ready.remove("align"),
        "no process is named 'dedup'; there are align": lambda: ready.remove("dedup"),
        "makes 1 SAMBundle, not 1 VCFBundle": lambda: ready.replace(
            "call", Unchanged("mine", ready["realigned"])
        ),
        "which 'markdup' makes": lambda: ready.replace(
            "markdup", Unchanged("mine", ready["deduplicated"])
        ),
    }
    for cause, edit in edits.items():
        with pytest.raises(gpf.PipelineError, match=cause):
            edit()
        assert ready.plan() == before


def test_a_halo_holds_every_read_unless_the_step_downsamples(client, tmp_path):
    class Nearby(gpf.PartitionCollector):
        def reach(self, longest_span):
            return 500

        def collect(self, partition):
            return partition.reads.size

    class Sampled(Nearby):
        downsamples = True

    starts = np.random.default_rng(1).integers(800, 900, 20_000).tolist()
    lines = [
        f"r{n}\t0\ta\t{start}\t60\t4M\t*\t0\t0\tACGT\tFFFF\n" for n, start in enumerate(starts)
    ]
    (path := tmp_path / "deep.sam").write_text("@SQ\tSN:a\tLN:2000\n" + "".join(lines))
    reads = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(path))
    add = (pipeline := gpf.Pipeline()).add_process
    options = {"partition_length": 1000, "most_reads": 10**5}
    parts = add(gpf.ReadRepartitioner("partition", reads, **options)).output
    whole, sampled = (add(kind(kind.__name__, reads, parts)).output for kind in (Nearby, Sampled))
    pipeline.run(client)
    assert whole.value == [len(starts)] * 2
    assert sampled.value[0] == sampled.value[1] < len(starts) / 10
