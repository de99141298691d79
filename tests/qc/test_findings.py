"""Each fault gets its sentence, at its threshold, and no sound kind of sample gets any."""

import json

import pandas as pd
import pytest

import gpfdask as gpf
from gpfdask.qc import coverage_findings
from gpfdask.qc.raw_reads import ADAPTERS
from tests.qc.libraries import Library
from tests.support import cli, copy_reference, shared, vcf_records

LENGTHS = {"chr1": 4000, "chrY": 1000}
TARGETS = [("chr1", 500, 1000, "A"), ("chr1", 1500, 1950, "B"), ("chr1", 3000, 3050, "C")]
TARGETS += [("chrY", 300, 600, "SRY")]


def tile(library, sample, depth, start=400, end=3200, contig="chr1", **fields):
    """Reads side by side, in so many layers."""
    for pos in [*range(start, end, 100)] * depth:
        library.add_read(contig, pos, "100M", sample=sample, **fields)


def stagger(library, sample, layers, **fields):
    """As `tile`, but each layer starts at another base, as in a shotgun library."""
    for layer in layers:
        tile(library, sample, 1, 300 + layer, 3200, **fields)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Samples that are named after what they are."""
    library = Library(tmp_path_factory.mktemp("cohort"), LENGTHS)
    for depth in 15, 14, 5, 4:
        tile(library, f"depth {depth}", depth)
    for sample, foreign in {"mapped 80": 140, "mapped 79": 141, "mapped 24": 1690}.items():
        tile(library, sample, 20)
        for _ in range(foreign):
            library.add_unmapped(library.letters(50), sample=sample)
    for sample, copies in {"duplicates 50": 30, "duplicates 51": 31}.items():
        stagger(library, sample, range(30))
        stagger(library, sample, range(copies), flag=0x400)
    tile(library, "amplicons", 1, end=1000)
    tile(library, "amplicons", 1, 1500, 3200)
    tile(library, "amplicons", 59, end=1000, flag=0x400)
    tile(library, "amplicons", 59, 1500, 3200, flag=0x400)
    tile(library, "lost exon", 30, end=2500)
    for sample, start in {"gaps 10": 600, "gaps 20": 700, "gaps 60": 1600}.items():
        tile(library, sample, 60, start)
        tile(library, sample, 60, 400, start, mapq=0)
    tile(library, "male", 30)
    tile(library, "male", 15, 300, 600, "chrY")
    tile(library, "male, in part", 30)
    tile(library, "male, in part", 15, 300, 400, "chrY")
    odd = {"dimers": ADAPTERS["TruSeq"][0] + "A" * 88, "poly-G": "A" * 50 + "G" * 50}
    for sample, seq in odd.items():
        tile(library, sample, 30)
        tile(library, sample, 1, lane=2, seq=seq)
    tile(library, "poor", 30, qual="4" * 31 + "5" * 69)
    tile(library, "fair", 30, qual="4" * 30 + "5" * 70)
    tile(library, "unrated", 30, qual="*")
    return library.written()


def faults(record):
    qc = record.tables["qc"]
    return {row.sample: f"{row.verdict}: {row.reasons}" for row in qc.itertuples() if row.reasons}


def test_each_fault_has_its_sentence_from_its_threshold_on(client, cohort):
    gaps = "of the targets' bases lie in gaps, with fewer than 10 reads to call from."
    record = cohort.check(client, intervals=cohort.bed(TARGETS))
    assert faults(record) == {
        "depth 14": "warn: Its mean depth on the targets is only 14.",
        "depth 5": f"fail: 100% {gaps} Its mean depth on the targets is only 5.",
        "depth 4": f"fail: 100% {gaps} Its mean depth on the targets is only 4.",
        "mapped 79": "warn: Only 79.9% of its reads align to the reference.",
        "mapped 24": "fail: Only 24.9% of its reads align to the reference.",
        "duplicates 51": "warn: 50.8% of its aligned reads are lost as duplicates.",
        "lost exon": "warn: 1 target has no reads: C (chr1:3,001-3,050).",
        "gaps 20": f"warn: 20% {gaps}",
        "gaps 60": f"fail: 60% {gaps}",
        "male, in part": f"warn: 15.4% {gaps}",
        "dimers": "warn: 100% of the reads of lane dimers.2 are adapter dimers.",
        "poly-G": "warn: 100% of the reads of lane poly-G.2 end in poly-G.",
        "poor": "warn: Only 69% of the bases have a quality of 20 or more.",
    }
    assert pd.isna(record.tables["qc"].set_index("sample").q20["unrated"])
    assert any("1 target has no reads in one sample or more: C " in note for note in record.notes)


def test_without_targets_the_depth_is_judged_where_the_reads_are(client, cohort):
    record = cohort.check(client)
    found = {sample: text for sample, text in faults(record).items() if "depth" in text}
    assert found == {
        "depth 14": "warn: Its depth, where it has reads, is only 14.",
        "depth 5": "warn: Its depth, where it has reads, is only 5.",
        "depth 4": "fail: Its depth, where it has reads, is only 4.",
    }
    assert any("amplicons and 1 more cover only a part" in note for note in record.notes)


def test_targets_that_overlap_or_repeat_change_no_verdict(client, cohort):
    more = [*TARGETS, *[("chr1", 700, 1000, "A")] * 20, TARGETS[2]]
    once, often = (cohort.check(client, intervals=cohort.bed(rows)) for rows in (TARGETS, more))
    pd.testing.assert_frame_equal(often.tables["qc"], once.tables["qc"])


def test_the_typical_depth_of_a_genome_is_its_median(client, tmp_path):
    library = Library(tmp_path, {"a": 20_000})
    library.add("a", 0, 20_000, depth=8)
    (row,) = library.written().check(client).tables["qc"].itertuples()
    assert row.typical_depth == row.median_depth == 8 and row.reasons.endswith("is only 8.")


def test_a_parent_without_a_row_is_listed_all_the_same(client, tmp_path):
    library = Library(tmp_path, {"a": 1500})
    for name in "dad", "son", "guest":
        library.add("a", 0, 1500, depth=1, sample=name)
    (ped := tmp_path / "family.ped").write_text("f son dad 0 1\n")
    assert "The pedigree does not list guest" in library.written().check(client, pedigree=ped).notes


def test_thresholds_can_be_set_and_an_exome_may_lack_a_few_targets(client, cohort, monkeypatch):
    monkeypatch.setattr(coverage_findings, "EXOME_TARGETS", 2)
    limits = {"warn_empty_targets_above": 0.34, "gap_depth": 31, "warn_adapters_above": 0.5}
    limits |= {"warn_on_target_below": 0.4, "warn_uniformity_below": 0.9}
    found = faults(cohort.check(client, intervals=cohort.bed(TARGETS), thresholds=limits))
    assert "no reads" not in found["lost exon"] and "fewer than 31 reads" in found["male"]
    assert "Only 35.7% of its aligned bases lie on the targets." in found["fair"]
    assert "a fifth of the mean" in found["male, in part"] and "a fifth" not in found["male"]
    assert "run into the adapter" in found["dimers"]


def test_a_failed_sample_is_still_called(client, sample, tmp_path):
    limits = gpf.Thresholds(fail_depth_below=1000)
    reads = sample.reference, sample.first, sample.second
    gpf.germline(*reads, output=tmp_path, thresholds=limits).run(client)
    assert pd.read_table(tmp_path / "qc.tsv").verdict.tolist() == ["fail"]
    assert len(vcf_records(tmp_path / "variants.vcf.gz")) > 20


def test_the_command_names_the_worst_samples_first(cohort, tmp_path):
    flags = "--intervals", cohort.bed(TARGETS), "--threshold", "fail_mapped_below=0", "--cores", 1
    flags += "--ploidy", 4, "--circular", "chr1"
    said = cli("qc", "-r", cohort.reference, cohort.bam, "-o", tmp_path, *flags).stderr
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["ploidy"] == 4
    assert said.index("gaps 60 fails. 60% of") < said.index("mapped 24 passes with a warning. Only")
    assert "The verdicts of the 21 samples: 3 fail, 10 warn, 8 pass." in said
    assert len(pd.read_table(tmp_path / "qc.tsv")) == 21 and (tmp_path / "report.html").exists()


@pytest.mark.full
@pytest.mark.parametrize(
    "reads",
    [
        *(f"real/{name}/reads" for name in ("hg002", "na12878_exome", "na12878_novaseq", "pao1")),
        "assays/amplicons/s1",
        "assays/mitochondrion/reads",
    ],
)
def test_a_sound_real_sample_passes(client, tmp_path, reads):
    reference = copy_reference(f"data/{reads.rpartition('/')[0]}/ref.fa", tmp_path)
    mates = (shared(f"data/{reads}_{mate}.fq.gz") for mate in (1, 2))
    qc = gpf.germline(reference, *mates).run(client).tables["qc"]
    print(qc.round(3).T.to_dict())
    assert qc[["verdict", "reasons"]].to_numpy().tolist() == [["pass", ""]]


def test_only_the_empty_targets_that_are_named_are_spelled():
    starts = pd.Series([0, 1000, 2000, None, None], dtype=object)  # the last two could not be
    targets = pd.DataFrame({"contig": "c", "start": starts, "end": 2500, "name": "A"})
    assert coverage_findings.without_reads(targets) == (
        "5 targets have no reads: A (c:1-2,500), A (c:1,001-2,500), A (c:2,001-2,500) and 2 more"
    )
