"""The report's verdicts, coverage and raw reads."""

import html
import json
import re

import pytest

import gpfdask as gpf
from gpfdask_widgets import add_report
from gpfdask_widgets.colors import SERIES
from gpfdask_widgets.figures.coverage import coverage
from gpfdask_widgets.figures.raw_reads import raw_reads
from gpfdask_widgets.figures.verdicts import verdicts
from tests.qc.libraries import Library

ODD = "<b>odd</b>"


def text_of(block):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", block["html"])).split())


def test_a_cohort_shows_its_worst_samples_first_and_the_range_of_all(client, tmp_path):
    library = Library(tmp_path, {"a": 1500})
    for number in range(7):
        library.add("a", 0, 1500, depth=40, sample=f"s{number}")
    library.add("a", 0, 1000, depth=40, sample="z")
    library.add("a", 0, 1500, depth=2, sample=ODD)
    bed = library.written().bed([("a", 200, 800, "A_exon1"), ("a", 1200, 1250, "A_exon2")])
    library.check(client, tmp_path / "out", intervals=bed)
    record = gpf.RunRecord.load(tmp_path / "out")

    said = text_of(verdicts(record)[0])
    assert said.startswith(
        f"The verdicts of the 9 samples: 1 fail, 1 warn, 7 pass. fail {ODD} fails."
    )
    assert "z passes with a warning. 1 target has no reads: A_exon2 (a:1,201-1,250)." in said
    assert said.endswith("7 samples pass. In 7 that pass, contamination cannot be ruled out.")

    chart, genes, targets = coverage(record)
    band, worst, *others = chart["layers"]
    assert (band["legend"], worst["legend"], len(others)) == (
        "range of all 9",
        ODD,
        len(SERIES) - 1,
    )
    at_10x = 100 * record.tables["qc"].at_10x
    assert [band["data"][y][10] for y in ("y1", "y2")] == [at_10x.min(), at_10x.max()]
    assert f"A a 2 2 {ODD}" in text_of(genes) and "A_exon2 a 1,200 1,250 2 z 0 100" in text_of(
        targets
    )

    quality = raw_reads(record)[1]["layers"][1]
    assert quality["legend"] == f"{ODD}.1 R1" and quality["data"]["y"] == [40] * 100
    json.dumps([chart, *raw_reads(record)], allow_nan=False)


@pytest.mark.parametrize("depth", [0, 30])
@pytest.mark.parametrize("targets", [[], [("a", 200, 800, "")]])
def test_a_sample_without_reads_fails_and_has_a_report(client, tmp_path, depth, targets):
    library = Library(tmp_path, {"a": 1500})
    library.add("a", 0, 1500, depth)
    library.written(empty=["blank"])
    options = {"output": tmp_path / "out", "intervals": library.bed(targets) if targets else None}
    pipeline = gpf.quality_control(library.reference, library.bam, **options)
    add_report(pipeline, report := tmp_path / "out/report.html").run(client)
    assert "blank fails. It has no reads." in report.read_text()
    assert "blank\tfail\tIt has no reads.\t0\t\t" in (tmp_path / "out/qc.tsv").read_text()
