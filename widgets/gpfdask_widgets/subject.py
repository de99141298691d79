"""What the figures show: a run that is planned, under way, over or saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from gpfdask.bundles.resources import VCFBundle
from gpfdask.engine.handle import RunHandle
from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.process import Process, State
from gpfdask.engine.record import RunRecord
from gpfdask.steps.vcf_writer import VCFWriterProcess
from gpfdask.storage.files import PathLike
from gpfdask.workflows.earlier_results import VARIANTS
from gpfdask_widgets.calls import Calls

Viewable = RunHandle | RunRecord | Pipeline | PathLike


@dataclass
class Subject:
    record: RunRecord
    processes: Sequence[Process] = ()  # unless it is known only by its record
    handle: RunHandle | None = None
    folder: Path | None = None  # of a saved run

    @staticmethod
    def of(run: "Viewable | Subject") -> "Subject":
        match run:
            case Subject():
                return run
            case RunHandle():
                return Subject(run.record, run.processes, run)
            case RunRecord():
                return Subject(run)
            case Pipeline():
                record = run.record or RunRecord(run.plan(), run.plan(fuse=False))
                handle = run.handle if run.handle and run.handle.record is record else None
                return Subject(record, list(run.processes.values()), handle)
        path = Path(run).expanduser().absolute()
        return Subject(RunRecord.load(path), folder=path if path.is_dir() else path.parent)

    @property
    def is_live(self) -> bool:
        return self.handle is not None and not self.handle.is_done

    @property
    def is_pipeline(self) -> bool:
        """False for the run of a function, from `gpf.start`, which has only tasks to show."""
        nodes = (node for stage in self.record.plan.stages for node in stage)
        return any(node.inputs or node.outputs for node in nodes)

    @property
    def states(self) -> dict[str, State]:
        names = (name for stage in self.record.plan.names for name in stage)
        return dict.fromkeys(names, State.FINISHED) | {p.name: p.state for p in self.processes}

    @cached_property
    def blocked_time(self) -> pd.DataFrame:
        """A replay of all tasks, which is worth its time only once, when the run is over."""
        return self.record.blocked_time()

    @property
    def calls(self) -> Calls | None:
        """The first output of variants: from its indexed file if it has one, else from memory."""
        if self.folder:
            path = self.folder / VARIANTS
            return Calls.in_file(path) if path in self.record.files else None
        outputs = (output for process in self.processes for output in process.outputs)
        bundle = next((one for one in outputs if isinstance(one, VCFBundle)), None)
        if bundle is None or set(self.states.values()) != {State.FINISHED} or self.is_live:
            return None
        writers = (one for one in self.processes if isinstance(one, VCFWriterProcess))
        paths = {one.paths[one.bundles.index(bundle)] for one in writers if bundle in one.bundles}
        for path in paths.intersection(self.record.files):
            if file := Calls.in_file(path):
                return file
        return Calls.in_memory(bundle.value) if bundle.is_defined else None

    @property
    def read_files(self) -> list[Path]:
        """The BAM and CRAM files that this very run wrote."""
        return [path for path in self.record.files if path.suffix.lower() in (".bam", ".cram")]

    @property
    def reference(self) -> Path | None:
        if inputs := self.record.about.get("inputs"):
            return Path(inputs[0]["path"])
        paths = (getattr(process, "reference_path", None) for process in self.processes)
        return next(filter(None, paths), None)
