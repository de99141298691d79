import re
import runpy
import shlex
import shutil

import pytest

import gpfdask as gpf
from tests.support import ROOT, cli, examples, vcf_records

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def named_files(client, tmp_path_factory):
    """The files that the docs' examples take for granted."""
    folder = tmp_path_factory.mktemp("docs")
    sample = gpf.DemoSample.simulate(folder / "sample", scale=0.1)
    for name in ("dbsnp.vcf.gz", "indels.vcf.gz"):
        shutil.copy(sample.known_sites, folder / name)
    shutil.copy(sample.reference, folder / "ref.fa")
    shutil.copy(sample.first, folder / "a_1.fq.gz")
    shutil.copy(sample.second, folder / "a_2.fq.gz")
    (folder / "family.ped").write_text("f son father mother 1\n")
    (folder / "exome.bed").write_text("chr1\t1000\t5000\n")
    (folder / "family.csv").write_text("sample,fastq_1,fastq_2\nson,a_1.fq.gz,a_2.fq.gz\n")
    for name in ("father", "mother", "son"):
        reads = sample.first, sample.second
        gpf.align(sample.reference, *reads, output=folder / f"{name}.bam", sample=name).run(client)
    return folder


@pytest.mark.parametrize(
    "page", ["README.md", "docs/stages.md", "docs/calling.md", "docs/switching.md"]
)
def test_the_commands_of_a_page_run(manual, page, named_files, tmp_path):
    run_commands(manual, page, named_files, tmp_path)


def test_the_commands_of_quality_control_run(named_files, tmp_path):
    run_commands(ROOT, "docs/quality.md", named_files, tmp_path)


@pytest.mark.full
def test_the_commands_of_annotation_run(named_files, tmp_path):
    (tmp_path / "genes.gff3").write_text("chr1\t.\tCDS\t1001\t4000\t.\t+\t0\tID=a\n")
    sites = (named_files / "dbsnp.vcf.gz").read_text()
    (tmp_path / "calls.vcf.gz").write_text(sites)
    declaration = '##INFO=<ID=AF,Number=A,Type=Float,Description="">\n'
    (tmp_path / "gnomad.vcf.gz").write_text(sites.replace("#CHROM", f"{declaration}#CHROM"))
    run_commands(ROOT, "docs/annotation.md", named_files, tmp_path)
    assert any("in_exome" in line for line in vcf_records(tmp_path / "annotated.vcf.gz"))


def test_the_commands_of_structural_variants_run(named_files, tmp_path):
    run_commands(ROOT, "docs/structural.md", named_files, tmp_path)
    assert (tmp_path / "family.sv.vcf.gz.tbi").exists()


def test_the_commands_of_tumours_run(named_files, tmp_path):
    rows = "patient,status,sample,bam\np,0,normal,mother.bam\np,1,tumour,son.bam\n"
    (tmp_path / "patients.csv").write_text(rows)
    shutil.copy(named_files / "dbsnp.vcf.gz", tmp_path / "gnomad.vcf.gz")
    run_commands(ROOT, "docs/somatic.md", named_files, tmp_path)
    assert (tmp_path / "tumours/somatic.vcf.gz").exists()
    assert vcf_records(tmp_path / "mosaic.vcf.gz")


def run_commands(manual, page, named_files, tmp_path):
    shutil.copytree(named_files, tmp_path, dirs_exist_ok=True)
    lines = re.findall(r"^gpfdask (.*)", examples(manual, page, language="sh"), re.MULTILINE)
    assert lines
    for words in map(shlex.split, lines):
        words = [x for word in words for x in (tmp_path.glob(word) if "*" in word else [word])]
        cli(*words, cwd=tmp_path)
        assert (tmp_path / words[words.index("-o") + 1]).exists()


def test_the_python_of_the_readme_runs(manual, client, named_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(named_files, tmp_path, dirs_exist_ok=True))
    with client.as_current():
        exec(examples(manual, "README.md"), names := {})
        assert len(names["pipeline"]["variants"].to_pandas()) > 10


def test_the_python_of_quality_control_runs(client, named_files, monkeypatch):
    monkeypatch.chdir(named_files)
    with client.as_current():
        exec(examples(ROOT, "docs/quality.md"), names := {})
    assert names["tables"]["qc"]["sample"].tolist() == ["son"]
    assert names["tables"]["targets"].mean_depth.item() > 10


def test_the_examples_of_using_the_calls_run(manual, client, named_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs = (named_files / name for name in ("ref.fa", "a_1.fq.gz", "a_2.fq.gz"))
    gpf.germline(*inputs, output="results").run(client)
    (tmp_path / "genes.bed").write_text("chr1\t1000\t9000\tA\n")
    with client.as_current():
        exec(examples(manual, "docs/results.md"), names := {})
    records = map(str.split, vcf_records(tmp_path / "results" / "variants.vcf.gz"))
    inside = [int(row[1]) for row in records if row[0] == "chr1" and 1000 < int(row[1]) <= 9000]
    assert inside and names["inside"].pos.tolist() == inside
    assert names["per_gene"].count_REF_EXP.tolist() == [len(inside)]
    assert names["matrix"].shape == (len(inside), 1)


def test_the_examples_of_pipelines_run(manual, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with client.as_current():
        exec(examples(manual, "docs/pipelines.md"), names := {"__name__": "__main__"})
        assert (
            len(names["again"].to_pandas()) == names["record"].counts["align"]["primary_reads_out"]
        )
    assert names["record"].plan.shuffles == 1


def test_the_examples_of_steps_run(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with client.as_current():
        exec(examples(ROOT, "docs/steps.md"), names := {"__name__": "__main__"})
        ready = names["ready"]
        variants = ready["shallow"].to_pandas()
        assert ready["recurrence"].to_pandas().ALIKE.max() > 1
    assert ready.plan().shuffles == 1 and "realign" not in ready.processes
    assert set(variants["filter"][variants.DP < 25]) == {"Shallow"}
    assert ready["coverage"].value.depth.median() == pytest.approx(31.5, rel=0.1)


@pytest.mark.full
def test_the_examples_of_families_run(client, named_files, tmp_path, monkeypatch):
    run_commands(ROOT, "docs/families.md", named_files, tmp_path)
    monkeypatch.chdir(tmp_path)
    with client.as_current():
        exec(examples(ROOT, "docs/families.md"), names := {})
    assert set(names["rare"].gene) == {"GENE2", "GENE4"}


def test_the_examples_of_dataframes_run(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with client.as_current():
        exec(examples(ROOT, "docs/dataframes.md"), names := {})
        assert len(vcf_records("good.vcf.gz")) == len(names["variants"]) > 20


def test_the_api_reference_is_up_to_date():
    written = runpy.run_path(ROOT / "docs/write_api.py")["page"]()
    assert (ROOT / "docs/api.md").read_text() == written, "run python docs/write_api.py"


def anchors(page):
    """The names that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
