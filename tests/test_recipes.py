"""The commands of docs/recipes.md run as they stand, and give what the page says."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pysam
import pytest

import gpfdask as gpf
from gpfdask.cli.commands import main, run
from gpfdask.workflows import demo_genes, simulation
from tests.support import ROOT, examples, vcf_records

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    import amplicon_sample

PAGE = "docs/recipes.md"
LINES = examples(ROOT, PAGE, language="sh").replace("\\\n", "").splitlines()
COMMANDS = {words[-1]: words[1:] for words in map(shlex.split, filter(None, LINES))}  # by output
# One process runs them all, since starting costs more than a run.
RUN_EACH = """
import os, shlex, sys
from gpfdask.cli import main
for folder, line in zip(sys.argv[1::2], sys.argv[2::2]):
    os.chdir(folder)
    assert not main(shlex.split(line), standalone_mode=False)
"""
ISOLATE = simulation.Variant(
    "chromosome", demo_genes.in_gene("GENE2", 1, demo_genes.STOP), genotype=(1, 1)
)


def test_the_recipes_have_only_flags_that_run_takes():
    assert list(COMMANDS) == ["genome", "exome", "family", "tumours", "panel", "isolate"]
    parent = main.make_context("gpfdask", ["run"])
    for command, *flags in COMMANDS.values():
        assert command == "run" and run.make_context("run", flags, parent).params["reference"]
    named = set(re.findall(r"`(--[\w-]+)", (ROOT / PAGE).read_text()))
    assert named <= {flag for option in run.params for flag in option.opts}


def write_people(folder):
    """A trio and a tumour, which have one reference. The sheets are the page's own."""
    trio = gpf.DemoTrio.simulate(folder)
    assert gpf.DemoPair.simulate(folder).reference.read_text() == trio.reference.read_text()
    links = {"ref.fa": trio.reference, "a_1.fq.gz": "child_1.fq.gz", "a_2.fq.gz": "child_2.fq.gz"}
    for name, path in (links | {"gnomad.vcf.gz": trio.population}).items():
        (folder / name).symlink_to(path)
    (folder / "dbsnp.vcf.gz").write_text(trio.population.read_text())
    (folder / "targets.bed").write_text("chr1\t12000\t15300\tGENE2\n")
    family, patients = examples(ROOT, PAGE, language="csv").split("\n\n")
    (folder / "family.csv").write_text(family)
    (folder / "patients.csv").write_text(patients)
    (folder / "family.ped").write_text(examples(ROOT, PAGE, language="ped"))


def write_plate(folder):
    amplicon_sample.simulate(folder, amplicon_sample.Setup(), count=6, seed=1, dropped=[2])
    (folder / "plate.csv").write_text("sample,fastq_1,fastq_2\nA1,1.fq,2.fq\n")
    (folder / "panel.bed").write_text("c\t350\t1400\tGENE\n")


def write_isolate(folder):
    rng = np.random.default_rng(1)
    contigs = {"chromosome": demo_genes.genome_with_genes(rng)["chr1"][:17_000]}
    simulation.write_fasta(folder / "strain.fa", contigs)
    genes = demo_genes.genes_as_gff().replace("chr1", "chromosome").splitlines(keepends=True)
    (folder / "strain.gff3").write_text("".join(one for one in genes if "GENE2" in one))
    reads = [folder / f"isolate_{mate}.fq.gz" for mate in (1, 2)]
    simulation.write_reads(rng, reads, contigs, [ISOLATE])


def table(path):
    return pd.read_csv(path, sep="\t")


def genes_with(path, field):
    with pysam.VariantFile(str(path)) as records:
        return {one.info.get("gene") for one in records if field in one.info} - {None}


@pytest.mark.full
def test_the_recipes_run_and_find_what_was_planted(tmp_path):
    (plate := tmp_path / "plate").mkdir()
    write_people(tmp_path), write_isolate(tmp_path), write_plate(plate)
    folders = dict.fromkeys(COMMANDS, tmp_path) | {"panel": plate}
    jobs = [word for name in COMMANDS for word in (folders[name], shlex.join(COMMANDS[name]))]
    subprocess.run([sys.executable, "-c", RUN_EACH, *jobs], check=True, timeout=900)
    genome, exome, family, tumours, panel, isolate = (folders[name] / name for name in COMMANDS)

    assert table(genome / "qc.tsv").verdict.tolist() == ["pass"]
    assert (genome / "a.cram").exists() and vcf_records(genome / "a.g.vcf.gz")

    assert table(exome / "genes.tsv").gene.tolist() == ["GENE2"]
    assert genes_with(exome / "variants.vcf.gz", "protein_change") == {"GENE2"}

    assert len(table(family / "relatedness.tsv")) == 3
    assert genes_with(family / "variants.vcf.gz", "DENOVO") == {"GENE2"}
    assert "GENE4" in genes_with(family / "variants.vcf.gz", "INHERITANCE")

    assert genes_with(tumours / "somatic.vcf.gz", "protein_change") == {"GENE2", "GENE4"}

    assert table(panel / "amplicons.tsv").dropped.tolist() == [at == 2 for at in range(6)]
    assert len(table(panel / "gaps.tsv")) == 1

    assert genes_with(isolate / "variants.vcf.gz", "protein_change") == {"GENE2"}
    with pysam.FastxFile(str(isolate / "isolate.consensus.fa")) as fasta:
        assert next(fasta).sequence[ISOLATE.event.start] == "T"
