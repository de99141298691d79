"""A run keeps to its scratch folder and its cores, and so do the programs that it starts."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

import gpfdask as gpf
from tests.alignments import indexed_copy
from tests.support import bam_records, cli


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.mark.parametrize(("aligner", "kind"), [("bwa-mem", "sam"), ("minibwa", "cram")])
def test_no_task_needs_tmpdir(sample, scratch, tmp_path, monkeypatch, aligner, kind):
    reference, aligned = indexed_copy(sample.reference, tmp_path), tmp_path / f"aligned.{kind}"
    reads = sample.first, sample.second

    def run(pipeline):
        with monkeypatch.context() as patch:
            patch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
            pipeline.run(client)

    with gpf.local_client(cores=2, scratch=scratch) as client:
        run(gpf.align(reference, *reads, output=aligned, aligner=aligner))
        run(gpf.markdup(aligned, output=tmp_path / "marked.bam", reference=reference))
    assert len(bam_records(tmp_path / "marked.bam")) == len(bam_records(aligned, reference)) > 0


@pytest.mark.full
def test_the_command_line_leaves_tmpdir_alone(scratch, tmp_path):
    (tmpdir := tmp_path / "tmp").mkdir()
    os.utime(tmpdir, (0, 0))  # a file that comes and goes would change this
    cli("demo", "--cores", 2, "--scratch", scratch, env=os.environ | {"TMPDIR": str(tmpdir)})
    assert tmpdir.stat().st_mtime == 0
    assert not [path for path in scratch.rglob("*") if path.stat().st_size and path.is_file()]


@pytest.mark.parametrize("processes", [1, pytest.param(2, marks=pytest.mark.full)])
def test_bwa_gets_its_workers_threads(sample, scratch, tmp_path, monkeypatch, processes):
    reference, spy = indexed_copy(sample.reference, tmp_path), tmp_path / "bwa"
    spy.write_text(f'#!/bin/sh\necho "$@" >> "$0.log"\nexec {shutil.which("bwa")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    pipeline = gpf.align(reference, sample.first, output=tmp_path / "out.bam", aligner="bwa-mem")
    with gpf.local_client(cores=2, processes=processes, scratch=scratch) as client:
        pipeline.run(client)
    words = (tmp_path / "bwa.log").read_text().split()
    assert int(words[words.index("-t") + 1]) == 2 // processes
    assert Path(words[words.index("-o") + 1]).is_relative_to(scratch)
