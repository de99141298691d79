"""Whatever stops a run or its workers, the records come out the same, and no work is lost."""

import errno
import gzip
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from distributed import WorkerPlugin

import gpfdask as gpf
from gpfdask.aligner.minibwa import Minibwa
from gpfdask.engine import checkpoints
from gpfdask.engine.tasks import tasks
from gpfdask.formats import bgzf
from tests.support import GPFDASK, bam_records, cli, vcf_records

CHUNKS = 10
CHUNK_BASES = 200_000


def germline(sample, output, /, **changes):
    files = {"reference": sample.reference, "first": sample.first, "second": sample.second}
    options = {"known_sites": sample.known_sites, "keep": "bam", "chunk_bases": CHUNK_BASES}
    return gpf.germline(output=output, **files | options | changes)


def command(sample, output):
    reads = "-r", sample.reference, "-1", sample.first, "-2", sample.second
    flags = "--known-sites", sample.known_sites, "--keep-bam", f"--chunk-bases={CHUNK_BASES}"
    return ["run", *map(str, [*reads, *flags, "-o", output])]


def records(folder):
    return vcf_records(folder / "variants.vcf.gz"), bam_records(folder / "demo.bam")


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def chunks(folder):
    """The checkpoints of aligned chunks, each with what changes if it is written again."""
    paths = folder.glob(".gpfdask/checkpoints/*/*/[0-9]*.kept")
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def stop_at(name):
    def progress(step, done, total):
        if step == name:
            raise KeyboardInterrupt

    return progress


@pytest.fixture(scope="module")
def expected(sample, client, tmp_path_factory):
    germline(sample, folder := tmp_path_factory.mktemp("usual")).run(client)
    assert not list(folder.glob(".*"))
    return records(folder)


@pytest.fixture
def aligned(monkeypatch):
    """A list that grows with each chunk that this process aligns."""
    calls, align = [], Minibwa.align
    monkeypatch.setattr(Minibwa, "align", lambda *given: calls.append(1) or align(*given))
    return calls


def interrupt(pipeline, client):
    with pytest.raises(KeyboardInterrupt):
        pipeline.run(client, progress=stop_at("markdup"))


def test_only_damaged_checkpoints_are_aligned_again(sample, client, expected, aligned, tmp_path):
    interrupt(germline(sample, tmp_path), client)
    assert names_in(tmp_path) == {".gpfdask"} and len(aligned) == CHUNKS
    flipped, cut, emptied, lost, *_ = chunks(tmp_path)
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    os.truncate(cut, 1000)
    os.truncate(emptied, 0)
    lost.unlink()
    os.truncate(next(tmp_path.rglob("scan.kept")), 100)
    record = germline(sample, tmp_path).run(client)
    assert records(tmp_path) == expected and len(aligned) == CHUNKS + 4
    assert record.notes == ["Resuming 'align': 9 of 10 chunks have checkpoints"]
    assert not list(tmp_path.glob(".*"))


def test_many_threads_share_the_scan(sample, client, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("gpfdask.engine.run.Run.threads", [16])
    monkeypatch.setattr("gpfdask.inputs.scanning.SHORTEST_SEGMENT", 50_000)
    files = {"first": tmp_path / "1.fq.gz", "second": tmp_path / "2.fq.gz"}
    for path, source in zip(files.values(), (sample.first, sample.second), strict=True):
        path.write_bytes(bgzf.compress(gzip.decompress(source.read_bytes())) + bgzf.EOF)
    interrupt(stopped := germline(sample, tmp_path, sample="demo", **files), client)
    assert stopped.record.tasks.group.value_counts()["survey"] == 16

    next(tmp_path.rglob("*.windows")).unlink()
    resumed = germline(sample, tmp_path, sample="demo", **files).run(client)
    assert 0 < resumed.tasks.group.value_counts()["survey"] < 16
    assert records(tmp_path) == expected

    files["first"].write_bytes(files["first"].read_bytes()[:-1000])
    with pytest.raises(gpf.InputError, match="cut short or damaged after record"):
        germline(sample, None, keep=None, **files).run(client)


def test_long_reads_are_refused_before_a_shared_scan(sample, client, tmp_path, monkeypatch):
    monkeypatch.setattr("gpfdask.engine.run.Run.threads", [16])
    monkeypatch.setattr("gpfdask.inputs.scanning.SHORTEST_SEGMENT", 50_000)
    (path := tmp_path / "long.fq").write_text(f"@read\n{'A' * 2000}\n+\n{'F' * 2000}\n" * 100)
    pipeline = gpf.germline(sample.reference, path)
    with pytest.raises(gpf.InputError, match=r"record 1 .* for short reads"):
        pipeline.run(client)
    assert not [step for step in pipeline.record.steps if "FASTQ" in step.name]


def test_a_resumed_run_keeps_its_chunks(sample, client, expected, aligned, tmp_path, monkeypatch):
    interrupt(germline(sample, tmp_path, chunk_bases=None), client)
    aligned.clear()
    monkeypatch.setattr("gpfdask.aligner.process.chunk_bases", lambda *_: CHUNK_BASES)
    germline(sample, tmp_path, chunk_bases=None).run(client)
    assert records(tmp_path) == expected and not aligned


def test_a_change_redoes_what_depends_on_it(sample, client, aligned, tmp_path, monkeypatch):
    first, out = Path(shutil.copy(sample.first, tmp_path)), tmp_path / "out"

    def rerun(**changes):
        aligned.clear()
        interrupt(pipeline := germline(sample, out, first=first, keep=None, **changes), client)
        notes = [note for note in pipeline.record.notes if note.startswith("'align ")]
        return len(aligned), [note.partition("a change in ")[2] for note in notes]

    germline(sample, out, first=first, keep=None, keep_checkpoints=True).run(client)
    assert rerun(ploidy=3, partition_length=5000) == (0, [])
    for result in out.glob("[!.]*"):  # they would stand in the way of other reads
        result.unlink()
    first.touch()
    assert rerun() == (CHUNKS, ["the reads"])
    assert rerun(sample="other") == (CHUNKS, ["the read groups"])
    monkeypatch.setattr(checkpoints, "versions", lambda: {"gpfdask": "99"})
    assert rerun(sample="other") == (CHUNKS, ["the version"])
    assert len(chunks(out)) == CHUNKS


def test_finished_work_is_recognized(sample, client, tmp_path):
    known, out = Path(shutil.copy(sample.known_sites, tmp_path)), tmp_path / "out"

    def pipeline(**changes):
        return germline(sample, out, known_sites=known, **changes)

    assert not pipeline().is_written()
    pipeline().run(client)
    assert pipeline().is_written() and not pipeline().is_written(fuse=False)
    for change in {"partition_length": 5000}, {"keep": "cram"}, {"gvcf": True}, {"ploidy": 1}:
        assert not pipeline(**change).is_written()
    for path in known, out / "demo.bam.bai":
        before = path.stat()
        path.touch()
        assert not pipeline().is_written()
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_two_runs_cannot_share_a_folder(sample, client, expected, tmp_path):
    refusals = []

    def intrude(step, done, total):
        if step == "markdup" and done == 0:
            with pytest.raises(gpf.InputError, match=r"writing there.*cancel it") as refusal:
                germline(sample, tmp_path).run(client)
            refusals.append(refusal)

    germline(sample, tmp_path).run(client, progress=intrude)
    assert refusals and records(tmp_path) == expected


def test_a_run_goes_on_after_a_full_disk(sample, client, expected, aligned, tmp_path, monkeypatch):
    write = checkpoints.write_whole

    def write_until_full(path, *content):
        if len(chunks(tmp_path)) >= CHUNKS // 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, *content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"disk at .* is full"):
        patch.setattr(checkpoints, "write_whole", write_until_full)
        germline(sample, tmp_path).run(client)
    assert names_in(tmp_path) == {".gpfdask"} and len(before := chunks(tmp_path)) >= CHUNKS // 2
    germline(sample, tmp_path, keep_checkpoints=True).run(client)
    assert records(tmp_path) == expected and before.items() <= chunks(tmp_path).items()


def test_the_same_command_goes_on_after_sigkill(sample, expected, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    words = [*command(sample, out := tmp_path / "out"), f"--scratch={scratch}"]
    with subprocess.Popen([*GPFDASK, *words], stderr=subprocess.PIPE, text=True) as run:
        assert any(line.startswith("align: ") and "insert" not in line for line in run.stderr)
        run.kill()
    assert names_in(out) == {".gpfdask"} and list(scratch.glob("gpfdask-*"))
    assert "10 of 10 chunks have checkpoints" in cli(*words).stderr
    assert records(out) == expected
    assert not [*out.glob(".*"), *scratch.glob("gpfdask-*")]
    assert cli(*words).stderr == f"{out} is up to date; --force would run again\n"


class Assassin(WorkerPlugin):
    """Kills the worker that first starts each kind of task, and leaves a file to say so."""

    def __init__(self, kinds, folder):
        self.kinds, self.folder = kinds, folder

    def transition(self, key, start, finish, **_):
        group = key[0] if isinstance(key, tuple) else key
        for kind in self.kinds if finish == "executing" else ():
            if group.startswith(kind) and not (self.folder / kind).exists():
                (self.folder / kind).touch()
                os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.full
def test_a_worker_may_die_in_any_stage(sample, expected, tmp_path):
    kinds = ["align", "markdup: judge", "count", "route", "realign", "recalibrate + primers + call"]
    kinds += ["write_vcf", "send: reads", "barrier", "receive: reads"]
    out, after_alignment = tmp_path / "out", {}

    def watch(step, done, total):
        if step == "markdup" and done == 0:
            after_alignment.update(chunks(out))

    with gpf.local_client(cores=2, processes=2) as client:
        client.cluster.scheduler.allowed_failures = len(kinds)  # the same tasks are rerun each time
        client.register_plugin(Assassin(kinds, tmp_path))
        germline(sample, out, keep_checkpoints=True).run(client, progress=watch)
    assert names_in(tmp_path) == {*kinds, "out"}
    assert records(out) == expected
    assert chunks(out) == after_alignment and len(after_alignment) == CHUNKS


class Fatal(gpf.Process):
    def run(self, run):
        run.compute("die", tasks("hungry", lambda _: os.kill(os.getpid(), signal.SIGKILL), [0]))


@pytest.mark.full
def test_a_task_that_keeps_killing_workers_gives_a_hint():
    (pipeline := gpf.Pipeline()).add_process(Fatal("fatal", [], []))
    with gpf.local_client(cores=2, processes=2) as client:
        client.cluster.scheduler.allowed_failures = 1
        with pytest.raises(gpf.WorkerLostError, match=r"2 workers died .* 'hungry'.* memory or"):
            pipeline.run(client)
