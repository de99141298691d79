"""Orders processes by their resources, and fuses those that can share a shuffle."""

import graphlib
from collections.abc import Sequence

from gpfdask.engine.plan import Plan, PlannedProcess, Stage
from gpfdask.engine.process import Process
from gpfdask.errors import PipelineError


def order(processes: Sequence[Process]) -> Plan:
    """One stage for each process, after those that fill its inputs."""
    _check_wiring(processes)
    try:
        return Plan(_in_order([(_node(process),) for process in processes]))
    except graphlib.CycleError as error:
        cycle = " -> ".join(f"'{stage[0].name}'" for stage in error.args[1])
        raise PipelineError(f"these processes wait for each other: {cycle}") from None


def optimize(plan: Plan) -> Plan:
    """Fuse partition processes that pass on or share reads, wherever an order still exists."""
    nodes = [node for stage in plan.stages for node in stage]
    stages, reasons = plan.stages, []
    for place, node in enumerate(nodes):
        if node.partitioning is None:
            reasons.append(f"'{node.name}' stands alone: it is not a partition process")
            continue
        links = [(other, shared) for other in nodes[:place] if (shared := _link(other, node))]
        if not links:
            reasons.append(f"'{node.name}' shuffles: no partition process before it has its reads")
        for other, shared in links:
            if not any(other in stage and node in stage for stage in stages):
                stages, reason = _try_fusing(stages, other, node, shared, nodes)
                reasons.append(reason)
    return Plan(stages, tuple(reasons))


def _link(earlier: PlannedProcess, later: PlannedProcess) -> str | None:
    """A resource that a partition process already holds in partitions, and a later one reads."""
    held = {*earlier.inputs, *earlier.outputs} - {earlier.partitioning}
    return next((name for name in later.inputs if earlier.partitioning and name in held), None)


def _try_fusing(
    stages: Sequence[Stage],
    earlier: PlannedProcess,
    later: PlannedProcess,
    shared: str,
    nodes: Sequence[PlannedProcess],
) -> tuple[tuple[Stage, ...], str]:
    refusal = f"'{later.name}' is not fused with '{earlier.name}'"
    if earlier.partitioning != later.partitioning:
        cause = f"one works on '{earlier.partitioning}', the other on '{later.partitioning}'"
        return tuple(stages), f"{refusal}: {cause}"
    members = {node for stage in stages if earlier in stage or later in stage for node in stage}
    fused = tuple(node for node in nodes if node in members)
    merged = dict.fromkeys(fused if stage[0] in members else stage for stage in stages)
    try:
        reason = f"'{later.name}' is fused with '{earlier.name}': '{shared}' is already in place"
        return _in_order(list(merged)), reason
    except graphlib.CycleError as error:
        between = next(stage for stage in error.args[1] if stage != fused)
        return tuple(stages), f"{refusal}: '{between[0].name}' has to run between them"


def _in_order(stages: Sequence[Stage]) -> tuple[Stage, ...]:
    """Sort by need, and otherwise keep the order given."""
    filled_by = {name: at for at, stage in enumerate(stages) for n in stage for name in n.outputs}
    sorter = graphlib.TopologicalSorter[Stage]()
    for stage in stages:
        places = {filled_by[name] for node in stage for name in node.inputs if name in filled_by}
        needed = [stages[at] for at in sorted(places)]
        sorter.add(stage, *(other for other in needed if other != stage or len(stage) == 1))
    sorter.prepare()
    ready: list[Stage] = []
    ordered = []
    while sorter.is_active():
        ready = sorted([*ready, *sorter.get_ready()], key=stages.index)
        ordered.append(ready.pop(0))
        sorter.done(ordered[-1])
    return tuple(ordered)


def _check_wiring(processes: Sequence[Process]) -> None:
    filled_by: dict[str, str] = {}
    for process in processes:
        for output in process.outputs:
            if filled_by.setdefault(output.name, process.name) != process.name:
                both = f"'{filled_by[output.name]}' and '{process.name}'"
                raise PipelineError(f"both {both} fill '{output.name}'")
    for process in processes:
        for resource in process.inputs:
            if not resource.is_defined and resource.name not in filled_by:
                raise PipelineError(
                    f"'{process.name}' reads '{resource.name}', which is undefined, and which"
                    " no process of the pipeline fills"
                )


def _node(process: Process) -> PlannedProcess:
    return PlannedProcess(
        process.name,
        type(process).__name__,
        tuple(resource.name for resource in process.inputs),
        tuple(resource.name for resource in process.outputs),
        process.partitioning.name if process.partitioning else None,
    )
