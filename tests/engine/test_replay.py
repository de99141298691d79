"""The replay and the analyses, on graphs whose answers are known."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpfdask as gpf
from gpfdask.engine.plan import Plan
from gpfdask.engine.profiling.blocked_time import Step
from gpfdask.engine.profiling.replay import replay
from gpfdask.engine.profiling.task_log import COLUMNS, TaskLog


@st.composite
def graphs(draw):
    """Whole seconds, dependencies and delays. The list's order need not be one of need."""
    order = draw(st.permutations(range(draw(st.integers(0, 12)))))
    needs = {
        task: [other for other in order[:place] if draw(st.integers(0, 3)) == 0]
        for place, task in enumerate(order)
    }
    seconds = [draw(st.integers(1, 6)) for _ in order]
    return (
        seconds,
        [needs[task] for task in sorted(needs)],
        [draw(st.integers(0, 3)) for _ in order],
    )


def second_by_second(seconds, dependencies, delays, cores):
    ends, now = {}, 0
    while len(ends) < len(seconds):
        for task, needed in enumerate(dependencies):
            ready = max((ends.get(other, np.inf) for other in needed), default=0) + delays[task]
            busy = sum(end > now for end in ends.values())
            if task not in ends and ready <= now and busy < cores:
                ends[task] = now + seconds[task]
        now += 1
    return max(ends.values(), default=0)


@given(graphs(), st.integers(1, 4))
def test_the_replay_equals_a_plain_simulation(graph, cores):
    seconds, dependencies, delays = graph
    assert replay(seconds, dependencies, cores, delays=delays) == second_by_second(*graph, cores)


def test_the_scheduler_limits_what_more_cores_gain():
    times = [replay([1] * 100, [[]] * 100, cores, dispatch=0.25) for cores in (1, 10, 100)]
    assert times == [125, 26, 26]


@pytest.mark.parametrize(("needs", "cores"), [([[1], [0]], 1), ([[], []], 0)])
def test_a_graph_that_cannot_run_is_refused(needs, cores):
    with pytest.raises(ValueError, match="tasks"):
        replay([1, 1], needs, cores)


def record_of(steps, *tasks):
    """Of two threads. Each task is (thread, start, end, other columns)."""
    usual = dict.fromkeys(["step_number", "disk", "network", "fetch", "spill"], 0)
    usual |= {"step": "work", "group": "work", "worker": "0", "cores": 2, "dependencies": []}
    rows = [
        usual | {"number": number, "thread": thread, "start": start, "end": end} | more
        for number, (thread, start, end, more) in enumerate(tasks)
    ]
    log = TaskLog(pa.Table.from_pylist(rows, COLUMNS))
    return gpf.RunRecord(Plan(()), seconds=steps[-1].end, steps=steps, log=log)


@pytest.fixture
def record():
    return record_of(
        [Step("work", 0, 13), Step("join", 14, 16, disk=2)],
        (0, 1, 5, {"network": 3}),
        (1, 1, 9, {"disk": 6}),
        (0, 10, 12, {"fetch": 1, "dependencies": [0, 1]}),
    )


def test_only_waits_on_the_critical_path_are_saved(record):
    columns = ["seconds", "replayed", "without_disk", "without_network", "without_either"]
    assert record.blocked_time()[columns].T.to_dict("list") == {
        "work": [13, 13, 9, 12, 6],
        "join": [3, 3, 1, 3, 1],
        "whole run": [16, 16, 10, 15, 7],
    }
    assert record.blocked_time(cores=1).loc["work", "replayed"] == 17


@pytest.mark.parametrize(("spill", "without_disk"), [(0, 5), (1, 3)])
def test_gaps_between_tasks_are_overhead_unless_the_worker_spilled(spill, without_disk):
    tasks = (0, 0, 1, {}), (0, 2, 3, {"spill": spill}), (0, 4, 5, {"spill": spill})
    whole = record_of([Step("work", 0, 5)], *tasks).blocked_time(cores=1).loc["whole run"]
    assert [whole["replayed"], whole["without_disk"]] == pytest.approx([5, without_disk])


def test_utilization_shares_out_the_cores(record):
    shares = record.utilization(bins=2)[["computing", "disk", "network", "idle"]] * 16
    assert shares.to_numpy() == pytest.approx(np.array([[2.75, 5.25, 3, 5], [2.25, 0.75, 0, 13]]))


def test_compiling_makes_no_straggler_and_is_no_computing():
    tasks = (0, 0, 9, {"compile": 8}), (1, 0, 1, {}), (1, 1, 2, {}), (1, 2, 5, {})
    record = record_of([Step("work", 0, 9)], *tasks)
    assert record.stragglers()["number"].tolist() == [3]
    assert record.skew().loc["work", "longest"] == 3
    shares = record.utilization(bins=1)[["computing", "compiling", "idle"]] * 18
    assert shares.to_numpy() == pytest.approx(np.array([[6, 8, 4]]))


@pytest.mark.parametrize(("others", "stragglers"), [(0, 0), (1, 0), (2, 1)])
def test_a_straggler_needs_two_others_to_compare_with(others, stragglers):
    record = record_of([Step("work", 0, 9)], (0, 0, 9, {}), *[(1, 0, 1, {})] * others)
    assert len(record.stragglers()) == stragglers


def test_skew_names_the_stragglers():
    tasks = [(0, 0, seconds, {}) for seconds in (2, 4, 2, 2.5, 10, 2, 2)]
    skew = record_of([Step("work", 0, 10)], *tasks, (1, 0, 11, {"group": "sum"})).skew()
    assert skew.loc["work", ["group", "tasks", "skew", "stragglers"]].tolist() == [
        "work",
        7,
        5,
        [4, 1],
    ]
