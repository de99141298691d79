"""The view of structural variants, on reads of planted events."""

import re
from pathlib import Path

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.storage.stamps import Stamp
from gpfdask.workflows import simulation
from gpfdask_widgets import StructuralView, add_report, event_reads, site_reads
from gpfdask_widgets.figures import structural
from gpfdask_widgets.subject import Subject
from tests.support import tool

RECORDS = """##fileformat=VCFv4.2
##contig=<ID=a,length=12000>
##contig=<ID=b,length=6000>
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT plain carrier
a 2000 <b>lost N <DEL> 90 PASS END=5000 GT:CN 0/0:2 1/1:0
a 6000 weak N <INV> 3 LowQual END=6100 GT 0/0 0/1
a 9000 joined N N[b:3001[ . PASS SOMATIC GT 0/0 1/1
""".replace(" ", "\t")


@pytest.fixture(scope="module")
def results(client, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("events"), np.random.default_rng(1)
    contigs = simulation.random_genome(rng, {"a": 12_000, "b": 6000})
    a, b = contigs.values()
    changed = {"a": a[:2000] + a[5000:9000] + b[3000:], "b": b[:3000] + a[9000:]}
    for name, genome in ("plain", contigs), ("carrier", changed):
        simulation.write_reads(rng, [folder / f"{name}_{end}.fq" for end in (1, 2)], genome, [])
    rows = (f"{name},{name}_1.fq,{name}_2.fq\n" for name in ("plain", "carrier"))
    (sheet := folder / "sheet.csv").write_text("sample,fastq_1,fastq_2\n" + "".join(rows))
    reference = simulation.write_fasta(folder / "genome.fa", contigs)
    pipeline = gpf.germline(reference, samplesheet=sheet, output=folder / "out", keep="cram")
    add_report(pipeline, folder / "out/report.html").run(client)
    return folder / "out"


def rows_of(view):
    cells = (
        re.findall(r"<td.*?>(.*?)</td>", row) for row in view.panel.blocks[1]["html"].split("<tr")
    )
    return list(filter(None, cells))


def charts_of(results, row):
    view = StructuralView(results)
    view.set("pick", row)
    return [block for block in view.panel.blocks if "layers" in block]


def signs_of(chart):
    legends = (layer["legend"].split(": ") for layer in chart["layers"] if layer["legend"])
    return {sign: int(count) for sign, count in legends}


def test_the_view_and_the_report_list_the_runs_events(results):
    rows = rows_of(StructuralView(results))
    assert [row[2] for row in rows] == ["DEL", *["BND"] * 4]
    report = (results / "report.html").read_text()
    assert all(row[5] in report for row in rows)


def test_the_table_is_filtered(results, tmp_path):
    (tmp_path / "structural.vcf").write_text(RECORDS)
    path = Path(pysam.tabix_index(str(tmp_path / "structural.vcf"), preset="vcf"))
    subject = Subject.of(results)
    subject.record.outputs = {path: Stamp.of(path)}
    view = StructuralView(subject)
    view.set("pick", 0)
    assert "keep=&#34;bam&#34;" in view.panel.blocks[2]["html"]
    assert [row[:6] for row in rows_of(view)] == [
        ["a", "2,000", "DEL", "5,000", "3,000", "&lt;b&gt;lost"],
        ["a", "9,000", "BND, somatic", "b:3,000", "", "joined"],
    ]
    assert rows_of(view)[0][-2:] == ["0/0 (CN 2)", "1/1 (CN 0)"]
    for control, value, expected in [
        ("filter", "any", ["DEL", "INV", "BND, somatic"]),
        ("region", "a:4,000-7,000", ["DEL", "INV"]),
        ("kind", "INV", ["INV"]),
        ("region", "b", []),
    ]:
        view.set(control, value)
        assert [row[2] for row in rows_of(view)] == expected
    view.set("region", "c")
    assert "no region of this genome" in view.panel.blocks[1]["html"]


@pytest.mark.parametrize(("row", "depth_charts"), [(0, 1), (1, 2)], ids=["DEL", "BND"])
def test_only_the_carrier_has_signs_and_at_both_ends(results, row, depth_charts):
    charts = charts_of(results, row)[depth_charts:]
    assert [chart["title"].split(",")[0] for chart in charts] == ["carrier"] * 2 + ["plain"] * 2
    for signs in map(signs_of, charts[:2]):
        assert signs["split or gapped"] >= 8 and signs["discordant pair"] >= 5
    assert [list(signs_of(chart)) for chart in charts[2:]] == [["other"]] * 2


def test_the_depth_is_that_of_samtools(results):
    layer = charts_of(results, 0)[0]["layers"][0]
    edges, shown = np.reshape(layer["data"]["x"], (-1, 2)), layer["data"]["y"][::2]
    (path,) = results.glob("carrier*.cram")
    text = tool(
        "samtools", "depth", "-aa", "-r", "a", "--reference", results.parent / "genome.fa", path
    )
    depth = np.array([int(line.split()[2]) for line in text.splitlines()])
    assert shown == pytest.approx([depth[start:end].mean() for start, end in edges], abs=1e-3)
    assert layer["legend"] == "carrier" and shown[50] == 0


def test_long_and_deep_events_are_sampled(results, monkeypatch):
    whole = np.array(charts_of(results, 0)[0]["layers"][1]["data"]["y"])
    monkeypatch.setattr(event_reads, "LONGEST_PROBE", 40)
    monkeypatch.setattr(event_reads, "MOST_PROBED", 36)
    monkeypatch.setattr(site_reads, "MOST_FETCHED", 100)
    monkeypatch.setattr(structural, "MOST_OTHER", 3)
    depth, *_, reads = charts_of(results, 0)
    sampled = np.array(depth["layers"][1]["data"]["y"])
    assert (sampled != whole).any() and sampled.mean() == pytest.approx(whole.mean(), rel=0.03)
    assert "% of the reads" in reads["title"] and signs_of(reads)["other"] < 130
    assert set(reads["layers"][1]["data"]["y"]) <= {0, 1, 2}
