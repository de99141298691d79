"""The plan as written and as run, with the state of each process."""

from collections import defaultdict

from dask.utils import format_bytes

from gpfdask.engine.process import State
from gpfdask.engine.record import RunRecord
from gpfdask_widgets.assets import duration, spelled
from gpfdask_widgets.blocks import Block, html
from gpfdask_widgets.subject import Subject


def plan(subject: Subject) -> list[Block]:
    record = subject.record
    plans = {"As written": record.plan_as_written, "As run": record.plan}
    return [
        html("plan", plans=plans, states=subject.states, facts=_facts(record)),
        # A block of its own, which no update closes while it is being read.
        html("reasons", states=list(State), reasons=record.plan.reasons),
    ]


def _facts(record: RunRecord) -> dict[str, list[str]]:
    """What each process shows on hover."""
    facts = defaultdict[str, list[str]](list)
    for name, counts in list(record.counts.items()):
        for key, count in list(counts.items()):
            facts[name].append(f"{key.replace('_', ' ')}: {spelled(count)}")
    for name, seconds in record.process_seconds().items():
        facts[name].append(f"time of its tasks: {duration(seconds)}")
    by_stage = record.tasks.groupby("process", observed=True)
    for names in record.plan.names:
        if (stage := " + ".join(names)) in by_stage.groups:
            own = by_stage.get_group(stage)
            for name in names:
                facts[name] += [
                    f"tasks of its stage: {len(own):,}",
                    f"shuffled by its stage: {format_bytes(own.shuffled_bytes.sum())}",
                    f"largest result of a task: {format_bytes(own.output_bytes.max())}",
                ]
    return facts
