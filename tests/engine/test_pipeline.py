"""Ordering, the plan, and what a run leaves behind; with processes that know no genomics."""

import json
from pathlib import Path

import pytest

import gpfdask as gpf
from gpfdask.engine.tasks import tasks


class Sum(gpf.Process):
    """Adds its inputs, and one."""

    def __init__(self, name, inputs, output, partitioning=None):
        self.partitioning = partitioning
        super().__init__(name, [*inputs, *filter(None, [partitioning])], [output])

    def run(self, run):
        self.output.define(1 + sum(resource.value for resource in self.inputs))


class Write(gpf.Process):
    def __init__(self, name, path, task=str):
        self.path, self.task = path, task
        super().__init__(name, [], [gpf.Resource(name)])

    def run(self, run):
        run.staged(self.path).write_text("text")
        self.output.define(run.gather(self.name, tasks("work", self.task, range(3))))


def pipeline_of(*processes):
    pipeline = gpf.Pipeline()
    for process in processes:
        pipeline.add_process(process)
    return pipeline


def wired(*rows):
    """Each row is "name: inputs > output", and may end in "@ partitioning". Capitals are given."""
    resources = {}

    def resource(name):
        given = gpf.Resource.defined(name, 0) if name.isupper() else gpf.Resource.undefined(name)
        return resources.setdefault(name, given)

    def process(row):
        name, wires = row.split(":")
        inputs, ends = wires.split(">")
        return Sum(
            name, map(resource, inputs.split()), *map(resource, ends.replace("@", "").split())
        )

    return pipeline_of(*map(process, rows))


def test_processes_run_in_the_order_of_need(client):
    pipeline = wired("last: a b > c", "middle: a > b", "apart: Y > z", "first: X > a")
    assert pipeline.plan().names == [["apart"], ["first"], ["middle"], ["last"]]
    states = [process.state for process in pipeline.processes.values()]
    assert states == ["blocked", "blocked", "ready", "ready"]
    pipeline.run(client)
    assert (pipeline["c"].value, pipeline["z"].value) == (4, 1)
    assert {process.state for process in pipeline.processes.values()} == {"finished"}


def test_what_only_passes_between_processes_is_freed_unless_kept(client):
    pipeline = wired("one: X > a", "two: a > b", "three: b > c")
    pipeline["b"].keep()
    for _ in range(2):
        pipeline.run(client)
        assert [pipeline[name].value for name in "Xbc"] == [0, 2, 3]
        with pytest.raises(gpf.PipelineError, match=r"'a' is undefined.*keep\(\)"):
            _ = pipeline["a"].value


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["p: b > a", "q: a > b", "r: X > c"], "wait for each other: 'p' -> 'q' -> 'p'$"),
        (["p: a > a"], "wait for each other: 'p' -> 'p'$"),
        (["p: X lost > a"], "'p' reads 'lost', which is undefined"),
        (["p: X > a", "q: X > a"], "both 'p' and 'q' fill 'a'"),
        (["p: X > a", "p: X > b"], "two processes are named 'p'"),
    ],
)
def test_bad_wiring_is_named(client, rows, message):
    with pytest.raises(gpf.PipelineError, match=message):
        wired(*rows).run(client)


def test_two_resources_cannot_share_a_name():
    with pytest.raises(gpf.PipelineError, match="two resources are named 'a'"):
        pipeline_of(Sum("p", [gpf.Resource("a")], gpf.Resource("a")))


def test_the_plan_is_a_value(capsys):
    rows = "load: X > a", "p: a > b @ P", "q: b > c @ P", "r: b > d @ P", "save: c > e"
    pipeline = wired(*rows)
    fused, unfused = pipeline.plan(), pipeline.plan(fuse=False)
    assert fused.names == [["load"], ["p", "q", "r"], ["save"]]
    assert (fused.shuffles, unfused.shuffles) == (1, 3)
    assert {fused, unfused} == {wired(*rows).plan(), wired(*rows).plan(fuse=False)}
    pipeline.explain()
    assert "2. shuffle, then p + q + r" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (["p: X > a @ P", "q: a > b @ Q"], "one works on 'P', the other on 'Q'"),
        (["p: X > a @ P", "m: a > t", "q: a t > b @ P"], "'m' has to run between them"),
        (["p: X > a @ P", "q: Y > b @ P"], "no partition process before it has its reads"),
    ],
)
def test_the_plan_says_why_it_does_not_fuse(rows, reason):
    plan = wired(*rows).plan()
    assert plan.shuffles == 2
    assert reason in plan.reasons[-1]


def test_a_run_reports_its_progress_and_saves_its_record(client, tmp_path):
    pipeline, seen = pipeline_of(Write("write", tmp_path / "out.txt")), []
    pipeline.record_path = tmp_path / "run.json"
    pipeline.run(client, progress=lambda *report: seen.append(report))
    assert seen == [("write", done, 3) for done in range(4)]
    assert pipeline["write"].value == ["0", "1", "2"]
    assert json.loads(pipeline.record_path.read_text())["plan"] == [["write"]]
    assert {path.name for path in tmp_path.iterdir()} == {
        "out.txt",
        "run.json",
        "run.tasks.parquet",
    }


def test_a_failed_task_leaves_no_output_of_any_process(client, tmp_path):
    first = Write("first", tmp_path / "new" / "first.txt")
    second = Write("second", tmp_path / "new" / "second.txt", lambda number: 1 / number)
    with pytest.raises(ZeroDivisionError):
        pipeline_of(first, second).run(client, scratch=tmp_path)
    assert (first.state, second.state) == ("finished", "failed")
    assert not list(tmp_path.iterdir())


class Protect(gpf.Process):
    def run(self, run):
        run.protect(Path(self.name))


@pytest.mark.parametrize("order", [1, -1], ids=["input first", "output first"])
def test_no_output_replaces_an_input_under_another_name(order, client, tmp_path):
    (path := tmp_path / "a").write_text("precious")
    (link := tmp_path / "link").symlink_to(path)
    processes = Protect(str(link), [], []), Write("write", path)
    with pytest.raises(gpf.InputError, match="a: this is an input"):
        pipeline_of(*processes[::order]).run(client)
    assert path.read_text() == "precious"


def test_two_outputs_cannot_share_a_path(client, tmp_path):
    with pytest.raises(gpf.InputError, match="two outputs have this name"):
        pipeline_of(Write("p", tmp_path / "a"), Write("q", tmp_path / "a")).run(client)
