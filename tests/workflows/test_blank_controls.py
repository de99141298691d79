"""A sample without reads does not stop the others."""

import gzip

import pysam
import pytest

import gpfdask as gpf


@pytest.fixture
def run(sample, client, tmp_path):
    for name in "a_1", "a_2", "b_1", "b_2":
        (tmp_path / f"{name}.fq.gz").write_bytes(gzip.compress(b""))
        (tmp_path / f"{name}.fq").touch()

    def run(*rows):
        (sheet := tmp_path / "sheet.csv").write_text("\n".join(["sample,fastq_1,fastq_2", *rows]))
        options = {"output": tmp_path / "out", "known_sites": sample.known_sites, "keep": "bam"}
        return gpf.germline(sample.reference, samplesheet=sheet, **options).run(client)

    return run


def test_blanks_fail_and_have_missing_genotypes(run, sample, tmp_path):
    record = run(
        "water,a_1.fq.gz,a_2.fq.gz",
        "real,b_1.fq.gz,b_2.fq.gz",
        f"real,{sample.first},{sample.second}",
        "air,a_1.fq,",
    )
    verdicts = record.tables["qc"].set_index("sample").verdict
    assert verdicts["water"] == verdicts["air"] == "fail" != verdicts["real"]
    assert "b_1.fq.gz, of real, holds no reads" in record.notes
    with pysam.VariantFile(tmp_path / "out/variants.vcf.gz") as file:
        calls = [{name: set(own["GT"]) for name, own in x.samples.items()} for x in file]
    assert len(calls) > 50 and all(x["water"] == x["air"] == {None} != x["real"] for x in calls)


def test_files_that_are_empty_by_a_mishap_are_refused(run, sample):
    whole = f"real,{sample.first},{sample.second}"
    for rows in (
        ["water,a_1.fq.gz,a_2.fq.gz", "air,b_1.fq,b_2.fq"],
        [whole, "real,a_1.fq,a_2.fq"],
        [f"real,{sample.first},a_2.fq.gz", "air,b_1.fq,b_2.fq"],
    ):
        with pytest.raises(gpf.InputError, match=r"a_[12]\.fq(\.gz)?: the file holds no reads"):
            run(*rows)
