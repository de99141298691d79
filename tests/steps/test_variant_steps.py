"""A user's steps on variants, in all three shapes, against the same work on one whole frame."""

import numpy as np
import pandas as pd
import pytest

import gpfdask as gpf
from gpfdask.steps.passes import schedule
from tests.support import tool, vcf_records

NEAR = 900


def with_class(variants):
    """Its new columns have no value at all, or only whole numbers, in some partitions."""
    late = variants.pos.where(variants.chrom == "chr1").where(variants.pos > 20_000)
    return variants.assign(LATE=late, KIND=late.map(lambda pos: "late", na_action="ignore"))


def with_neighbours(variants):
    chrom, pos = variants.chrom.to_numpy(), variants.pos.to_numpy()
    is_near = (chrom[:, None] == chrom) & (abs(pos[:, None] - pos) <= NEAR)
    return variants.assign(NEAR=is_near.sum(axis=1))


class Classed(gpf.PartitionProcess):
    def transform(self, partition):
        return with_class(partition.variants)


class ClassedChunks(gpf.ChunkProcess):
    def transform(self, chunk):
        return with_class(chunk.variants)


class Neighbours(gpf.PartitionProcess):
    def reach(self, longest_span):
        return NEAR

    def transform(self, partition):
        return with_neighbours(partition.variants)


class Frequency(gpf.KeyProcess):
    def keys(self, chunk):
        return pd.DataFrame({"key": chunk.variants.ref + ">" + chunk.variants.alt})

    def judge(self, group):
        return group.rows.assign(ALIKE=group.rows.groupby("key").key.transform("size"))

    def apply(self, chunk, verdicts):
        return chunk.variants.assign(ALIKE=verdicts.ALIKE)


class ShareOfQuality(gpf.PartitionProcess):
    surveys = True

    def survey(self, partition):
        return int(partition.variants.qual[partition.owned].round().sum())

    def transform(self, partition):
        return partition.variants.assign(WHOLE=partition.summary)


class Starts(gpf.PartitionProcess):
    """Counts the reads that start at each variant's position."""

    def transform(self, partition, sample):
        reads, variants = sample.reads, partition.variants
        contig = variants.chrom.map(sample.header.contigs.names.index).to_numpy(int)
        is_at = (reads.contig == contig[:, None]) & (
            reads.pos + 1 == variants.pos.to_numpy()[:, None]
        )
        return variants.assign(STARTS=is_at.sum(axis=1))


class Kinds(gpf.PartitionCollector):
    def collect(self, partition):
        return partition.variants.KIND.str.upper().to_frame()


class Owned(gpf.PartitionCollector):
    def collect(self, partition):
        return partition.variants[partition.owned]


def germline(sample, length=5_000, **options):
    return gpf.germline(
        sample.reference, sample.first, sample.second, partition_length=length, **options
    )


@pytest.fixture(scope="module")
def finished(sample, client):
    ready = germline(sample)
    add, variants, parts = ready.add_process, ready["variants"], ready["partitions"]
    classed = add(Classed("classed", variants, parts)).output.keep()
    add(Neighbours("neighbours", classed, parts))
    add(Kinds("kinds", classed, parts))
    add(ClassedChunks("chunks", variants))
    add(Frequency("frequency", variants))
    add(ShareOfQuality("share", variants, parts))
    add(Starts("starts", [variants, ready["recalibrated"].keep()], parts))
    ready.run(client)
    with client.as_current():
        yield ready


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False)


def test_they_fuse_with_the_caller_and_need_a_pass_only_for_a_halo_or_a_sum(finished):
    assert finished.plan().shuffles == 1
    steps = [step.name for step in finished.record.steps]
    (calling,) = [name for name in steps if "classed" in name and ":" not in name]
    assert "starts" in calling
    assert "neighbours" not in calling and "share" not in calling


@pytest.mark.parametrize("skip", [[], ["phase"]])
def test_they_share_the_callers_pass_unless_its_phase_sets_must_be_joined_first(
    sample, finished, skip
):
    ready = germline(sample, skip=skip)
    ready["partitions"].define(gpf.PartitionInfo.of(finished["variants"].header.contigs, 100_000))
    step = Classed("classed", ready["variants"], ready["partitions"])
    last = schedule([ready.processes["call"], step], 1000)[-1]
    assert last.name == ("call + classed" if skip else "classed")


@pytest.mark.parametrize("name", ["classed", "chunks"])
def test_a_new_field_has_one_type_in_all_partitions(name, finished):
    assert_same(finished[name].to_pandas(), with_class(finished["variants"].to_pandas()))
    fields = {field.key: field.type for field in finished[name].header.info}
    assert (fields["LATE"], fields["KIND"]) == ("Float", "String")


def test_the_next_step_sees_a_new_field_in_all_partitions(finished):
    expected = finished["classed"].to_pandas().KIND.str.upper().to_frame()
    assert_same(finished["kinds"].value, expected)


def test_each_record_of_a_gvcf_is_owned_where_partitions_end_off_the_grid(finished, sample, client):
    reads, add = finished["recalibrated"], (pipeline := gpf.Pipeline()).add_process
    info = gpf.PartitionInfo.of(reads.header.contigs, 100_000).split_at({0: [10_100, 20_100]})
    parts = gpf.PartitionInfoBundle.defined("parts", info)
    gvcf = add(gpf.HaplotypeCallerProcess("call", sample.reference, reads, parts, gvcf=True)).output
    owned = add(Owned("owned", gvcf.keep(), parts)).output
    pipeline.run(client)
    assert_same(owned.value, gvcf.to_pandas())


def test_a_variant_is_not_lost_far_beyond_the_reach(finished, client):
    class Far(Neighbours):
        def transform(self, partition):
            return partition.variants.assign(pos=partition.variants.pos % 100 + 1)

    variants = finished["variants"]
    parts = gpf.PartitionInfoBundle.defined("parts", variants.value.info)
    (pipeline := gpf.Pipeline()).add_process(Far("far", variants, parts))
    with pytest.raises(gpf.PipelineError, match="out of its partition"):
        pipeline.run(client)


def test_a_halo_of_variants(finished):
    expected = with_neighbours(finished["classed"].to_pandas())
    assert expected.NEAR.max() > 2
    assert_same(finished["neighbours"].to_pandas(), expected)


def test_keys_and_sums_span_the_genome(finished):
    variants = finished["variants"].to_pandas()
    alike = variants.groupby(["ref", "alt"]).pos.transform("size")
    assert_same(finished["frequency"].to_pandas(), variants.assign(ALIKE=alike))
    assert set(finished["share"].to_pandas().WHOLE) == {variants.qual.round().sum()}


def test_variants_and_reads_together(finished, sample, client, tmp_path):
    writing = gpf.Pipeline()
    parts = gpf.PartitionInfoBundle.defined("parts", finished["variants"].value.info)
    writing.add_process(
        gpf.SAMWriterProcess("bam", finished["recalibrated"], parts, tmp_path / "a.bam")
    )
    writing.run(client)
    places = [
        tuple(x.split("\t")[2:4]) for x in tool("samtools", "view", tmp_path / "a.bam").splitlines()
    ]
    found = finished["starts"].to_pandas()
    assert found.STARTS.tolist() == [
        places.count((v.chrom, str(v.pos))) for v in found.itertuples()
    ]
    assert found.STARTS.any()


def test_variants_of_other_partitions_are_dealt_anew(finished, client):
    variants, pipeline = finished["classed"], gpf.Pipeline()
    info = gpf.PartitionInfo.of(variants.header.contigs, 7_000)
    pipeline.add_process(Neighbours("near", variants, gpf.PartitionInfoBundle.defined("p", info)))
    pipeline.run(client)
    assert_same(pipeline["near"].to_pandas(), finished["neighbours"].to_pandas())


def test_an_inserted_step_is_what_is_written(sample, client, tmp_path):
    class Doubt(gpf.PartitionProcess):
        def transform(self, partition):
            variants = partition.variants
            return variants.assign(filter=np.where(variants.DP < 25, "Shallow", "PASS"))

    for length in 5_000, 1_000_000:
        ready = germline(sample, length, output=tmp_path / str(length), gvcf=True)
        ready.insert(Doubt("doubt", ready["variants"], ready["partitions"]))
        ready.run(client)
    cut, whole = (tmp_path / name / "variants.vcf.gz" for name in ("5000", "1000000"))
    assert vcf_records(cut) == vcf_records(whole)
    marked = tool("bcftools", "view", "-H", "-f", "Shallow", cut)
    assert marked and marked == tool("bcftools", "view", "-H", "-i", "INFO/DP<25", cut)


def test_a_step_of_ones_own_can_replace_the_caller(sample, client, tmp_path):
    class FirstBases(gpf.PartitionProcess):
        def transform(self, partition):
            contig, start, _ = partition.spans
            genome, names = partition.genome, np.array(partition.header.contigs.names)
            ref = list(map(chr, genome.bases[genome.starts[contig] + start]))
            columns = {"chrom": names[contig], "pos": start + 1, "ref": ref, "alt": "<DEL>"}
            blank = {"id": None, "qual": 30.0, "filter": "PASS", "demo.GT": "0/1"}
            return pd.DataFrame(columns | blank)

    ready = germline(sample, 1_000_000, output=tmp_path)
    reads, parts = ready["recalibrated"], ready["partitions"]
    mine = FirstBases("mine", reads, parts, gpf.VCFBundle("mine"), reference=sample.reference)
    ready.replace("call", mine)
    ready.run(client)
    found = tool("bcftools", "query", "-f", "%CHROM:%POS [%GT]\n", tmp_path / "variants.vcf.gz")
    assert {"chr1:1 0/1", "chr2:1 0/1"} <= set(found.splitlines())


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda variants: None, "must return a dataframe of variants, not NoneType"),
        (lambda variants: variants.drop(columns="ref"), "'slip': .* lacks the column 'ref'"),
        (lambda variants: variants.assign(pos=variants.pos % 100 + 1), "out of its partition"),
        (lambda v: v.assign(X=1 if v.pos.min() < 5000 else "a"), "X as Integer and as String"),
    ],
)
def test_a_slip_is_named(slip, cause, finished, client):
    class Slip(gpf.ChunkProcess):
        def transform(self, chunk):
            return slip(chunk.variants)

    (pipeline := gpf.Pipeline()).add_process(Slip("slip", finished["variants"]))
    with pytest.raises(gpf.PipelineError, match=cause):
        pipeline.run(client)
