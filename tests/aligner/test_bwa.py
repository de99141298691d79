"""`--aligner bwa-mem` against the program itself, its index, and ALT contigs with both aligners."""

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.aligner.bwa import BwaMem
from tests.alignments import bwa_mem, indexed_copy, placements
from tests.sam import random_bases
from tests.support import bam_records, cli, program, tool, vcf_records


@pytest.fixture
def reference(sample, tmp_path):
    return indexed_copy(sample.reference, tmp_path)


def align(client, reference, *fastq, **settings):
    output = reference.with_name("ours.bam")
    gpf.align(reference, *fastq, output=output, aligner="bwa-mem", **settings).run(client)
    return output


@pytest.mark.parametrize("mates", [2, 1])
def test_one_batch_is_aligned_as_by_the_program(client, sequenced, tmp_path, mates):
    reference, fastq = indexed_copy(sequenced[0], tmp_path), sequenced[1][:mates]
    expected = bwa_mem(tmp_path / "bwa.bam", reference, *fastq)
    assert placements(align(client, reference, *fastq)) == placements(expected)
    assert not list(tmp_path.rglob("bwa.bwt"))  # the user's index served


@pytest.mark.full
def test_a_missing_index_is_built(sample, reference, tmp_path):
    expected = bwa_mem(tmp_path / "bwa.bam", reference, sample.first, sample.second)
    bare = reference.rename(tmp_path / "bare.fa")
    reads = "-1", sample.first, "-2", sample.second
    cli("align", "-r", bare, *reads, "--aligner", "bwa-mem", "-o", tmp_path / "ours.bam")
    assert placements(tmp_path / "ours.bam") == placements(expected)


def test_several_batches_give_the_same_records_on_any_cores(client, sample, reference, monkeypatch):
    monkeypatch.setattr(BwaMem, "batch_bases", 400_000)
    reads, batches = (sample.first, sample.second), set()
    on_two = bam_records(align(client, reference, *reads))
    output = reference.with_name("one.bam")
    pipeline = gpf.align(reference, *reads, output=output, aligner="bwa-mem", chunk_bases=10**9)
    with gpf.local_client(cores=1) as one:
        pipeline.run(one, progress=lambda step, done, total: batches.add((step, total)))
    assert bam_records(output) == on_two
    assert dict(batches)["align"] > 1


def test_an_empty_read_stays_empty(client, reference, tmp_path):
    bases = pysam.FastaFile(str(reference)).fetch("chr1", 1000, 1100)
    (tmp_path / "1.fq").write_text(f"@r\n{bases}\n+\n{'5I' * 50}\n")
    (tmp_path / "2.fq").write_text("@r\n\n+\n\n")
    output = align(client, reference, tmp_path / "1.fq", tmp_path / "2.fq")
    records = [record.split("\t") for record in bam_records(output)]
    assert [(row[1], row[3], row[9]) for row in records] == [
        ("73", "1001", bases.upper()),
        ("133", "1001", "*"),
    ]


@pytest.mark.parametrize("length", [1, 15, 16, 17, 63, 64, 65, 127, 128, 129, 1002, 4096, 70_001])
def test_a_sound_index_of_any_length_is_used(tmp_path, length):
    bases, path = random_bases(np.random.default_rng(length), length), tmp_path / "ref.fa"
    contigs = {"a of 2": bases[:7].lower(), "b": bases[7:].replace("ACG", "NRN")}
    path.write_text("".join(f">{title}\n{seq}\n" for title, seq in contigs.items() if seq))
    tool("bwa", "index", path)
    assert gpf.index(path, "bwa-mem") == tmp_path


def test_an_index_that_was_built_in_another_way_is_used(reference, tmp_path):
    tool("bwa", "index", "-6", "-a", "bwtsw", reference)
    tool("bwa", "bwt2sa", "-i", 8, f"{reference}.64.bwt", f"{reference}.64.sa")
    assert gpf.index(reference, "bwa-mem") == tmp_path


@pytest.mark.parametrize("suffix", [".ann", ".bwt", ".pac", ".sa"])
@pytest.mark.parametrize("size", [0, 50])
def test_a_cut_index_is_refused(reference, suffix, size):
    path = reference.with_name(reference.name + suffix)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(gpf.InputError, match=r"ref\.fa\.\*: .* run `bwa index` again"):
        gpf.index(reference, "bwa-mem")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [("ACGT", "ACGA", "other bases"), ("chr3", "chr4", "other contigs")],
)
def test_a_stale_index_is_refused(reference, old, new, complaint):
    reference.write_text(new.join(reference.read_text().rsplit(old, 1)))
    with pytest.raises(gpf.InputError, match=complaint):
        gpf.index(reference, "bwa-mem")


@pytest.mark.parametrize("aligner", ["minibwa", "bwa-mem"])
def test_an_alt_copy_changes_no_call(client, sequenced, tmp_path, aligner):
    def calls(name, text):
        (reference := tmp_path / f"{name}.fa").write_text(text)
        gpf.germline(reference, *reads, output=tmp_path / name, aligner=aligner).run(client)
        return vcf_records(tmp_path / name / "variants.vcf.gz")

    if aligner == "bwa-mem":
        program("bwa")
    text, reads = sequenced[0].read_text(), sequenced[1]
    first = "".join(text.split(">")[1].splitlines()[1:])
    copy = first[len(first) // 5 : len(first) * 7 // 10]
    assert calls("alt", f"{text}>chr20_KI270869v1_alt\n{copy}\n") == calls("plain", text) != []
