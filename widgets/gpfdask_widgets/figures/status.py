"""How far the run is, and what it had to say."""

from gpfdask.engine.handle import RunState
from gpfdask.engine.process import State
from gpfdask.engine.profiling.compiling import is_compiling
from gpfdask.errors import without_secrets
from gpfdask_widgets.blocks import Block, html
from gpfdask_widgets.subject import Subject


def status(subject: Subject) -> list[Block]:
    handle, states = subject.handle, list(subject.states.values())
    progress = html(
        "status",
        state=handle.state if handle else _overall(states),
        seconds=handle.elapsed if handle else subject.record.seconds,
        progress=handle.progress if handle and subject.is_live else None,
        seconds_left=handle and handle.seconds_left,
        is_compiling=is_compiling(),
        finished=states.count(State.FINISHED),
        processes=len(states),
    )
    error = handle.error if handle and handle.state is RunState.FAILED else None
    message = error and _message(error)
    return [
        progress,
        # A block of its own, so that no update replaces the button in the middle of a click.
        html("cancel", is_running=handle and handle.state is RunState.RUNNING),
        html("notes", error=message, notes=list(subject.record.notes), is_live=subject.is_live),
    ]


def _message(error: BaseException) -> str:
    """With the error's type, since a KeyError says little else. A notebook is saved and shared."""
    return without_secrets(f"{type(error).__name__}: {error}")


def _overall(states: list[State]) -> State:
    telling = (State.FAILED, State.CANCELLED, State.RUNNING, State.READY, State.BLOCKED)
    return next((state for state in telling if state in states), State.FINISHED)
