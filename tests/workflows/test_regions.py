"""A pipeline's results as regions, against what other programs make of its files."""

import pytest

import gpfdask as gpf
import gpfdask.regions as gl
from tests.support import tool


@pytest.fixture(scope="module")
def pipeline(client, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "targets.bed").write_text("chr1\t0\t9000\nchr1\t9000\t20000\nchr2\t500\t7000\n")
    targets = gl.load_from_file(folder / "targets.bed")
    pipeline = gpf.germline(
        sample.reference,
        sample.first,
        sample.second,
        output=folder,
        keep="bam",
        partition_length=5000,
    )
    add = pipeline.add_process
    reads, partitions = pipeline["recalibrated"], pipeline["partitions"]
    depth = add(gpf.CoverageRegionsProcess("depth", reads, partitions)).output.keep()
    counts = add(gpf.RegionQueryProcess("counts", targets.map, pipeline["variants"])).output.keep()

    def thin(counts, depth):
        return counts.join(depth.reg_select(depth.depth < 20), [gl.DL(0)], "INT")

    add(gpf.RegionQueryProcess("thin", thin, [counts, depth], folder=folder / "thin"))
    pipeline.run(client)
    pipeline.folder = folder
    return pipeline


def rows(frame, *fields):
    return sorted(map(tuple, frame.regs[["chr", "start", "stop", *fields]].astype(str).to_numpy()))


def lines(text):
    return sorted(tuple(line.split("\t")) for line in text.splitlines())


def test_coverage_is_samtools_depth_in_whole_runs(pipeline):
    (bam,) = pipeline.folder.glob("*.bam")
    runs = []
    for contig, position, depth in map(str.split, tool("samtools", "depth", bam).splitlines()):
        if runs and runs[-1][::2] == [contig, int(position) - 1] and runs[-1][3] == depth:
            runs[-1][2] += 1
        elif depth != "0":
            runs.append([contig, int(position) - 1, int(position), depth])
    ours = pipeline["depth"].value.materialize()
    assert rows(ours, "depth") == sorted(tuple(map(str, run)) for run in runs)
    assert ours.meta["sample"].tolist() == [[bam.stem]]
    assert pipeline.record.plan.shuffles == 1


def test_variants_are_those_of_the_vcf(pipeline):
    layout = r"%CHROM\t%POS0\t%END\t%REF\t%ALT[\t%GT\t%DP]\n"
    theirs = tool("bcftools", "query", "-f", layout, pipeline.folder / "variants.vcf.gz")
    ours = gpf.variants_as_regions(pipeline["variants"]).materialize()
    assert rows(ours, "REF", "ALT", "GT", "DP") == lines(theirs) != []
    assert (ours.regs.stop - ours.regs.start).max() > 1


def test_queries_run_as_processes(pipeline):
    variants = gl.load_from_file(pipeline.folder / "variants.vcf.gz").materialize().regs
    counts = pipeline["counts"].value.regs
    assert counts.count_REF_EXP.sum() > 10
    for name, start, stop, count in counts[["chr", "start", "stop", "count_REF_EXP"]].to_numpy():
        overlaps = (variants.start < stop) & (variants.start + variants.REF.str.len() > start)
        assert count == ((variants.chr == name) & overlaps).sum()
    assert 0 < pipeline["thin"].value.materialize().regs["EXP.depth"].max() < 20


def test_a_filled_folder_is_refused_before_the_run(client, tmp_path):
    (tmp_path / "notes.txt").touch()
    pipeline = gpf.Pipeline()
    pipeline.add_process(gpf.RegionQueryProcess("query", pytest.fail, folder=tmp_path))
    with pytest.raises(gpf.InputError, match="not empty"):
        pipeline.run(client)
