"""Reads and variants through plain Dask and back, against samtools and bcftools."""

import dask.dataframe as dd
import pandas as pd
import pysam
import pytest

import gpfdask as gpf
from gpfdask.bundles import dataframes
from tests.alignments import write
from tests.support import bam_records, shared, tool, vcf_records

REGIONS = ["chr1:5,001-12,000", "chr3", "chr1:30001-30001"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(scope="module")
def done(client, sample, folder):
    options = {"gvcf": True, "keep": "bam", "partition_length": 10_000}
    pipeline = gpf.germline(sample.reference, sample.first, sample.second, output=folder, **options)
    pipeline["recalibrated"].keep()
    pipeline["partitions"].keep()
    pipeline.run(client)
    return pipeline


@pytest.fixture(autouse=True)
def on_the_cluster(client):
    with client.as_current():
        yield


@pytest.fixture
def reads(done):
    return done["recalibrated"]


@pytest.fixture
def bam(done, folder):
    return next(folder.glob("*.bam"))


def loaded(path):
    return gpf.SAMBundle.defined("file", gpf.FileLoader.load_sam(path, chunk_bytes=300_000))


def written(client, variants, path):
    (pipeline := gpf.Pipeline()).add_process(gpf.VCFWriterProcess("write", variants, path))
    pipeline.run(client)
    return path


def through_dask(frame, key, folder):
    """Shuffle, merge, index and store a frame, and lose or add nothing."""
    counts = frame.groupby(key).size().rename("count").to_frame().reset_index()
    frame = frame.shuffle(key).merge(counts, on=key).drop(columns="count").set_index(key)
    frame.to_parquet(folder)
    return dd.read_parquet(folder)


def test_to_pandas_is_a_step_that_can_be_watched(done, reads):
    for bundle in reads, done["variants"]:
        run = gpf.start(bundle.to_pandas)
        pd.testing.assert_frame_equal(
            run.result(), bundle.to_dask().compute().reset_index(drop=True)
        )
        assert run.progress == ("fetch rows", *[bundle.to_dask().npartitions] * 2)


def test_partitions_and_divisions_follow_the_partition_info(done, reads):
    for frame in reads.to_dask(columns=["pos"]), done["variants"].to_dask(), done["gvcf"].to_dask():
        assert frame.divisions[:3] == (0, 10_000, 20_000)
        edges = frame.map_partitions(lambda part: pd.Series([part.index])).compute()
        for number, index in enumerate(edges):
            first, last = frame.divisions[number : number + 2]
            assert index.is_monotonic_increasing
            assert ((first <= index) & (index < last + (number + 1 == len(edges)))).all()
    assert reads.to_dask().npartitions == len(done["partitions"].value)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_regions_and_filters_give_the_reads_of_samtools(reads, bam, is_sorted):
    reads = reads if is_sorted else loaded(bam)
    frame = reads.to_dask(regions=REGIONS, columns=["name"], tags=["NM"])
    lines = tool("samtools", "view", "-M", "-e", "[NM]>0", bam, *REGIONS).splitlines()
    assert frame[frame.NM > 0].name.compute().tolist() == [line.split()[0] for line in lines]
    assert len(lines) > 100 and (not is_sorted or frame.npartitions < len(reads.value.chunks))
    whole = reads.to_dask()
    assert len(whole[whole.contig == "chr2"]) == int(tool("samtools", "view", "-c", bam, "chr2"))


def test_only_the_columns_and_regions_of_a_query_are_unpacked(reads, monkeypatch):
    unpack, asked, frame = dataframes.unpack, [], reads.to_dask(tags=["NM"])

    def watched(table, packing, columns):
        asked.extend([set(columns)] * bool(len(table)))
        return unpack(table, packing, columns)

    monkeypatch.setattr(dataframes, "unpack", watched)
    for query, columns in [
        (lambda: len(frame), set()),
        (lambda: frame[frame.NM > 0].groupby("contig").end.max().compute(), {"tags", "cigar"}),
        (lambda: frame.seq.str.len().sum().compute(), {"seq"}),
    ]:
        asked.clear()
        query()
        assert asked == [columns] * frame.npartitions
    asked.clear()
    assert len(frame.mapq.loc[15_000:16_000].compute()) > 100 and len(asked) == 1


def test_reads_come_back_whole_and_give_the_same_calls(
    client, sample, folder, reads, bam, tmp_path
):
    frame = through_dask(reads.to_dask(tags=["NM", "MD"]), "name", tmp_path / "parquet")
    back, pipeline = gpf.SAMBundle.from_dask("back", frame, like=reads), gpf.Pipeline()
    parts = pipeline.add_process(gpf.ReadRepartitioner("partition", back)).output
    calls = pipeline.add_process(gpf.HaplotypeCallerProcess("call", sample.reference, back, parts))
    pipeline.add_process(gpf.VCFWriterProcess("vcf", calls.output, tmp_path / "a.vcf.gz"))
    pipeline.add_process(gpf.SAMWriterProcess("bam", back, parts, tmp_path / "a.bam"))
    pipeline.run(client)
    assert bam_records(tmp_path / "a.bam") == bam_records(bam)
    assert vcf_records(tmp_path / "a.vcf.gz") == vcf_records(folder / "variants.vcf.gz")


def test_a_filtered_shuffle_is_written_as_samtools_filters(client, bam, tmp_path):
    frame = (reads := loaded(bam)).to_dask().shuffle("name")
    kept = gpf.SAMBundle.from_dask("kept", frame[frame.flag & 16 == 0], like=reads)
    write(client, gpf.Pipeline(), kept, tmp_path / "a.bam")
    assert tool("samtools", "view", tmp_path / "a.bam") == tool("samtools", "view", "-F16", bam)
    with pytest.raises(gpf.InputError, match="this is an input"):
        write(client, gpf.Pipeline(), kept, bam)


def test_gatks_bam_comes_back_bit_for_bit():
    reads = loaded(shared("data/vectors/apply_bqsr/expected.bam"))
    back = gpf.SAMBundle.from_dask("back", reads.to_pandas(tags=["NM", "MQ"]), like=reads)
    one, other = (
        gpf.Reads.concat([dataframes.unpack(c.compute(), b.packing) for c in b.chunks]).sorted()
        for b in (reads.value, back.value)
    )
    assert one.to_arrow() == other.to_arrow() and one.size > 1000


def test_a_region_may_have_another_name_of_its_chromosome(reads, caplog):
    caplog.set_level("WARNING")
    expected = reads.to_pandas(regions="chr1:1001-1100")
    assert len(expected) and reads.to_pandas(regions="1:1001-1100").equals(expected)
    assert "'1' as 'chr1'" in caplog.text


def test_nothing_is_lost_unasked(done, reads):
    with pytest.raises(gpf.InputError, match="lacks seq, tags"):
        gpf.SAMBundle.from_dask("x", reads.to_dask().drop(columns=["seq", "tags"]), reads)
    with pytest.raises(gpf.InputError, match="no place for the column 'weight'"):
        gpf.SAMBundle.from_dask("x", reads.to_dask().assign(weight=1), reads)
    frame = (variants := done["variants"]).to_dask().drop(columns="QD")
    with pytest.raises(gpf.InputError, match="lacks 'QD'"):
        gpf.VCFBundle.from_dask("x", frame, variants)
    assert "QD" not in gpf.VCFBundle.from_dask("x", frame, variants, drop=True).to_pandas()


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"regions": "chr99:1-5"}, "neither a contig"),
        ({"regions": "chr1:0-5"}, "holds no base"),
        ({"regions": "chr1:36001-36001"}, "holds no base"),
        ({"columns": ["chrom"]}, "no column 'chrom'"),
        ({"tags": ["NM:x"]}, "is no tag"),
    ],
)
def test_a_bad_choice_is_refused(reads, choice, message):
    with pytest.raises(gpf.InputError, match=message):
        reads.to_dask(**choice)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [pytest.param("variants", "variants.*z", marks=pytest.mark.full), ("gvcf", "*.g.vcf.gz")],
)
def test_variants_come_back_whole(client, done, folder, name, pattern, tmp_path):
    variants, path = done[name], next(folder.glob(pattern))
    frame = through_dask(variants.to_dask(), "ref", tmp_path / "parquet")
    back = gpf.VCFBundle.from_dask("back", frame, like=variants)
    assert vcf_records(written(client, back, tmp_path / "a.vcf.gz")) == vcf_records(path)
    regions = ",".join(region.replace(",", "") for region in REGIONS)
    places = tool("bcftools", "query", "-r", regions, "-f", "%CHROM %POS\n", path).splitlines()
    found = variants.to_pandas(regions=REGIONS, columns=["chrom", "pos"])
    assert sorted(f"{chrom} {pos}" for chrom, pos in found.to_numpy()) == sorted(places)


@pytest.mark.filterwarnings("ignore:Merging dataframes")  # of two kinds of strings
def test_a_merged_annotation_and_a_new_filter_are_written(client, done, tmp_path):
    genes = pd.DataFrame({"chrom": ["chr2"], "GENE": ["ABC"]})
    frame = done["variants"].to_dask(lists=True).merge(genes, how="left", on="chrom")
    frame = frame.assign(filter=frame["filter"].where(frame.DP > 30, "Shallow"))
    back = gpf.VCFBundle.from_dask("back", frame, like=done["variants"])
    with pysam.VariantFile(str(written(client, back, tmp_path / "a.vcf"))) as file:
        assert "Shallow" in file.header.filters and "GENE" in file.header.info
        records = list(file)
    assert all(("GENE" in record.info) == (record.chrom == "chr2") for record in records)
    assert all(("Shallow" in record.filter) == (record.info["DP"] <= 30) for record in records)
    assert len(records) == len(frame) > 20


def test_a_pandas_frames_objects_become_fields_of_their_own_types(done):
    frame = (variants := done["variants"]).to_pandas()
    frame["SEEN"] = pd.Series([True, None], dtype=object)
    frame["SIZES"] = pd.Series([None, [1, 2]], dtype=object)
    back = gpf.VCFBundle.from_dask("back", frame[::-1].set_index("pos"), like=variants)
    assert [field[:3] for field in back.header.info[-2:]] == [
        ("SEEN", "0", "Flag"),
        ("SIZES", ".", "Integer"),
    ]
    found = back.to_pandas()
    assert found.pos.equals(frame.pos) and found.SEEN.sum() == 1 and found.SIZES[1] == "1,2"
