"""Inserts, replaces and removes the steps of a pipeline, and wires the others up again."""

from collections.abc import Mapping, Sequence

from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource
from gpfdask.errors import PipelineError


def inserted(processes: Sequence[Process], new: Process) -> list[Process]:
    """Those that read the inputs of `new` read its outputs instead, unless it waits for them."""
    successors = new.successors()
    if not successors:
        raise PipelineError(
            f"'{new.name}' makes nothing that could take the place of its input; use add_process"
        )
    earlier = _ancestors(processes, new)
    later = [p for p in processes if p not in earlier and successors.keys() & set(p.inputs)]
    if not later and (readers := [p for p in earlier if successors.keys() & set(p.inputs)]):
        raise PipelineError(
            f"'{new.name}' cannot come before '{readers[0].name}', since it needs what follows"
            " from that. A step for each chunk or for each key can, or one on later reads"
        )
    for process in later:
        process.rewire(successors)
    for given, made in successors.items():
        made.is_kept |= given.is_kept or not later
    place = processes.index(later[0]) if later else len(processes)
    return [*processes[:place], new, *processes[place:]]


def replaced(processes: Sequence[Process], old: Process, new: Process) -> list[Process]:
    """`new` fills the outputs of `old`, which keep their names."""
    if list(map(type, new.outputs)) != list(map(type, old.outputs)):
        raise PipelineError(
            f"'{new.name}' cannot replace '{old.name}': it makes {_kinds(new.outputs)}, not"
            f" {_kinds(old.outputs)}"
        )
    if own := set(new.inputs) & set(old.outputs):
        raise PipelineError(f"'{new.name}' reads '{own.pop().name}', which '{old.name}' makes")
    new.rewire(dict(zip(new.outputs, old.outputs, strict=True)))
    return [new if process is old else process for process in processes]


def removed(processes: Sequence[Process], old: Process) -> list[Process]:
    """Those that read the outputs of `old` read its inputs instead."""
    origins = {made: given for given, made in old.successors().items()}
    others = [process for process in processes if process is not old]
    for process in others:
        if lost := set(process.inputs) & (set(old.outputs) - origins.keys()):
            raise PipelineError(
                f"'{old.name}' cannot be removed: '{process.name}' reads its '{lost.pop().name}'"
            )
    for process in others:
        process.rewire(origins)
    return others


def _ancestors(processes: Sequence[Process], process: Process) -> list[Process]:
    filled_by: Mapping[Resource, Process] = {r: p for p in processes for r in p.outputs}
    found, waiting = set[Process](), [process]
    while waiting:
        makers = {filled_by[r] for r in waiting.pop().inputs if r in filled_by} - found
        found |= makers
        waiting += makers
    return [process for process in processes if process in found]


def _kinds(resources: Sequence[Resource]) -> str:
    names = [type(resource).__name__ for resource in resources]
    return (
        " and ".join(f"{names.count(name):,} {name}" for name in dict.fromkeys(names)) or "nothing"
    )
