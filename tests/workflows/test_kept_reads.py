"""A row added to a finished run's sheet costs one alignment, and gives a fresh run's records."""

import gzip
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import gpfdask as gpf
from gpfdask.aligner.minibwa import Minibwa
from gpfdask.partitions import downsampling
from gpfdask.workflows import simulation
from gpfdask_widgets.subject import Subject
from tests.storage.servers import _bucket, s3, store  # noqa: F401
from tests.support import bam_records, copy_reference, shared, vcf_records

# ruff: noqa: F811

NAMES = "mother", "father", "child"


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    """Three people who share some of the variants of a genome of 12 kb."""
    folder, rng = tmp_path_factory.mktemp("family"), np.random.default_rng(1)
    contigs = simulation.random_genome(rng, {"chr1": 9000, "chr2": 3000})
    variants = simulation.random_variants(rng, contigs)
    simulation.write_fasta(folder / "ref.fa", contigs)
    simulation.write_vcf(folder / "known.vcf", contigs, variants)
    for name in NAMES:
        own = [variant for variant in variants if rng.random() < 0.7]
        simulation.write_reads(rng, [folder / f"{name}_{n}.fq.gz" for n in (1, 2)], contigs, own)
    return folder


@pytest.fixture
def planned(family, tmp_path):
    def planned(names, output="out", **changes):
        rows = (f"{name},{family}/{name}_1.fq.gz,{family}/{name}_2.fq.gz\n" for name in names)
        sheet, text = tmp_path / "sheet.csv", "sample,fastq_1,fastq_2\n" + "".join(rows)
        if not sheet.exists() or sheet.read_text() != text:
            sheet.write_text(text)
        options = {"known_sites": family / "known.vcf", "keep": "bam"} | changes
        output = output if "://" in output else tmp_path / output
        return gpf.germline(family / "ref.fa", samplesheet=sheet, output=output, **options)

    return planned


@pytest.fixture
def aligned(monkeypatch):
    """A list that grows with each chunk that is aligned. Each sample is one chunk."""
    calls, align = [], Minibwa.align
    monkeypatch.setattr(Minibwa, "align", lambda *given: calls.append(1) or align(*given))
    return calls


def content(path, reference):
    if path.name.endswith(".vcf.gz"):
        return vcf_records(path)
    if path.suffix in (".bam", ".cram"):
        return bam_records(path, reference)
    return sorted(path.read_text().splitlines())


def lines_of(table):
    return sorted(table.to_csv(index=False).splitlines())


def assert_same(folder, fresh, reference):
    names = {path.name for path in folder.iterdir()} - {".gpfdask"}
    assert names == {path.name for path in fresh.iterdir()} - {".gpfdask"}
    assert names == {"run.json", *json.loads((folder / "run.json").read_text())["outputs"]}
    for name in names:
        if not name.startswith("run.") and not name.endswith((".tbi", ".bai", ".crai")):
            assert content(folder / name, reference) == content(fresh / name, reference), name
    for table in "histograms", "read_summary", "depth":
        ours, theirs = (pd.read_parquet(one / f"run.{table}.parquet") for one in (folder, fresh))
        assert lines_of(ours) == lines_of(theirs)
    assert len(vcf_records(folder / "variants.vcf.gz")) > 5


@pytest.mark.parametrize(
    "kept",
    [
        {"keep": "bam"},
        pytest.param({"keep": "cram"}, marks=pytest.mark.full),
        {"keep": None, "keep_checkpoints": True},
    ],
)
def test_a_new_row_aligns_one_sample(planned, family, client, aligned, tmp_path, kept):
    planned(NAMES, "fresh", gvcf=True, **kept).run(client)
    planned(NAMES[::2], gvcf=True, **kept).run(client)
    aligned.clear()
    variants = (pipeline := planned(NAMES, gvcf=True, **kept))["variants"]
    pipeline.run(client)
    assert len(aligned) == 1
    assert_same(tmp_path / "out", tmp_path / "fresh", family / "ref.fa")
    assert len(variants.to_pandas()) == len(vcf_records(tmp_path / "out" / "variants.vcf.gz"))
    assert len(Subject.of(pipeline).read_files) == 3 * bool(kept["keep"])
    assert pipeline.is_written() and planned(NAMES, gvcf=True, **kept).is_written()


def test_extreme_depth_is_downsampled_as_in_a_fresh_run(
    planned, family, client, tmp_path, monkeypatch
):
    """With lower limits, the cells of a depth of 30 lie on both sides of them."""
    monkeypatch.setattr("gpfdask.partitions.read_counts.ONE_IN", 1)
    monkeypatch.setattr(downsampling, "MOST_STARTS", 15)
    monkeypatch.setattr(downsampling, "KEPT_STARTS", 8)
    planned(NAMES[:2], "fresh").run(client)
    planned(NAMES[:1]).run(client)
    planned(NAMES[:2]).run(client)
    monkeypatch.undo()  # so that only the earlier choice can give the same records
    assert planned(NAMES[:2]).run(client).capped["partition"]
    assert_same(tmp_path / "out", tmp_path / "fresh", family / "ref.fa")


@pytest.fixture
def finished(planned, client, aligned):
    planned(NAMES[:1]).run(client)
    aligned.clear()


def started(pipeline, client):
    """Start a run and stop it. Return its notes on kept reads, and whether it would align."""

    def stop(step, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pipeline.run(client, progress=stop)
    return " ".join(
        note for note in pipeline.notes if "kept" in note
    ), "align" in pipeline.processes


def test_reads_are_reused_only_if_nothing_that_shaped_them_differs(
    planned, finished, family, client, tmp_path
):
    changes = {
        "the known sites": {"known_sites": shutil.copy(family / "known.vcf", tmp_path)},
        "the stages": {"skip": ["realign"]},
        "the optical distance": {"optical_distance": 2500},
        "the qualities": {"quality_bins": [10, 30]},
        "the aligner": {"aligner": "bwa-mem"},
        "the read groups": {"quality_encoding": "phred33"},
        "the format": {"keep": "cram"},
    }
    for what, change in changes.items():
        note = f"The kept reads of mother are not used, because of a change in {what}"
        assert started(planned(NAMES[:1], **change), client) == (note, True)
    for harmless in {"ploidy": 3}, {"gvcf": True}, {"partition_length": 5000}, {"keep": None}:
        assert not started(planned(NAMES[:1], **harmless), client)[1]
    assert started(planned(NAMES[:1], force=True), client) == ("", True)
    assert started(planned(NAMES[:1]), client) == ("", True)  # which resumes the forced run


def test_corrected_names_are_aligned_anew(planned, family, client, tmp_path):
    planned(NAMES[:2]).run(client)
    sheet = (tmp_path / "sheet.csv").read_text()
    swapped = (
        sheet.replace("\nmother", "\nX").replace("\nfather", "\nmother").replace("\nX", "\nfather")
    )
    (tmp_path / "sheet.csv").write_text(swapped)
    options = {"known_sites": family / "known.vcf", "keep": "bam", "output": tmp_path / "out"}
    pipeline = gpf.germline(family / "ref.fa", samplesheet=tmp_path / "sheet.csv", **options)
    assert started(pipeline, client)[0].count("a change in the reads") == 2


def test_a_changed_or_missing_file_is_not_used(planned, finished, client, aligned, tmp_path):
    bam = tmp_path / "out" / "mother.bam"
    bam.write_bytes(bam.read_bytes() + gzip.compress(b""))
    with pytest.raises(gpf.InputError, match=r"mother\.bam is in the way"):
        planned(NAMES[:2]).run(client)
    bam.unlink()
    notes = planned(NAMES[:2]).run(client).notes
    assert len(aligned) == 2 and "because of a change in mother.bam" in notes[0]


def test_reads_that_still_hold_outlast_a_run_that_keeps_none(
    planned, finished, client, aligned, tmp_path
):
    bam = tmp_path / "out" / "mother.bam"
    before = bam.read_bytes()
    for count in 1, 2:
        notes = planned(NAMES[:2], keep=None).run(client).notes
        assert len(aligned) == count and "removed" not in " ".join(notes)
    assert list(bam.parent.glob("*.bam")) == [bam] and bam.read_bytes() == before


def test_a_new_sample_cannot_take_the_file_of_a_kept_one(family, client, tmp_path):
    sheet, options = tmp_path / "sheet.csv", {"keep": "bam", "output": tmp_path / "out"}
    sheet.write_text(first := f"sample,fastq_1\na b,{family}/mother_1.fq.gz\n")
    gpf.germline(family / "ref.fa", samplesheet=sheet, **options).run(client)
    sheet.write_text(f"{first}a_b,{family}/father_1.fq.gz\n")
    with pytest.raises(gpf.InputError, match=r"a_b\..*: two outputs have this name"):
        gpf.germline(family / "ref.fa", samplesheet=sheet, **options).run(client)


def test_a_new_list_of_alt_contigs_outdates_all_alignments(family, client, aligned, tmp_path):
    files = shutil.copy(family / "ref.fa", tmp_path), family / "mother_1.fq.gz"
    options = {"keep": "bam", "keep_checkpoints": True, "output": tmp_path / "out"}
    gpf.germline(*files, **options).run(client)
    (tmp_path / "ref.fa.alt").write_text("chr2\t0\tchr1\n")
    pipeline = gpf.germline(*files, **options)
    assert not pipeline.is_written()
    pipeline.run(client)
    assert len(aligned) == 2 and set(pipeline["variants"].to_pandas().chrom) == {"chr1"}


def test_an_edited_pipeline_neither_takes_nor_offers_kept_reads(planned, finished, client, aligned):
    (reusing := planned(NAMES[:2])).run(client)
    reusing.remove("realign")
    with pytest.raises(gpf.PipelineError, match="has run on kept reads"):
        reusing.run(client)
    (edited := planned(NAMES[:2])).remove("realign")
    edited.run(client)
    assert len(aligned) == 1 + 2
    assert started(planned(NAMES[:2]), client) == ("", True)


@pytest.mark.full
def test_reads_that_were_kept_in_a_bucket_are_used(
    planned,
    family,
    store,
    client,
    aligned,
    tmp_path,
    monkeypatch,
):
    monkeypatch.chdir(tmp_path)
    for rows in 1, 2:
        planned(NAMES[:rows], "s3://lab/growing").run(client)
    assert len(aligned) == 2
    store.get("lab/growing", str(tmp_path / "fetched"), recursive=True)
    planned(NAMES[:2], "fresh").run(client)
    assert_same(tmp_path / "fetched", tmp_path / "fresh", family / "ref.fa")


@pytest.mark.full
def test_real_reads_give_a_fresh_runs_records_from_cram(client, tmp_path):
    real = {name: shared(f"data/real/hg002/{name}") for name in ("reads_1.fq.gz", "reads_2.fq.gz")}
    first, second = real.values()
    half = gzip.decompress(first.read_bytes()).splitlines(keepends=True)
    (tmp_path / "b.fq").write_bytes(b"".join(half[: len(half) // 16 * 4]))
    reference, sheet = copy_reference("data/real/hg002/ref.fa", tmp_path), tmp_path / "sheet.csv"
    options = {"known_sites": shared("data/real/hg002/known.vcf.gz"), "keep": "cram", "gvcf": True}
    rows = ["sample,fastq_1,fastq_2\n", f"a,{first},{second}\n", "b,b.fq,\n"]
    for count, output in (2, "out"), (3, "fresh"), (3, "out"):
        sheet.write_text("".join(rows[:count]))
        pipeline = gpf.germline(reference, samplesheet=sheet, output=tmp_path / output, **options)
        notes = pipeline.run(client).notes
    assert "The kept reads of a are used" in notes[0]
    assert_same(tmp_path / "out", tmp_path / "fresh", reference)
