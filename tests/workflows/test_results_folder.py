"""A results folder holds one run's results, and the user's own files are never touched."""

import json
import os
import shutil
from pathlib import Path

import pytest

import gpfdask as gpf
from gpfdask.formats.samplesheet import Sample
from gpfdask.storage import stamps
from gpfdask.workflows.results_folder import write_results_to
from gpfdask_widgets.subject import Subject

RECORD = {"run.json", "run.tasks.parquet"}
VARIANTS = "variants.vcf.gz"


class Writer(gpf.Process):
    """Writes its run's word into each file, and an index beside each BAM file."""

    def __init__(self, paths, word, then):
        super().__init__("write", [], [])
        self.paths, self.word, self.then = paths, word, then

    def prepare(self, run):
        self.staged = list(map(run.staged, self.paths))

    def run(self, run):
        checkpoint = run.checkpoint("write", {})
        run.record.counts["write"]["word"] = checkpoint.recall("word", str, self.word)
        for path in self.staged:
            path.write_text(self.word)
            if path.suffix == ".bam":
                Path(f"{path}.bai").write_text(self.word)
        self.then()


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def planned(tmp_path, out):
    """Makes a pipeline whose inputs are the files called `reads`."""
    for name in "ref.fa", "ann", "bob":
        (tmp_path / name).write_text(name)

    def planned(reads, *names, word=None, then=lambda: None, **options):
        paths = [out / name for name in (VARIANTS, *names)]
        (pipeline := gpf.Pipeline()).add_process(Writer(paths, word or reads, then))
        samples = [Sample("a", alignments=[tmp_path / name for name in reads.split()])]
        write_results_to(out, pipeline, tmp_path / "ref.fa", samples, [], {}, **options)
        return pipeline

    return planned


def held(folder):
    """The text of each file, but for the record."""
    paths = (path for path in folder.glob("[!.]*") if path.name not in RECORD)
    return {path.name: path.read_text() for path in paths}


def as_released(folder):
    """0.2.0 wrote the same record, without checksums."""
    record = json.loads((folder / "run.json").read_text())
    for stamp in record["outputs"].values():
        del stamp["crc32"]
    for fingerprint in record["inputs"]:
        del fingerprint["ends"]
    (folder / "run.json").write_text(json.dumps(record))


@pytest.mark.parametrize("age", [lambda folder: None, as_released])
@pytest.mark.parametrize(("reads", "force"), [("ann", False), ("ann bob", False), ("bob", True)])
def test_earlier_outputs_go_and_the_users_files_stay(planned, client, out, reads, force, age):
    planned("ann", "a.bam", "a.g.vcf.gz", "edited.bed").run(client)
    age(out)
    mine = {"notes.txt": "mine", "b.bam": "mine", "edited.bed": "abc"}
    for name, text in mine.items():
        (out / name).write_text(text)
    record = planned(reads, "a.cram", word="new", force=force).run(client)
    assert held(out) == mine | {VARIANTS: "new", "a.cram": "new"}
    stays, goes = record.notes
    assert f"{out / 'edited.bed'} stays" in stays and "a.bam and 1 more will be removed" in goes
    assert not list(out.glob(".*"))


def test_a_failed_run_removes_nothing(planned, client, out):
    planned("ann", "a.bam").run(client)
    before = held(out)
    with pytest.raises(KeyboardInterrupt):
        planned("bob", force=True, then=interrupt).run(client)
    assert held(out) == before and planned("ann", "a.bam").is_written()


def test_other_reads_of_the_same_name_size_and_date_are_other_inputs(planned, client, tmp_path):
    for name in "ann", "bob":
        os.utime(tmp_path / name, (1, 1))
    planned("ann").run(client)
    (tmp_path / "bob").replace(tmp_path / "ann")
    with pytest.raises(gpf.InputError, match="holds the results of other inputs"):
        planned("ann")


def test_other_inputs_need_force_even_if_their_run_ended_meanwhile(planned, client):
    waiting = planned("ann")
    planned("ann bob").run(client)
    for attempt in lambda: planned("ann"), lambda: waiting.run(client):
        with pytest.raises(gpf.InputError, match="holds the results of other inputs"):
            attempt()


@pytest.mark.parametrize("name", ["a.bam", "a.bam.bai", "a.bam.csi", "a.bai", "run.json"])
def test_a_users_file_in_the_way_stops_the_run_at_the_start(planned, client, out, name):
    planned("ann", "a.bam").run(client)
    (out / name).write_text("{}")
    before = held(out)
    with pytest.raises(gpf.InputError, match=f"{name} is in the way"):
        planned("ann", "a.bam", force=True, then=pytest.fail).run(client)
    assert held(out) == before and (out / name).read_text() == "{}"


def test_a_file_that_the_user_makes_during_the_run_stays(planned, client, out):
    with pytest.raises(gpf.InputError, match=r"a\.bam is in the way"):
        planned("ann", "a.bam", then=lambda: (out / "a.bam").write_text("mine")).run(client)
    assert held(out) == {"a.bam": "mine"}


def test_an_output_that_is_now_an_input_stays(planned, client, out):
    planned("ann", "a.bam", "b.bam").run(client)
    note, _ = planned("out/a.bam", word="new", force=True).run(client).notes
    assert held(out) == {"a.bam": "ann", "a.bam.bai": "ann", VARIANTS: "new"}
    assert "a.bam stays, since it is an input" in note


def test_a_record_cannot_name_files_outside_its_folder(planned, client, out, tmp_path):
    planned("ann").run(client)
    record = json.loads((out / "run.json").read_text())
    record["outputs"]["../bob"] = stamps.Stamp.of(tmp_path / "bob")._asdict()
    (out / "run.json").write_text(json.dumps(record))
    planned("ann").run(client)
    assert (tmp_path / "bob").exists()


def test_a_copied_folder_is_known_by_its_checksums(planned, client, out):
    planned("ann", "a.bam").run(client)
    for path in out.iterdir():
        os.utime(path, (1, 1))
    planned("bob", force=True).run(client)
    assert held(out) == {VARIANTS: "bob"}


@pytest.mark.parametrize("size", [0, 1, 256, 257, 1000])
def test_a_checksum_sees_both_ends_and_all_of_a_small_file(tmp_path, monkeypatch, size):
    monkeypatch.setattr(stamps, "PIECE", 4)
    (path := tmp_path / "a").write_bytes(bytes(size))
    whole = stamps.checksum(path)
    for at in range(size) if size <= 256 else (0, size - 1):
        path.write_bytes(bytes(at) + b"x" + bytes(size - at - 1))
        assert stamps.checksum(path) != whole


def test_force_trusts_no_checkpoint_and_can_be_resumed_without(planned, client, out):
    planned("ann", keep_checkpoints=True).run(client)
    with pytest.raises(KeyboardInterrupt):
        planned("bob", word="forced", force=True, then=interrupt).run(client)
    assert planned("bob", word="resumed").run(client).counts["write"] == {"word": "forced"}


def test_a_kill_at_any_moment_leaves_no_mixture(planned, client, out, tmp_path, monkeypatch):
    planned("ann", "a.bam", "a.bed").run(client)
    old, moments = held(out), []

    def watched(change):
        def photograph_then_change(*given, **options):
            moments.append(shutil.copytree(out, tmp_path / f"moment{len(moments)}"))
            return change(*given, **options)

        return photograph_then_change

    def watch():
        monkeypatch.setattr(Path, "unlink", watched(Path.unlink))
        monkeypatch.setattr(Path, "replace", watched(Path.replace))

    planned("bob", "a.bam", "z.bed", force=True, then=watch).run(client)
    monkeypatch.undo()
    new = held(out)
    assert {len(held(moment)) for moment in moments} == set(range(5))
    for moment in moments:
        assert len(set(held(moment).values())) <= 1
        if (moment / "run.json").exists() or (moment / VARIANTS).exists():
            assert held(moment) in (old, new)
    for moment in moments[::2]:
        shutil.rmtree(out)
        shutil.rmtree(moment / ".gpfdask")  # as the docs allow
        moment.rename(out)
        planned("ann", force=True).run(client)
        assert held(out) == {VARIANTS: "ann"} and not list(out.glob(".*"))


def test_the_results_of_an_edited_pipeline_are_not_the_plain_ones(planned, client, out):
    (edited := planned("ann")).replace("write", Writer([out / VARIANTS], "edited", lambda: None))
    edited.run(client)
    assert edited.is_written() and not planned("ann").is_written()
    assert gpf.RunRecord.load(out).about["edits"] == ["replaced 'write' by 'write', a Writer"]


def test_views_show_only_their_own_runs_reads(planned, client, out):
    (first := planned("ann", "a.bam")).run(client)
    (out / "mine.bam").write_text("mine")
    assert Subject.of(first).read_files == Subject.of(out).read_files == [out / "a.bam"]
    second = planned("bob", "a.bam", force=True)
    assert Subject.of(second).read_files == []
    second.run(client)
    assert Subject.of(first).read_files == []
    assert Subject.of(second).read_files == [out / "a.bam"]


def test_a_corrected_swap_leaves_nothing_of_the_other_person(sample, client, out):
    options = {"output": out, "sample": "ann", "skip": ["realign", "recalibrate"]}
    gpf.germline(sample.reference, sample.first, gvcf=True, keep="bam", **options).run(client)
    with pytest.raises(gpf.InputError, match="an input, which the output would destroy"):
        kept = {"bam": out / "ann.bam", "keep": "bam", "force": True}
        gpf.germline(sample.reference, **kept, **options).run(client)
    gpf.germline(sample.reference, sample.second, force=True, **options).run(client)
    listed = json.loads((out / "run.json").read_text())["outputs"]
    assert {path.name for path in out.iterdir()} == {"run.json", *listed}
    assert [path.name for path in out.glob("ann.*")] == ["ann.duplicates.txt"]
