"""The contig names that are accepted are those that Picard, samtools and bcftools can read."""

import re
import subprocess

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.formats import contig_names
from gpfdask.formats.fasta import Reference
from tests.alignments import write
from tests.sam import random_bases
from tests.support import program, tool, vcf_records

PRINTABLE = list(map(chr, range(ord("!"), ord("~") + 1)))
NAMES = [*(f"{c}first" for c in PRINTABLE), *(f"in{c}side" for c in PRINTABLE)]
NAMES += [*(f"last{c}" for c in PRINTABLE), "del\x7f", "us\x1f", "é"]
COLUMNS = "#CHROM POS ID REF ALT QUAL FILTER INFO\n".replace(" ", "\t")
ONLY_IN_SAM = ["#first", "in=side", "last="]


def accepted(check):
    def passes(name):
        try:
            check([name], "a file")
        except gpf.InputError:
            return False
        return True

    return list(filter(passes, NAMES))


def write_sam(path, name):
    path.write_text(f"@SQ\tSN:{name}\tLN:9\nr\t0\t{name}\t1\t60\t2M\t*\t0\t0\tAC\tII\n")
    return path


def complaints(name, *arguments):
    command = [*program(name), *arguments]
    return subprocess.run(command, capture_output=True, errors="replace").stderr


def test_the_rule_is_the_one_that_picard_states(tmp_path):
    said = complaints("PicardCommandLine", "ViewSam", f"I={write_sam(tmp_path / 'a.sam', 'a(1)')}")
    rule = re.search(r"doesn't match regex: '(.*)'", said)[1]
    expected = [name for name in NAMES if re.fullmatch(rule, name)]
    assert accepted(contig_names.check_for_sam) == expected
    assert set(expected) - set(accepted(contig_names.check_for_vcf)) == set(ONLY_IN_SAM)


def test_bcftools_complains_of_the_same_names(tmp_path):
    names = [name for name in NAMES if re.fullmatch(r'[^,<>"[\x1f]+', name)]  # it can parse these
    lines = ["##fileformat=VCFv4.3", *(f"##contig=<ID={name},length=9>" for name in names)]
    (tmp_path / "a.vcf").write_text("\n".join([*lines, COLUMNS]))
    said = complaints("bcftools", "view", tmp_path / "a.vcf")
    invalid = re.findall(r'Invalid contig name: "(.*)"', said)
    assert set(names) - set(invalid) == set(accepted(contig_names.check_for_sam))


@pytest.mark.full
def test_the_tools_read_the_results_under_every_accepted_name(client, tmp_path):
    random, names = np.random.default_rng(5), accepted(contig_names.check_for_vcf)
    contigs = {name: random_bases(random, 300) for name in names}
    (fasta := tmp_path / "ref.fa").write_text(
        "".join(map(">{}\n{}\n".format, names, contigs.values()))
    )
    changed = [f"{seq[:150]}{'AC'[seq[150] == 'A']}{seq[151:]}" for seq in contigs.values()]
    reads = [seq[start : start + 100] for seq in changed for start in range(70, 130, 10)]
    fastq = "".join(f"@r{at}\n{seq}\n+\n{'5I' * 50}\n" for at, seq in enumerate(reads))
    (tmp_path / "a.fq").write_text(fastq)
    gpf.germline(fasta, tmp_path / "a.fq", output=tmp_path / "out", keep="bam").run(client)
    (bam,), vcf = (tmp_path / "out").glob("*.bam"), tmp_path / "out/variants.vcf.gz"

    tool("PicardCommandLine", "ValidateSamFile", f"I={bam}", "IGNORE_WARNINGS=true")
    tool("PicardCommandLine", "SortVcf", f"I={vcf}", f"O={tmp_path / 'picard.vcf'}")
    assert [record.split("\t")[0] for record in vcf_records(tmp_path / "picard.vcf")] == names
    assert complaints("bcftools", "view", vcf) == complaints("samtools", "view", bam) == ""


@pytest.mark.parametrize(("name", "cause"), [("chr1(+)", r"has '\('"), ("*", r"starts with '\*'")])
def test_a_reference_is_refused_with_the_cause_and_the_cure(tmp_path, name, cause):
    (tmp_path / "ref.fa").write_text(f">a (fine)\nAC\n>{name}\nAC\n")
    message = rf"line 3: '{re.escape(name)}' .*{cause}.* Rename it in the FASTA"
    with pytest.raises(gpf.InputError, match=message):
        gpf.index(tmp_path / "ref.fa")
    assert [path.name for path in tmp_path.iterdir()] == ["ref.fa"]


@pytest.mark.full
@pytest.mark.parametrize("name", ONLY_IN_SAM[:2])
def test_picard_loses_the_variants_of_a_name_that_suits_only_sam(tmp_path, name):
    lines = f"##fileformat=VCFv4.2\n##contig=<ID={name},length=9>\n{COLUMNS}{name} 1 . A C 9 . .\n"
    (vcf := tmp_path / "a.vcf").write_text(lines.replace(" ", "\t"))
    said = complaints("PicardCommandLine", "SortVcf", f"I={vcf}", f"O={tmp_path / 'sorted.vcf'}")
    assert "Invalid VCFSimpleHeaderLine" in said or vcf_records(tmp_path / "sorted.vcf") == []


@pytest.mark.parametrize("name", ONLY_IN_SAM[:2])
def test_such_a_name_is_aligned_to_but_refused_before_a_call(client, tmp_path, name):
    bases, steps = random_bases(np.random.default_rng(5), 100), set()
    (fasta := tmp_path / "ref.fa").write_text(f">{name}\n{bases}\n")
    (fastq := tmp_path / "a.fq").write_text(f"@r\n{bases}\n+\n{'5I' * 50}\n")
    pipeline = gpf.germline(fasta, fastq, output=tmp_path / "out")
    with pytest.raises(gpf.InputError, match=rf"ref\.fa: '{name}' cannot name a contig in VCF"):
        pipeline.run(client, progress=lambda step, *_: steps.add(step))
    assert steps <= {"check the reference"}
    gpf.align(fasta, fastq, output=tmp_path / "a.bam").run(client)
    assert tool("samtools", "view", tmp_path / "a.bam").split("\t")[2] == name


def test_a_clean_copy_that_was_made_under_a_laxer_rule_is_refused_too(tmp_path, monkeypatch):
    (tmp_path / "ref.fa").write_text(">a[1]\nAC\n")
    with monkeypatch.context() as laxer:
        laxer.setattr(contig_names, "check_for_sam", lambda *_: None)
        Reference.open(tmp_path / "ref.fa")
    with pytest.raises(gpf.InputError, match=r"ref\.fa: 'a\[1\]' cannot name a contig"):
        Reference.open(tmp_path / "ref.fa")


def test_alignments_can_be_loaded_but_are_not_written_again(client, tmp_path):
    bam, output = tmp_path / "in.bam", tmp_path / "out.bam"
    pysam.view("-o", str(bam), str(write_sam(tmp_path / "in.sam", "a{1}")), catch_stdout=False)
    message = r"in\.bam: 'a\{1\}' .* has '\{'.*samtools reheader"
    with pytest.raises(gpf.InputError, match=message):
        gpf.markdup(bam, output)  # before it runs
    reads = gpf.SAMBundle.defined("reads", gpf.FileLoader.load_sam(bam))
    with pytest.raises(gpf.InputError, match=r"'a\{1\}' cannot name a contig"):
        write(client, gpf.Pipeline("own"), reads, output)
    assert not output.exists()
