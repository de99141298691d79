"""Processes that are wired together by their resources."""

import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from distributed import Client

from gpfdask.clusters.compilers import compiling_ahead
from gpfdask.clusters.local import current_client
from gpfdask.engine import editing, preflight
from gpfdask.engine.cancellation import Cancellation
from gpfdask.engine.display import brief_names, html_table
from gpfdask.engine.handle import RunHandle
from gpfdask.engine.monitor import recording
from gpfdask.engine.optimizer import optimize, order
from gpfdask.engine.plan import Plan
from gpfdask.engine.process import Process, carried_out, set_state
from gpfdask.engine.progress import Progress
from gpfdask.engine.record import RunRecord, is_saved, save_record, versions
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.engine.workspace import Workspace
from gpfdask.errors import PipelineError
from gpfdask.messages import some_of
from gpfdask.storage.files import PathLike
from gpfdask.storage.provenance import carrying_out
from gpfdask.storage.remote_files import Mirror

AnyProcess = TypeVar("AnyProcess", bound=Process)

MOST_NAMED = 20


class Pipeline:
    """Orders its processes, fuses them and runs them. `pipeline[name]` is one of its resources.

    Where each sample has one, as "aligned mother" and "aligned child", `pipeline["aligned"]` is
    the list of them.
    """

    def __init__(self, name: str = "pipeline") -> None:
        self.name = name
        self.command = f"gpfdask.Pipeline({name!r})"  # what the headers of its outputs name
        self.record_path: Path | None = None  # where a run saves its record, as JSON
        self.about: dict[str, Any] = {}  # what else to save with it
        self.edits: list[str] = []  # what was inserted, replaced or removed
        self.notes: list[str] = []  # what to tell the user as a run starts
        self.reports: dict[Path, Callable[[Pipeline], str]] = {}  # texts to write as a run ends
        self.workspace: Workspace | None = None  # which lets a run go on where another stopped
        self.mirror: Mirror | None = None  # which uploads the outputs that stand for URLs
        self.before_run: Callable[[Pipeline, bool], None] | None = None  # which may rewire it
        self.needs = preflight.Needs()
        self.record: RunRecord | None = None  # of the last run
        self.handle: RunHandle | None = None  # of the last run that was started in the background
        self.processes: dict[str, Process] = {}
        self.resources: dict[str, Resource] = {}

    def add_process(self, process: AnyProcess) -> AnyProcess:
        self.adopt([*self.processes.values(), process])
        return process

    def insert(self, process: AnyProcess) -> AnyProcess:
        """Add a process whose outputs take the place of its inputs, for all later processes."""
        _by_name([*self.processes.values(), process])
        self.adopt(editing.inserted(list(self.processes.values()), process))
        self.edits.append(f"inserted '{process.name}', a {type(process).__name__}")
        return process

    def replace(self, name: str, process: AnyProcess) -> AnyProcess:
        """Put a process in the place of the one of this name. It fills the same resources."""
        old = self._process(name)
        self.adopt(editing.replaced(list(self.processes.values()), old, process))
        self.edits.append(f"replaced '{name}' by '{process.name}', a {type(process).__name__}")
        return process

    def remove(self, name: str) -> None:
        """Take out the process of this name. Those that read its outputs get its inputs."""
        self.adopt(editing.removed(list(self.processes.values()), self._process(name)))
        self.edits.append(f"removed '{name}'")

    def __getitem__(self, name: str) -> Any:
        if name in self.resources:
            return self.resources[name]
        stems = f"{name} ", f"{name}."
        if by_sample := [one for one in self.resources.values() if one.name.startswith(stems)]:
            return by_sample
        raise KeyError(
            f"no resource is named '{name}'; there are {_names(self.resources.values())}"
        )

    def _process(self, name: str) -> Process:
        if name not in self.processes:
            raise PipelineError(
                f"no process is named '{name}'; there are {', '.join(self.processes)}"
            )
        return self.processes[name]

    def adopt(self, processes: Sequence[Process]) -> None:
        """Take these processes, as they are wired, in place of all that it has."""
        self.processes, self.resources = _by_name(processes)

    def plan(self, fuse: bool = True) -> Plan:
        plan = order(list(self.processes.values()))
        return optimize(plan) if fuse else plan

    def explain(self) -> None:
        """Print the plan before and after optimization, with the reasons."""
        before, after = self.plan(fuse=False), self.plan()
        print(f"As written (shuffles of the reads: {before.shuffles})\n{before}\n")
        print(f"Optimized (shuffles of the reads: {after.shuffles})\n{after}\n")
        print("Why", *after.reasons, sep="\n  ")

    def run(
        self,
        client: Client | None = None,
        *,
        fuse: bool = True,
        progress: Progress | None = None,
        scratch: PathLike | None = None,
    ) -> RunRecord:
        """Run every process, and return the record of the run.

        Without a `client` it uses the current one, or starts one on this machine's cores, which
        stays open for the results. `progress(step, done, total)` is called as tasks finish;
        without it, a notebook or terminal shows a bar.
        `scratch` is a folder that all workers see; by default the one that a local cluster spills
        to, as a rule TMPDIR. For workers on other machines it is a hidden folder in the output
        folder, or else in the working folder.
        """
        return self._run(client or current_client(), self._new_record(fuse), scratch, progress)

    def start(
        self, client: Client | None = None, *, fuse: bool = True, scratch: PathLike | None = None
    ) -> RunHandle:
        """As `run`, but in a thread: it returns at once, with a handle to watch or cancel it by."""
        record = self._new_record(fuse)
        work = functools.partial(self._run, client or current_client(), record, scratch)
        self.handle = RunHandle(record, list(self.processes.values()), work)
        return self.handle

    def is_written(self, fuse: bool = True) -> bool:
        """Whether a run just like this one has left its files, and they are untouched."""
        path = self.record_path
        return path is not None and is_saved(self._blank_record(fuse), path)

    def _new_record(self, fuse: bool) -> RunRecord:
        if self.handle and not self.handle.is_done:
            raise PipelineError(f"'{self.name}' is still running; wait for it, or cancel it")
        if self.before_run:
            self.before_run(self, fuse)
        set_state(self.processes.values(), None)
        self.record = self._blank_record(fuse)
        return self.record

    def _blank_record(self, fuse: bool) -> RunRecord:
        about = {"versions": versions(), "edits": list(self.edits), **self.about}
        return RunRecord(self.plan(fuse), self.plan(fuse=False), about)

    def _run(
        self,
        client: Client,
        record: RunRecord,
        scratch: PathLike | None,
        progress: Progress | None,
        cancellation: Cancellation | None = None,
    ) -> RunRecord:
        with recording(record, progress, cancellation), self.mirror or nullcontext():
            self._carry_out(record.plan, client, scratch)
        return record

    def _carry_out(self, plan: Plan, client: Client, scratch: PathLike | None) -> None:
        stages = [[self.processes[name] for name in names] for names in plan.names]
        with (
            carrying_out(self.command),
            Run.started(client, scratch, self.workspace) as run,
            ExitStack() as beside,
        ):
            self._check(run)
            reserved = sum(self.needs.memory.values())
            beside.enter_context(compiling_ahead(client, self.name, reserved))
            staged = run.staged(self.record_path) if self.record_path else None
            reports = {run.staged(path): report for path, report in self.reports.items()}
            for note in self.notes:
                run.note(note)
            self._prepare(run)
            for note in self.workspace.notes() if self.workspace else ():
                run.note(note)
            for place, stage in enumerate(stages):
                self._run_stage(stage, list(chain.from_iterable(stages[place + 1 :])), run)
                if self.workspace:
                    self.workspace.has_finished_work = True
            with run.timed("collect the record"):
                run.record.log.rows()
            for path, report in reports.items():
                path.write_text(report(self), encoding="utf-8")
            if staged:
                carried = self.workspace.carried() if self.workspace else {}
                save_record(run.record, staged, carried)

    def _check(self, run: Run) -> None:
        if not run.is_local:
            if self.needs.core_hours:
                run.note(self.needs.estimate)
            run.wait_for_a_worker()
        preflight.check(self.needs, run)

    def _prepare(self, run: Run) -> None:
        for process in self.processes.values():
            run.monitor.process = process.name
            process.prepare(run)
            run.memory.check()
        for process in self.processes.values():
            run.monitor.process = process.name
            process.scan(run)

    def _run_stage(self, stage: Sequence[Process], later: Sequence[Process], run: Run) -> None:
        made = {resource for process in self.processes.values() for resource in process.outputs}
        read_now, read_later = _inputs(stage), _inputs(later)
        run.unneeded = {one for one in (made & read_now) - read_later if not one.is_kept}
        run.later = later
        run.monitor.process = " + ".join(process.name for process in stage)
        with carried_out(stage):
            if len(stage) == 1:
                stage[0].run(run)
            else:
                stage[0].run_fused(stage, run)
        for resource in run.unneeded:
            resource.free()
        for resource in set(self.resources.values()) - read_later:
            run.forget(resource)

    def __repr__(self) -> str:
        return f"<Pipeline '{self.name}': {', '.join(self.processes)}>"

    def _repr_html_(self) -> str:
        rows = [
            (
                name,
                type(process).__name__,
                brief_names(one.name for one in process.inputs),
                brief_names(one.name for one in process.outputs),
                process.state,
            )
            for name, process in self.processes.items()
        ]
        columns = "Process", "Kind", "Reads", "Fills", "State"
        return html_table(f"Pipeline '{self.name}'", rows, columns)


def run_alone(process: Process, client: Client | None, scratch: PathLike | None) -> None:
    """Run one process now. It has no record of its own, but is part of any that is being made."""
    pipeline = Pipeline(process.name)
    pipeline.add_process(process)
    pipeline._carry_out(pipeline.plan(), client or current_client(), scratch)


def _by_name(processes: Iterable[Process]) -> tuple[dict[str, Process], dict[str, Resource]]:
    """The processes and their resources. No two of a kind may have one name."""
    named: dict[str, Process] = {}
    resources: dict[str, Resource] = {}
    for process in processes:
        if process.name in named:
            raise PipelineError(f"two processes are named '{process.name}'")
        named[process.name] = process
        for resource in (*process.inputs, *process.outputs):
            if resources.setdefault(resource.name, resource) is not resource:
                raise PipelineError(f"two resources are named '{resource.name}'")
    return named, resources


def _names(resources: Collection[Resource]) -> str:
    return some_of([resource.name for resource in resources], MOST_NAMED)


def _inputs(processes: Iterable[Process]) -> set[Resource]:
    return {resource for process in processes for resource in process.inputs}
