"""The views and the report, without a browser."""

import json
import subprocess
import sys

import pysam
import pytest

import gpfdask as gpf
from gpfdask_widgets import Dashboard, PlanView, ResultsView, SkewView, add_report
from gpfdask_widgets.calls import FAR, Region
from gpfdask_widgets.report import report
from tests.support import vcf_records

NAME = "<script>alert(1)</script>"


def germline(sample, /, **options):
    return gpf.germline(sample.reference, sample.first, sample.second, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def pipeline(client, sample, folder):
    pipeline = germline(sample, sample=NAME, output=folder, keep="cram", partition_length=10_000)
    pipeline.run(client)
    return pipeline


def html_of(blocks):
    return "".join(block.get("html", "") for block in blocks)


def all_blocks(run):
    dashboard = Dashboard(run)
    for view in dashboard.tabs.children:
        view.refresh()
    panels = [dashboard.status, *(view.panel for view in dashboard.tabs.children)]
    blocks = [block for panel in panels for block in panel.blocks]
    return json.loads(json.dumps(blocks, allow_nan=False))


def test_a_saved_run_shows_the_charts_of_the_run_itself(pipeline, folder):
    live, saved = (
        {block["title"].split(":")[0]: block for block in all_blocks(run) if "title" in block}
        for run in (pipeline, folder)
    )
    assert len(live) == len(saved) == 11
    for title in ("After splitting", "Time of each partition", "Depth", "Base qualities"):
        assert live[title] == saved[title]


def test_the_plan_before_a_run_and_after(sample, pipeline):
    before, after = (
        html_of(PlanView(one).panel.blocks[:1]) for one in (germline(sample), pipeline)
    )
    assert 'state ready">align' in before and 'state blocked">call' in before
    assert after.count("shuffle removed</div>") == pipeline.plan(fuse=False).shuffles - 1
    assert "duplicate reads: 6" in after and "shuffled by its stage" in after
    assert "once the reads are aligned" in html_of(all_blocks(germline(sample)))


def test_the_preview_at_the_runs_own_length_is_the_run(pipeline):
    view = SkewView(pipeline)
    as_run = view.panel.blocks[0]["layers"][0]["data"]
    view.length.value = 10_000
    assert view.panel.blocks[0]["title"].startswith("Preview")
    previewed = view.panel.blocks[0]["layers"][0]["data"]
    assert all(previewed[column] == as_run[column] for column in ("left", "right", "top"))


@pytest.mark.parametrize("output", [True, False], ids=["from the file", "from memory"])
def test_each_call_lies_in_one_partition(client, sample, tmp_path, output):
    pipeline = germline(sample, output=tmp_path if output else None)  # contigs share a partition
    partitions, view, tips = pipeline.run(client).partitions, SkewView(pipeline), []
    for rank in partitions["rank"][partitions.length > 0]:
        view.show_partition(rank)
        tips += view.detail.blocks[0]["layers"][-1]["data"]["tip"]
    calls = pipeline["variants"].to_pandas().itertuples()
    assert tips == [f"{call.chrom}:{call.pos:,} {call.ref} to {call.alt}" for call in calls]


def test_the_filters_and_the_reads_at_a_variant(pipeline, folder):
    view = ResultsView(folder)
    view.region.value, view.kind.value, view.least_quality.value = "chr1:5,001-30,000", "SNP", 500
    with pysam.VariantFile(folder / "variants.vcf.gz") as file:
        calls = file.fetch("chr1", 5000, 30_000)
        wanted = [c for c in calls if len(c.ref) == len(c.alts[0]) and c.qual >= 500]
    assert html_of(view.table.blocks).count("data-pick") == len(wanted) > 3

    row, call = next((n, c) for n, c in enumerate(wanted) if c.samples[0]["GT"] == (1, 1))
    view.show_reads(row)
    forward, reverse, *_, letters = (layer["data"] for layer in view.reads.blocks[0]["layers"])
    there = [text for x, text in zip(letters["x"], letters["text"], strict=True) if x == call.pos]
    assert there[0] == call.ref
    assert there.count(call.alts[0]) > 0.8 * (len(forward["y"]) + len(reverse["y"]))

    for region in ("nowhere", "chr1:900-800"):
        view.region.value = region
        assert "data-pick" not in html_of(view.table.blocks)


def test_regions():
    assert Region.parse("chr1:1,001-2,000") == ("chr1", 1000, 2000)
    assert Region.parse("HLA-A*01:01") == ("HLA-A*01:01", 0, FAR)


def test_users_text_is_never_markup(pipeline, folder):
    """A reference cannot name a contig so, but a record can be edited."""
    record = gpf.RunRecord.load(folder)
    record.notes.append(NAME)
    for name in ("partitions", "base_partitions"):
        record.tables[name] = record.tables[name].replace("chr1", NAME).assign(label=NAME)
    named = gpf.Pipeline(NAME)
    named.add_process(gpf.Process(NAME, [], [gpf.Resource(NAME)]))
    texts = [html_of(all_blocks(record)), html_of(all_blocks(named)), named._repr_html_()]
    texts += [one._repr_html_() for one in (named[NAME], pipeline["reads"], pipeline["variants"])]
    assert all("&lt;script&gt;" in text and NAME not in text for text in texts)
    assert report(pipeline).count("</script") == 1


def test_the_report_comes_with_the_other_outputs_or_none_does(client, sample, tmp_path):
    pipeline = add_report(germline(sample, output=tmp_path / "out"), tmp_path / "out" / "a.html")
    pipeline.reports[tmp_path / "out" / "b.html"] = lambda pipeline: 1 / 0
    with pytest.raises(ZeroDivisionError):
        pipeline.run(client)
    assert not list(tmp_path.glob("out/[!.]*"))


def test_a_run_in_which_nothing_aligns_has_a_report(client, sample, tmp_path):
    (reads := tmp_path / "junk.fq").write_text(f"@a\n{'N' * 60}\n+\n{'#' * 60}\n")
    pipeline = gpf.germline(sample.reference, reads, output=tmp_path)
    add_report(pipeline, tmp_path / "report.html").run(client)
    assert vcf_records(tmp_path / "variants.vcf.gz") == []
    assert "Depth along the genome" in (tmp_path / "report.html").read_text()
    assert all_blocks(tmp_path)


@pytest.mark.parametrize("use", ["gpfdask.germline", "gpfdask_widgets.add_report"])
def test_no_widget_library_is_loaded(use):
    code = f"import sys, {use.split('.')[0]}; {use}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"bokeh", "ipywidgets", "anywidget"} & set(loaded)
