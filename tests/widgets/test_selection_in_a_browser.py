"""An annotated trio in JupyterLab and in the report."""

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

import gpfdask as gpf
from gpfdask.haplotypes.events import Event
from gpfdask.workflows import simulation
from gpfdask_widgets import add_report
from tests.annotation.files import declare, write_vcf
from tests.widgets.browser import eventually, jupyter_lab, open_notebook, run_cell, watched_page


@pytest.mark.full
def test_from_filters_to_a_familys_reads_and_an_export(client, tmp_path):
    rng = np.random.default_rng(5)
    bases = bytearray(simulation.random_genome(rng, {"chr1": 9000})["chr1"])
    bases[1000:7000:3] = bases[1000:7000:3].replace(b"T", b"C")
    bases[4000:4003] = b"CAA"
    contigs = {"chr1": bytes(bases)}
    shared = [
        one
        for one in simulation.random_variants(rng, contigs, 300)
        if abs(one.event.start - 4000) > 50
    ]
    mother, father = shared[::2], shared[1::2]
    child = [
        *simulation.child_of(mother, father),
        simulation.Variant("chr1", Event(4000, 4001, b"T"), (0, 1)),
    ]
    people = {
        "mother": mother,
        "father": father,
        "child": sorted(child, key=lambda one: one.event.start),
    }
    for name, variants in people.items():
        simulation.write_reads(
            rng, [tmp_path / f"{name}_{end}.fq" for end in (1, 2)], contigs, variants
        )
    rows = (f"{name},{name}_1.fq,{name}_2.fq\n" for name in people)
    (sheet := tmp_path / "sheet.csv").write_text("sample,fastq_1,fastq_2\n" + "".join(rows))
    (pedigree := tmp_path / "trio.ped").write_text("f child father mother 2 2\n")
    (genes := tmp_path / "genes.gff").write_text(
        "chr1\t.\tCDS\t1001\t7000\t.\t+\t0\tID=T1;gene=SEPT1\n"
    )
    snps = (
        one.event for one in shared if one.event.end - one.event.start == len(one.event.bases) == 1
    )
    known = [f"chr1 {at + 1} {chr(bases[at])} {new.decode()} AF=0.25" for at, _, new in snps]
    source = write_vcf(tmp_path / "gnomad.vcf", {}, known, [declare("AF", "A", "Float")])
    options = {"pedigree": pedigree, "genes": genes, "annotate": f"{source}:AF", "keep": "bam"}
    reference, folder = simulation.write_fasta(tmp_path / "ref.fa", contigs), tmp_path / "out"
    pipeline = gpf.germline(reference, samplesheet=sheet, output=folder, **options)
    add_report(pipeline, folder / "report.html").run(client)

    cell = nbformat.v4.new_code_cell("from gpfdask_widgets import ResultsView\nResultsView('out')")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "a.ipynb")
    with jupyter_lab(tmp_path) as address_of, watched_page() as page:
        page.goto((folder / "report.html").as_uri())
        listed = page.locator(".gpf > div:has(> h4:text-matches('pass their filters'))")
        expect(listed).to_contain_text("de_novo:child")

        open_notebook(page, address_of("a.ipynb"))
        view = run_cell(page, 0)
        view.get_by_label("Highest frequency").fill("0.01")
        view.get_by_label("Genes").fill("sept1")
        view.get_by_label("Genes").press("Enter")
        view.get_by_label("Inheritance").select_option("de_novo")
        expect(view.locator("[data-pick]")).to_have_count(1)
        expect(view.locator("[data-pick]")).to_contain_text("stop_gained")
        view.locator("[data-pick]").click()
        expect(view.locator(".pile")).to_have_count(3)
        view.get_by_role("button", name="for Excel").click()
        eventually((tmp_path / "selected_variants.xlsx").exists)
        expect(view).to_contain_text("Wrote ")
