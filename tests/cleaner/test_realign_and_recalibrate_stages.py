"""Realignment and recalibration from file to file, against the outputs of other programs."""

import gzip

import pytest

import gpfdask as gpf
from tests.alignments import WHOLE_CONTIGS, header_lines, placements, unordered
from tests.support import cli, copy_reference, shared

COUNTING, APPLYING = "data/vectors/base_recalibrator", "data/vectors/apply_bqsr"


def qualities(path):
    return [record[:11] for record in unordered(path)]


def test_realignment_gives_gatks_alignments(tmp_path):
    folder = "data/vectors/indel_realigner"
    reference, output = copy_reference(f"{folder}/artificial.fa", tmp_path), tmp_path / "out.bam"
    cli("realign", "-r", reference, shared(f"{folder}/artificial.sam"), "-o", output)
    assert placements(output) == placements(shared(f"{folder}/artificial.realigned.sam"))


def test_the_table_is_the_expected_one_and_can_be_applied_later(client, tmp_path):
    reference = copy_reference("data/real/hg002/ref.fa", tmp_path)
    reads, known = shared(f"{COUNTING}/input.bam"), shared("data/real/hg002/known.vcf.gz")
    table, learnt, applied = (tmp_path / name for name in ("table", "learnt.bam", "applied.bam"))
    outputs = "-o", learnt, "--table", table, "--partition-length", 20_000
    cli("recalibrate", "-r", reference, reads, "--known-sites", known, *outputs)
    expected = gzip.decompress(shared(f"{COUNTING}/expected.table.gz").read_bytes())
    assert table.read_bytes().splitlines() == expected.splitlines()

    gpf.recalibrate(None, reads, applied, apply_table=table).run(client)
    assert unordered(applied) == unordered(learnt) != unordered(reads)
    assert "QUAL holds recalibrated qualities" in header_lines(learnt)[-1]


@pytest.mark.parametrize(("name", "bins"), [("expected", ()), ("expected.SQQ102030", (10, 20, 30))])
def test_applying_a_table_gives_gatks_qualities(client, tmp_path, name, bins):
    reads, table = shared(f"{APPLYING}/input.bam"), shared(f"{APPLYING}/recal.table.gz")
    output = tmp_path / "out.bam"
    settings = {"quality_bins": bins, "partition_length": WHOLE_CONTIGS}
    gpf.recalibrate(None, reads, output, apply_table=table, **settings).run(client)
    assert qualities(output) == qualities(shared(f"{APPLYING}/{name}.bam"))


def test_original_qualities_are_kept_on_request(client, tmp_path):
    reads, table = shared(f"{COUNTING}/input.bam"), shared(f"{COUNTING}/expected.table.gz")
    output = tmp_path / "out.bam"
    gpf.recalibrate(None, reads, output, apply_table=table, keep_original_qualities=True).run(
        client
    )
    for old, new in zip(unordered(reads), unordered(output), strict=True):
        assert set(new[11:]) == {*old[11:], f"OQ:Z:{old[10]}"}


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"quality_bins": [10, 20]}, "need known sites"),
        ({"keep_original_qualities": True, "skip": "recalibrate"}, "need recalibration"),
        ({"skip": ["call"]}, "'call' cannot be skipped"),
    ],
)
def test_settings_that_could_have_no_effect_are_refused(sample, settings, complaint):
    with pytest.raises(gpf.InputError, match=complaint):
        gpf.germline(sample.reference, sample.first, sample.second, **settings)
