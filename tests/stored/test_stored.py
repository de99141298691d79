"""What each release has stored still opens. `write.py` makes a release's folder."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask import arrays, blast
from gpfdask_widgets import Dashboard
from gpfdask_widgets.subject import Subject
from tests.stored.write import NAMES, NUMBERS
from tests.support import ROOT, released_files, tool, vcf_records

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/genome.fa"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    """A copy, with the reference's derived files where they belong."""
    folder = shutil.copytree(request.param, tmp_path / "stored")
    (folder / "derived").rename(folder / "genome.fa.gpfdask")
    return folder


def derived_files(folder):
    """Each file's identity, which building it anew would change."""
    files = (folder / "genome.fa.gpfdask").iterdir()
    return {path.name: path.stat().st_mtime_ns for path in files if "manifest" not in path.name}


def test_the_last_releases_checkpoints_and_results_are_of_another_version(tmp_path):
    projects = (folder / "pyproject.toml" for folder in (released_files(tmp_path), ROOT))
    old, new = (tomllib.loads(path.read_text())["project"]["version"] for path in projects)
    assert old != new and old in [folder.name for folder in RELEASES]


def test_a_runs_record_opens_and_is_shown(stored):
    record = gpf.RunRecord.load(stored / "results")
    assert record.about["samples"] == ["demo"] and "markdup" in record.plan.names[1]
    assert record.tables["partitions"].reads.sum() == record.counts["align"]["primary_reads_out"]
    assert len(record.tasks) > 10 and "whole run" in record.blocked_time().index
    Dashboard(stored / "results")
    lines = vcf_records(stored / "results" / "variants.vcf.gz")
    calls = Subject.of(stored / "results").calls.within()
    assert lines and [call.position for call in calls] == [int(x.split()[1]) for x in lines]


def test_saved_reads_are_aligned_by_the_stored_index_and_called_as_before(client, stored):
    before, pipeline, reference = derived_files(stored), gpf.Pipeline(), stored / "genome.fa"
    saved = gpf.SAMBundle.defined("saved", gpf.FileLoader.load_bundle(stored / "saved.reads"))
    again = pipeline.add_process(gpf.BwaMemProcess("align", reference, saved)).output
    parts = pipeline.add_process(gpf.ReadRepartitioner("partition", saved)).output
    calls = pipeline.add_process(gpf.HaplotypeCallerProcess("call", reference, saved, parts)).output
    pipeline.run(client)
    with client.as_current():
        columns = ["name", "contig", "pos", "cigar", "seq", "qual"]
        old, new = (sorted(b.to_pandas()[columns].to_numpy().tolist()) for b in (saved, again))
        found = calls.to_pandas()[["chrom", "pos", "ref", "alt"]].astype(str).to_numpy().tolist()
    assert old == new and len(old) > 500
    lines = map(str.split, vcf_records(stored / "results" / "variants.vcf.gz"))
    assert found == [[chrom, pos, ref, alt] for chrom, pos, _, ref, alt, *_ in lines]
    after = derived_files(stored)
    assert after.items() >= before.items()
    assert after.keys() - before.keys() <= {"kmers.anchors.npy", "kmers.marks.npy", "lock"}
    assert "kmers.marks.npy" in after


def test_a_blast_database_is_searched_as_it_is(client, stored):
    tool("blastn", "-version")
    before, query = derived_files(stored), (stored / "genome.fa").read_text().splitlines()[2]
    with client.as_current():
        hits = blast.search("blastn", {"query": query}, stored / "genome.fa").to_pandas()
    assert hits[["saccver", "sstart", "pident"]].iloc[0].tolist() == ["chr1", len(query) + 1, 100]
    assert derived_files(stored) == before


@pytest.mark.parametrize("suffix", ["h5", "zarr"])
def test_an_array_and_an_experiment_open(stored, suffix):
    experiment = arrays.SummarizedExperiment.load(stored / f"experiment.{suffix}")
    for matrix in arrays.open(stored / f"array.{suffix}"), experiment.assays["counts"]:
        frame = matrix.to_pandas()
        assert np.array_equal(frame, NUMBERS) and (list(frame.index), list(frame)) == NAMES
    assert experiment.col_data.kind.tolist() == ["B", "T", "B"]
    assert experiment.row_ranges.stop.tolist() == [5, 6, 7, 8]
    assert experiment.metadata == {"genome": "demo"}
