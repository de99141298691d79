"""The views and the report, without a browser."""

import json
import re
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pysam
import pytest

import gpfdask as gpf
from gpfdask.engine.profiling.task_log import TaskLog
from gpfdask.reads.contigs import Contigs
from gpfdask_widgets import (
    BlockedTimeView,
    Dashboard,
    PlanView,
    ResultsView,
    SkewView,
    add_report,
    updater,
)
from gpfdask_widgets.calls import FAR, Region
from gpfdask_widgets.figures.skew import previewable_lengths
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
    blocks = [
        block for view in (dashboard, *dashboard.tabs.values()) for block in view.panel.blocks
    ]
    return json.loads(json.dumps(blocks, allow_nan=False))


def test_a_saved_run_shows_the_charts_of_the_run_itself(pipeline, folder):
    live, saved = (
        {block["title"].split(":")[0]: block for block in all_blocks(run) if "title" in block}
        for run in (pipeline, folder)
    )
    assert len(live) == len(saved) == 11
    for title in (
        "After splitting",
        "Time of each partition, without compiling",
        "Depth",
        "Base qualities",
    ):
        assert live[title] == saved[title]


@pytest.mark.parametrize("cost, rest", [(0.001, 1), (0.1, 15)])
def test_a_live_view_rests_in_proportion_to_its_drawing(monkeypatch, cost, rest):
    now, drawn = [0.0], []
    subject, is_over = SimpleNamespace(is_live=True), threading.Event()
    clock = SimpleNamespace(monotonic=lambda: now[0], thread_time=lambda: cost * len(drawn))
    closed = SimpleNamespace(wait=lambda seconds: now.__setitem__(0, now[0] + seconds))

    def draw():
        drawn.append(now[0])
        subject.is_live = len(drawn) < 4
        if not subject.is_live:
            is_over.set()

    monkeypatch.setattr(updater, "time", clock)
    updater.keep_fresh(subject, draw, closed)
    assert is_over.wait(60)
    assert np.diff(drawn[:4]) == pytest.approx([rest] * 3, abs=updater.GLANCE)


def test_the_plan_before_a_run_and_after(sample, pipeline):
    before, after = (
        html_of(PlanView(one).panel.blocks[:1]) for one in (germline(sample), pipeline)
    )
    assert 'state ready">align' in before and 'state blocked">call' in before
    assert after.count("shuffle removed</div>") == pipeline.plan(fuse=False).shuffles - 1
    assert "duplicate reads: 6" in after and "shuffled by its stage" in after
    assert "once the reads are aligned" in html_of(all_blocks(germline(sample)))


def test_the_plan_of_a_cohort_is_as_short_as_that_of_one_sample(sample, tmp_path):
    rows = []
    for number in range(50):
        (reads := tmp_path / f"{number}.fq").write_text(f"@r{number}\nACGT\n+\nIIII\n")
        rows.append(f"{'long name ' * 5}{number},{reads}\n")
    (sheet := tmp_path / "sheet.csv").write_text("sample,fastq_1\n" + "".join(rows))
    options = {"output": tmp_path / "out", "keep": "bam", "gvcf": True}
    one, cohort = (
        germline(sample, **options),
        gpf.germline(sample.reference, samplesheet=sheet, **options),
    )
    for show in (lambda one: html_of(PlanView(one).panel.blocks), gpf.Pipeline._repr_html_):
        assert "aligned (50)" in show(cohort) and len(show(cohort)) < 1.2 * len(show(one))


def test_the_preview_at_the_runs_own_length_is_the_run(pipeline):
    view = SkewView(pipeline)
    as_run = view.panel.blocks[1]["layers"][0]["data"]
    view.set("notch", 1 + previewable_lengths(pipeline.record).index(10_000))
    assert view.panel.blocks[1]["title"].startswith("Preview at 10,000")
    previewed = view.panel.blocks[1]["layers"][0]["data"]
    assert all(previewed[column] == as_run[column] for column in ("left", "right"))
    assert previewed["top"] == pipeline.record.tables["base_partitions"].reads.tolist()


@pytest.mark.parametrize("output", [True, False], ids=["from the file", "from memory"])
def test_each_call_lies_in_one_partition(client, sample, tmp_path, output):
    pipeline = germline(sample, output=tmp_path if output else None)  # contigs share a partition
    partitions, view, tips = pipeline.run(client).partitions, SkewView(pipeline), []
    for rank in partitions["rank"][partitions.length > 0]:
        view.set("pick", rank)
        tips += view.panel.blocks[-2]["layers"][-1]["data"]["tip"]
    calls = pipeline["variants"].to_pandas().itertuples()
    assert [tip.split()[0] for tip in tips] == [f"{call.chrom}:{call.pos:,}" for call in calls]


def searched(run, **controls):
    """The HTML of the results, once these controls are set."""
    view = ResultsView(run)
    for name, value in controls.items():
        view.set(name, value)
    return html_of(view.panel.blocks)


def test_the_filters(pipeline, folder):
    found = searched(folder, region="chr1:5,001-30,000", kind="SNP", quality="500")
    with pysam.VariantFile(folder / "variants.vcf.gz") as file:
        calls = file.fetch("chr1", 5000, 30_000)
        wanted = [c for c in calls if len(c.ref) == len(c.alts[0]) and c.qual >= 500]
    assert found.count("data-pick") == len(wanted) > 3


def test_one_position_finds_the_variant_that_covers_it(pipeline, folder):
    with pysam.VariantFile(folder / "variants.vcf.gz") as file:
        deletion = next(call for call in file if len(call.ref) > 1)
    places = deletion.pos - 1, deletion.pos, deletion.stop, deletion.stop + 1
    pages = (searched(folder, region=f"{deletion.chrom}:{place}") for place in places)
    assert [page.count("data-pick") for page in pages] == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "text", ["nowhere", "chr1:", "chr1:5k-6k", "chr1:900-800", "chr1:0", "chr1:900,000"]
)
def test_what_is_no_region_is_not_said_to_have_no_variants(pipeline, text):
    page = searched(pipeline, region=text)
    assert "<h4>Variants" not in page and re.search("is no region|ends before|lies outside", page)


@pytest.mark.parametrize(
    ("text", "region"),
    [
        ("chr1: 1,001 - 2,000", ("chr1", 1000, 2000)),
        ("1:1001\N{EN DASH}2000", ("chr1", 1000, 2000)),
        ("Chr1:1001..2000", ("chr1", 1000, 2000)),
        ("chr1\t964", ("chr1", 963, 964)),
        ("chr1:964-", ("chr1", 963, 5000)),
        ("chr1:5000", ("chr1", 4999, 5000)),
        ("MT", ("chrM", 0, FAR)),
        ("HLA-A*01:01", ("HLA-A*01:01", 0, FAR)),
        ("HLA-A*01:01:7", ("HLA-A*01:01", 6, 7)),
    ],
)
def test_regions_as_people_type_them(text, region):
    contigs = Contigs(("chr1", "chrM", "HLA-A*01:01"), np.array([5000, 100, 100]))
    assert Region.parse(text, contigs) == region


def test_a_failure_shows_its_type_and_no_secret(client):
    def fail():
        raise KeyError("https://me:secret@example.org/<a>.bam?signature=secret")

    with pytest.raises(KeyError):
        (run := gpf.start(fail)).wait()
    page = html_of(Dashboard(run).panel.blocks)
    assert "KeyError: &#39;https://example.org/&lt;a&gt;.bam" in page and "secret" not in page


def test_workers_have_their_names_and_their_blocked_seconds(pipeline):
    record = gpf.RunRecord.load(pipeline.record_path)
    rows = record.log.rows()
    names = pa.array(np.resize(["job-10", "job-9"], len(rows))).dictionary_encode()
    for name, values in {"worker": names, "disk": np.full(len(rows), 0.25)}.items():
        rows = rows.set_column(rows.schema.get_field_index(name), name, pa.array(values))
    record.log = TaskLog(rows.slice(0, 9))
    timeline, _, table, _ = BlockedTimeView(record).panel.blocks
    assert {name.split(",")[0] for _, name in timeline["y"]["names"]} == {
        "steps",
        "worker job-9",
        "worker job-10",
    }
    cells = np.reshape(re.findall(r"<t[hd] .*>(.*)</t[hd]>", table["html"]), (4, -1))
    assert cells[:, [0, 3]].tolist() == [
        ["Worker", "Blocked on disk"],
        ["all", "2.25"],
        ["job-9", "1"],
        ["job-10", "1.25"],
    ]


@pytest.mark.parametrize("placed", [1, 3])
def test_a_straggler_needs_other_partitions_on_the_genome(pipeline, placed):
    record = gpf.RunRecord.load(pipeline.record_path)
    record.tables["partitions"].loc[placed:, "length"] = 0  # as if they held unplaced reads
    rows, is_first = record.log.rows(), record.tasks["partition"].fillna(-1).to_numpy(int) == 0
    ends = pa.array(rows["end"].to_numpy() + 60 * is_first)
    record.log = TaskLog(rows.set_column(rows.schema.get_field_index("end"), "end", ends))
    assert ("Stragglers" in html_of(SkewView(record).panel.blocks)) == (placed > 1)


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
def test_neither_bokeh_nor_jupyter_is_loaded(use):
    code = f"import sys, {use.split('.')[0]}; {use}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"bokeh", "ipykernel"} & set(loaded)
