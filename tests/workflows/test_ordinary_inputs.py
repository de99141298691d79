"""Whole runs on files and folders that differ from the plain ones only in form."""

import os

import pytest

import gpfdask as gpf
from tests.support import vcf_records


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return gpf.DemoSample.simulate(tmp_path_factory.mktemp("tiny"), scale=0.05)


def test_other_chromosome_names_give_the_same_calls_and_a_note(tiny, client, tmp_path):
    texts = {
        "intervals": "chr1\t0\t4000\nchr2\t0\t3000\n",
        "ploidy_regions": "chr2\t0\t3000\t3\n",
        "known_sites": tiny.known_sites.read_text(),
    }
    for prefix in "chr", "":
        files = {name: tmp_path / f"{prefix}{name}" for name in texts}
        for name, text in texts.items():
            files[name].write_text(text.replace("chr", prefix))
        options = {"output": tmp_path / f"{prefix}out", **files}
        notes = gpf.germline(tiny.reference, tiny.first, tiny.second, **options).run(client).notes
    matched = {note.partition(":")[0] for note in notes if "'2' as 'chr2'" in note}
    assert matched == texts.keys()
    records = vcf_records(tmp_path / "out" / "variants.vcf.gz")
    assert records == vcf_records(tmp_path / "chrout" / "variants.vcf.gz") and len(records) > 3


def test_a_run_is_resumed_on_a_mount_that_remaps_owners(tiny, client, tmp_path, monkeypatch):
    def stat(path, *given, real=os.stat, **options):
        """All files in the output folder seem to be another user's, and open to all."""
        status = real(path, *given, **options)
        if not str(path).startswith(str(tmp_path / "out")):
            return status
        mode, *fields = status
        fields[3] += 1  # the owner
        times = {name: getattr(status, name) for name in ("st_mtime", "st_mtime_ns")}
        return os.stat_result([mode | 0o777, *fields], times)

    monkeypatch.setattr(os, "stat", stat)
    monkeypatch.setattr("gpfdask.engine.checkpoint_keys.cache_folder", lambda: tmp_path / "cache")
    files, out = (tiny.reference, tiny.first, tiny.second), tmp_path / "out"
    gpf.germline(*files, output=out, keep_checkpoints=True).run(client)
    first = vcf_records(out / "variants.vcf.gz")
    monkeypatch.setattr("gpfdask.aligner.minibwa.Minibwa.align", pytest.fail)
    gpf.germline(*files, output=out).run(client)
    assert vcf_records(out / "variants.vcf.gz") == first != []
    assert len(list((tmp_path / "cache").glob("*.key"))) == 1
