"""The filters of the results view against pandas, its exports, and the report's most severe."""

import itertools
import random
import re
import zipfile

import pandas as pd
import pyarrow.parquet as pq
import pytest

import gpfdask as gpf
from gpfdask.errors import InputError
from gpfdask.variants.consequences import SEVERITY_OF
from gpfdask_widgets import ResultsView, add_report, export
from gpfdask_widgets.calls import CallsInFile
from gpfdask_widgets.figures.pileup import _in_order
from tests.annotation.files import declare, indexed, write_vcf

GENES = "SEPT1", "=1+1", "<b>x</b>", "other"
MODES = ".", "de_novo:kid", "recessive:kid,dominant:kid%20two", "recessive:kid2"


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    """An annotated VCF with several records at a position, and the same as a frame."""
    rng, rows = random.Random(1), []
    for chrom in "b", "a":
        for pos in sorted(rng.choices(range(1, 40_000, 20), k=1500)):
            term, frequency = rng.choice([*SEVERITY_OF]), rng.choice([None, 1e-7, 0.01, 0.3])
            ref, quality = rng.choice(["A", "A" * 45]), rng.randrange(100)
            rows.append((chrom, pos, f"v{len(rows)}", ref, quality, rng.choice(["PASS", "Low"])))
            rows[-1] += *rng.sample(GENES, 2), term, frequency, rng.choice(MODES)
    names = "chrom pos id ref qual filter gene second term frequency modes"
    frame = pd.DataFrame(rows, columns=names.split())
    records = [
        f"{r.chrom}\t{r.pos}\t{r.id}\t{r.ref}\tC\t{r.qual}\t{r.filter}\tgene={r.gene};AF=1"
        f";consequence={r.term};severity={SEVERITY_OF[r.term]};INHERITANCE={r.modes}"
        f";BCSQ=@5,intron|{r.second}||x{f';pop_AF={r.frequency}' * (r.frequency > 0)}\tGT\t1/1"
        for r in frame.itertuples()
    ]
    declarations = [declare(key, 1, "String") for key in ("gene", "consequence", "severity")]
    declarations += [declare(key, ".", "String") for key in ("BCSQ", "INHERITANCE")]
    declarations += [
        declare("AF", "A", "Float"),
        declare("pop_AF", "A", "Float")[:-1] + ',Source="p">',
    ]
    declarations += ['##FILTER=<ID=Low,Description="">']
    path, contigs = tmp_path_factory.mktemp("genome") / "a.vcf", dict.fromkeys("ab", "A" * 50_000)
    return indexed(write_vcf(path, contigs, records, declarations, ["kid"])), frame


def view_of(run, **controls):
    view = ResultsView(run)
    for name, value in controls.items():
        view.set(name, value)
    return view


def page(view):
    return "".join(block.get("html", "") for block in view.panel.blocks)


def test_filters_alone_and_together(genome):
    path, frame = genome
    view = ResultsView(path)
    filters = [
        ("gene", "sept1; nothing", (frame.gene == "SEPT1") | (frame.second == "SEPT1")),
        ("consequence", "missense", frame.term == "missense"),
        ("consequence", "moderate", frame.term.map(SEVERITY_OF).isin(["HIGH", "MODERATE"])),
        ("frequency", 0.01, frame.frequency != 0.3),
        ("frequency", 0, frame.frequency.isna()),
        ("inheritance", "recessive", frame.modes.str.contains("recessive")),
        ("inheritance", "recessive:kid", frame.modes == MODES[2]),
        (
            "region",
            "a:2,010-9,000",
            (frame.chrom == "a") & frame.pos.between(2011 - frame.ref.str.len(), 9000),
        ),
        ("filter", "PASS", frame["filter"] == "PASS"),
        ("kind", "SNP", frame.ref == "A"),
        ("quality", "97", frame.qual >= 97),
    ]
    for first, second in zip(filters, [*filters[4:], *filters[:4]], strict=True):
        view.controls.clear()
        passes = True
        for name, value, own in first, second:
            view.set(name, value)
            wanted = frame.id[passes := passes & own].tolist()
            assert re.findall(r">(v\d+)<", page(view)) == wanted[:100]
            assert len(wanted) <= 100 or f"of {len(wanted):,}" in page(view) or name == "region"
        assert view.selection().id.tolist() == wanted
    assert "<b>x" not in page(view_of(path, gene="<b>x</b>"))
    assert "is no number" in page(view_of(path, frequency="rare"))
    assert "is none of" in page(view_of(path, consequence="bad"))
    assert list(view_of(path, gene="none").selection()) == list(view.selection())


def test_text_stays_text_in_an_export(genome, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    view = view_of(genome[0], consequence="stop_gained", frequency="1%")
    for control in "export.tsv", "export.tsv", "export.xlsx":
        view.set(control, True)
    assert "selected_variants.xlsx" in page(view) and len(list(tmp_path.iterdir())) == 3
    table = pd.read_csv(tmp_path / "selected_variants_2.tsv", sep="\t")
    assert table.id.tolist() == view.selection().id.tolist()
    assert "'=1+1" in set(table.gene) and table.pop_AF.min() == 1e-7
    sheet = zipfile.ZipFile("selected_variants.xlsx").read("xl/worksheets/sheet1.xml").decode()
    texts = set(re.findall(r't="inlineStr"><is><t>(.*?)</t>', sheet))
    assert texts > {"=1+1", "SEPT1", "1/1", *table.id} and "<f>" not in sheet and "1E-07" in sheet

    monkeypatch.setattr(export, "MOST_ROWS", len(table))
    view.export("fits.xlsx")
    monkeypatch.setattr(export, "MOST_ROWS", len(table) - 1)
    with pytest.raises(InputError, match="select fewer"):
        view.export("large.xlsx")
    assert len(list(tmp_path.iterdir())) == 4


def test_a_runs_folder_its_memory_and_its_report_agree(client, sample, tmp_path, monkeypatch):
    (genes := tmp_path / "genes.gff").write_text("chr1\t.\tCDS\t1\t30000\t.\t-\t0\tID=t;gene=ABC\n")
    options = {"genes": genes, "skip": ["quality", "structural"], "partition_length": 7000}
    pipeline = gpf.germline(
        sample.reference, sample.first, sample.second, output=tmp_path, **options
    )
    add_report(pipeline, tmp_path / "report.html").run(client)
    frame = pipeline["variants"].to_pandas()
    severe = frame[frame.severity.isin(["HIGH", "MODERATE"]) & (frame["filter"] == "PASS")]

    report = (tmp_path / "report.html").read_text()
    listed = report.partition("pass their filters")[2].partition("not for diagnosis")[0]
    classes = [SEVERITY_OF[term] for term in re.findall(f">({'|'.join(SEVERITY_OF)})", listed)]
    assert classes == sorted(severe.severity) and len(set(classes)) == 2

    controls = {"consequence": "MODERATE", "filter": "PASS"}
    with monkeypatch.context() as patch:  # the run's own search table spares a pass over the file
        patch.setattr(CallsInFile, "_near", lambda *_: iter(()))
        saved = view_of(tmp_path, **controls).selection()
    (tmp_path / "variants.vcf.gz").unlink()
    (tmp_path / "run.search.parquet").unlink()
    for found in saved, view_of(pipeline, **controls).selection():
        pd.testing.assert_frame_equal(found, severe.reset_index(drop=True))


def test_a_search_table_of_another_version_is_made_anew(genome, tmp_path):
    table = CallsInFile(genome[0]).search_table
    for version, rows in ("1", 5), ("2", len(table)):
        stored = table[:5].replace_schema_metadata({"gpfdask search table": version})
        pq.write_table(stored, path := tmp_path / "run.search.parquet")
        assert len(CallsInFile(genome[0], path).search_table) == rows


def test_a_sheet_shows_where_a_text_is_too_long_for_a_cell(tmp_path):
    texts = ["A" * export.LONGEST_TEXT, "C" * (export.LONGEST_TEXT + 1)]
    export.export([pd.DataFrame({"BCSQ": texts})], 2, tmp_path / "a.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "a.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert re.findall("<t>(.*?)</t>", sheet)[1:] == [texts[0], texts[1][:-2] + "…"]


def test_a_carriers_family_is_shown_before_others():
    people = ["".join(name) for name in itertools.product("abc", ["dad", "mum", "kid"])]
    genotypes = dict.fromkeys(people, "0/0") | {"ckid": "0/1"}
    assert _in_order(genotypes, {name: name[0] for name in people})[:3] == ["ckid", "cdad", "cmum"]
