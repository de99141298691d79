"""How far the run is, and what it had to say."""

from gpfdask.engine.handle import RunState
from gpfdask.engine.process import State
from gpfdask_widgets.blocks import Block, html
from gpfdask_widgets.subject import Subject


def status(subject: Subject) -> list[Block]:
    handle, states = subject.handle, list(subject.states.values())
    block = html(
        "status",
        state=handle.state if handle else _overall(states),
        seconds=handle.elapsed if handle else subject.record.seconds,
        progress=handle.progress if handle and subject.is_live else None,
        seconds_left=handle and handle.seconds_left,
        error=handle.error if handle and handle.state is RunState.FAILED else None,
        finished=states.count(State.FINISHED),
        processes=len(states),
        notes=list(subject.record.notes),
    )
    return [block]


def _overall(states: list[State]) -> State:
    telling = (State.FAILED, State.CANCELLED, State.RUNNING, State.READY, State.BLOCKED)
    return next((state for state in telling if state in states), State.FINISHED)
