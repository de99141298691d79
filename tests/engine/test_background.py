"""Runs that are started, watched and cancelled."""

import signal
import threading

import pytest
from distributed import Event
from distributed.utils import Deadline

import gpfdask as gpf
from gpfdask.engine.tasks import tasks

PATIENCE = 60


class Held(gpf.Process):
    """Writes a file. Then its first step ends, and its second is held until the test lets go."""

    def __init__(self, path, client):
        self.path = path
        self.reached_hold, self.go = Event(client=client), Event(client=client)
        super().__init__("held", [], [gpf.Resource("held")])

    def run(self, run):
        def hold(number, reached=self.reached_hold, go=self.go):
            reached.set()
            return go.wait(PATIENCE)

        run.staged(self.path).write_text("text")
        run.compute("first", tasks("first", abs, range(5)))
        self.output.define(run.gather("second", tasks("second", hold, range(10))))


@pytest.fixture
def held(client, tmp_path):
    """A pipeline that is running, and waits in its second step."""
    pipeline = gpf.Pipeline()
    process = pipeline.add_process(Held(tmp_path / "out" / "text", client))
    pipeline.record_path = tmp_path / "out" / "run.json"
    pipeline.start(client, scratch=tmp_path)
    assert process.reached_hold.wait(PATIENCE)
    yield pipeline
    process.go.set()


def test_a_run_is_watched_while_it_goes_on(held, client, tmp_path):
    handle = held.handle
    with pytest.raises(TimeoutError):
        handle.wait(0.01)
    early = handle.record.tasks
    assert (handle.state, early["step"].tolist()) == ("running", ["first"] * 5)
    assert handle.record.blocked_time().index.tolist() == ["first", "whole run"]
    assert handle.seconds_left > 0  # though no task of the step has ended
    with pytest.raises(gpf.PipelineError, match="still running"):
        held.start(client)

    held.processes["held"].go.set()
    record = handle.wait(PATIENCE)
    assert (handle.state, handle.progress, handle.seconds_left) == (
        "finished",
        ("second", 10, 10),
        0,
    )
    assert record.tasks["step"].tolist() == ["first"] * 5 + ["second"] * 10
    assert record.tasks["start"][:5].equals(early["start"])
    assert (tmp_path / "out" / "text").exists()


def test_cancelling_stops_the_work_and_leaves_nothing(held, client, tmp_path):
    held.handle.cancel()
    with pytest.raises(gpf.RunCancelledError):
        held.handle.wait(PATIENCE)
    assert held.handle.state == "cancelled"
    deadline = Deadline.after(PATIENCE / 4)  # the client sends its messages in batches
    while any(client.processing().values()):
        assert not deadline.expired
    assert not list(tmp_path.iterdir())
    assert len(held.handle.record.tasks) == 5


def test_interrupting_the_wait_cancels(held, tmp_path):
    interrupt = threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        interrupt.start()
        held.handle.wait(PATIENCE)
    assert held.handle.state == "cancelled"
    assert not list(tmp_path.iterdir())


def test_a_failure_is_raised_by_the_wait(client):
    pipeline = gpf.Pipeline()
    pipeline.add_process(gpf.Process("without a body", [], []))
    handle = pipeline.start(client)
    with pytest.raises(NotImplementedError):
        handle.wait(PATIENCE)
    assert handle.state == "failed"
