import gc
import io

import numpy as np
import pandas as pd
import pysam
import pytest

import gpfdask as gpf
import gpfdask.regions as gl
from gpfdask.formats import text, vcf_text
from gpfdask.workflows import experiments
from tests.support import shared, tool

VCF = """##fileformat=VCFv4.3
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT Zoë b
c1 5 rs1 AT A 9.5 PASS . GT:DP:GQ 0/1:7:30 1|1:.:9

c1 9 . C G,T . . . GT:GQ:DP 1/2:3:4 ./1
c2 1 . C <NON_REF> . . END=40 DP 3 .
c2 50 . C T . . . GT 1 0/1/1
""".replace(" ", "\t")
same = np.testing.assert_array_equal


@pytest.mark.parametrize(
    "saved", [VCF, "\ufeff" + VCF.replace("\n", "\r\n")], ids=["plain", "windows"]
)
def test_genotypes_of_odd_records(saved, tmp_path):
    (path := tmp_path / "a.vcf").write_bytes(saved.encode())
    (scratch := tmp_path / "scratch").mkdir()
    cohort, nan = experiments.genotypes(path, scratch), np.nan
    same(cohort.assays["genotype"], [[1, 2], [2, nan], [nan, nan], [1, 2]])
    same(cohort.assays["depth"], [[7, nan], [4, nan], [3, nan], [nan, nan]])
    assert cohort.assays["quality"]["c1:9_C/G,T", "Zoë"] == 3
    assert cohort.row_ranges.to_numpy().tolist()[::2] == [["c1", 4, 6], ["c2", 0, 40]]
    same(cohort.row_data.qual, [9.5, nan, nan, nan])
    del cohort
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t./1", "", "line 5 .* should have 11 columns"),
        ("1/2:", "1/x:", "line 5 .* '1/x' is no value for GT"),
        ("9.5", "high", "line 3 .* 'high' is no value for QUAL"),
        ("\tFORMAT\tZoë\tb", "", "names no sample"),
    ],
)
def test_a_bad_vcf_is_refused(old, new, message, tmp_path):
    (path := tmp_path / "a.vcf").write_text(VCF.replace(old, new), encoding="utf-8")
    with pytest.raises(gpf.InputError, match=message):
        experiments.genotypes(path).assays["genotype"].compute()


def test_a_vcf_without_records_and_one_that_changes(tmp_path):
    (path := tmp_path / "a.vcf").write_text(VCF, encoding="utf-8")
    cohort = experiments.genotypes(path)
    path.write_text(VCF[: VCF.index("c1")], encoding="utf-8")
    assert experiments.genotypes(path).assays["depth"].compute().shape == (0, 2)
    with pytest.raises(gpf.InputError, match="has changed"):
        cohort.assays["depth"].compute()


def test_genotypes_of_a_real_trio_are_what_htslib_reads(monkeypatch):
    monkeypatch.setattr(vcf_text, "CHUNK_BYTES", 1)
    monkeypatch.setattr(text, "BLOCK", 1 << 12)
    cohort = experiments.genotypes(path := shared("data/real/trio/gatk.joint.vcf.gz"))
    assert len(cohort.assays["depth"].tree.seed.parts) > 1
    with pysam.VariantFile(str(path)) as file:
        records = list(file)
        assert list(cohort.col_data.index) == list(file.header.samples)
    calls = [list(record.samples.values()) for record in records]
    copies = [
        [None if None in c["GT"] else np.count_nonzero(c["GT"]) for c in row] for row in calls
    ]
    depths = np.array([[call.get("DP") for call in row] for row in calls], float)
    same(cohort.assays["genotype"], np.array(copies, float))
    same(cohort.assays["depth"][::-3, [2, 0]], depths[::-3, [2, 0]])
    same(cohort.row_data.stop, [record.stop for record in records])


@pytest.fixture(scope="module")
def run(sample, client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    pipeline = gpf.germline(
        sample.reference, sample.first, sample.second, output=folder, keep="bam"
    )
    with client.as_current():
        pipeline.run()
    return pipeline, next(folder.glob("*.bam"))


def test_genotypes_of_a_pipelines_calls(run, client):
    with client.as_current():
        calls, cohort = run[0]["variants"].to_pandas(), experiments.genotypes(run[0]["variants"])
        (name,) = cohort.col_data.index
        assert len(calls) > 20
        same(cohort.assays["genotype"][:, name], calls[f"{name}.GT"].str.count("[1-9]"))
        same(cohort.assays["depth"][:, name], calls[f"{name}.DP"])


@pytest.mark.parametrize("least_mapq", [0, 60])
def test_coverage_is_that_of_samtools(least_mapq, run):
    binned = experiments.coverage(run[1], 700, least_mapq=least_mapq)
    printed = tool("samtools", "depth", "-aa", "-Q", least_mapq, run[1])
    depths = pd.read_csv(io.StringIO(printed), sep="\t", names=["chr", "pos", "depth"])
    bins = depths.groupby(["chr", (depths.pos - 1) // 700], sort=False)
    np.testing.assert_allclose(binned.assays["depth"][:, 0], bins.depth.mean())
    same(binned.row_data.stop, bins.pos.max())


def sam(path, groups, *reads, length=25):
    header = [f"@SQ SN:c LN:{length}", *(f"@RG ID:{key} SM:{name}" for key, name in groups.items())]
    lines = [
        f"r {flag} c {pos} 9 {cigar} * 0 0 * * {tag}".strip() for flag, pos, cigar, tag in reads
    ]
    path.write_text("\n".join([*header, *lines, ""]).replace(" ", "\t"))
    return path


def test_coverage_has_a_column_for_each_sample(tmp_path):
    both = sam(
        tmp_path / "both.sam",
        {"1": "a", "2": "b"},
        (0, 1, "5M5D5M", "RG:Z:1"),
        (0, 21, "5M", "RG:Z:2"),
        (1024, 1, "9M", "RG:Z:2"),
    )
    more = sam(tmp_path / "more.sam", {"3": "a"}, (0, 1, "2M", "RG:Z:3"))
    bare = sam(tmp_path / "bare.sam", {}, (0, 11, "1M", ""))
    bundle = gpf.SAMBundle.defined("more", gpf.FileLoader.load_sam(more))
    depths = experiments.coverage([both, bundle, bare], 10).assays["depth"].to_pandas()
    assert depths.to_dict("list") == {"a": [0.7, 0.5, 0], "b": [0, 0, 1], "bare": [0, 0.1, 0]}
    other = sam(tmp_path / "other.sam", {}, length=2 * 10**8)
    for inputs, size, message in [
        ([both, both], 10, "given twice"),
        ([both, other], 10, "contigs"),
        (both, 0.5, "whole number"),
        (other, 1, "200,000,000 bins"),
    ]:
        with pytest.raises(gpf.InputError, match=message):
            experiments.coverage(inputs, size)


def test_a_region_map_equals_plain_counting(client):
    random = np.random.default_rng(0)
    genes = pd.DataFrame({"chr": random.choice(["1", "2"], 30), "start": np.arange(30) * 40})
    genes = genes.assign(stop=genes.start + 50, gene=[f"g{number}" for number in range(30)])
    genes = pd.concat([genes, genes[:2]])
    peaks = pd.DataFrame({"chr": "1", "start": random.integers(1200, size=90)})
    peaks = peaks.assign(stop=peaks.start + 9, signal=random.random(90), cell=list("abc") * 30)
    cells = pd.DataFrame({"cell": [["a"], ["b"], ["c"]]}, list("abc"))
    with client.as_current():
        reference = gl.from_pandas(genes).to_GMQLDataset()
        signals = gl.from_pandas(peaks, cells, sample_name="cell").to_GMQLDataset()
        mapped = reference.map(signals, {"top": gl.MAX("signal"), "all": gl.BAG("signal")})
        found = experiments.region_map(mapped, names="EXP.cell")
        covered = experiments.region_map(mapped.reg_select(mapped.top > 0), ["top"])
        with pytest.raises(gpf.InputError, match="no numeric field 'all'"):
            experiments.region_map(mapped, ["all"])
        with pytest.raises(gpf.InputError, match="no count of a map"):
            experiments.region_map(reference)
    assert (found.shape, list(found.assays)) == ((32, 3), ["count_REF_EXP", "top"])
    assert sorted(found.row_data.gene) == sorted(genes.gene)
    for row, gene in enumerate(found.row_data.itertuples()):
        near = peaks[
            (peaks.chr == gene.chr) & (peaks.start < gene.stop) & (peaks.stop > gene.start)
        ]
        expected = near.groupby("cell").signal.agg(["size", "max"]).reindex(list("abc"))
        same(found.assays["count_REF_EXP"][row, list("abc")], expected["size"].fillna(0))
        same(found.assays["top"][row, list("abc")], expected["max"])
    tops = found.assays["top"].compute()
    assert covered.shape[0] == (tops > 0).any(1).sum() < 32
    assert np.nansum(covered.assays["top"]) == pytest.approx(np.nansum(tops))


def test_a_region_map_tells_its_count_from_fields_named_alike(client):
    genes = pd.DataFrame({"chr": "1", "start": [0, 100], "stop": [50, 150], "count_of_exons": 3})
    peaks = pd.DataFrame({"chr": "1", "start": [1, 2, 101], "stop": [9, 9, 109], "cell": [*"aab"]})
    with client.as_current():
        reference = gl.from_pandas(genes).to_GMQLDataset()
        signals = gl.from_pandas(peaks, sample_name="cell").to_GMQLDataset()
        found = experiments.region_map(reference.map(signals, {"count_of_peaks": gl.COUNT()}))
    assert list(found.assays) == ["count_REF_EXP", "count_of_peaks"]
    same(found.assays["count_of_peaks"], [[2, 0], [0, 1]])
