"""What the figures show: a run that is planned, under way, over or saved."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from distributed import Future
from propcache.api import cached_property

from gpfdask.annotation.file_process import AnnotateFileProcess
from gpfdask.bundles.resources import VCFBundle
from gpfdask.engine.handle import RunHandle
from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.plan import Plan
from gpfdask.engine.process import Process, State
from gpfdask.engine.record import RunRecord
from gpfdask.errors import InputError
from gpfdask.formats.indexed_vcf import index_of
from gpfdask.formats.pedigree import read_pedigree
from gpfdask.steps.vcf_writer import VCFWriterProcess
from gpfdask.storage.files import PathLike, existing
from gpfdask.workflows.earlier_results import VARIANTS
from gpfdask.workflows.search_table import SEARCH_TABLE
from gpfdask.workflows.tumours import SOMATIC
from gpfdask_widgets.calls import Calls, CallsInFile, CallsInMemory

Viewable = RunHandle | RunRecord | Pipeline | PathLike


@dataclass
class Subject:
    record: RunRecord
    processes: Sequence[Process] = ()  # unless it is known only by its record
    handle: RunHandle | None = None
    folder: Path | None = None  # of a saved run
    file: Path | None = None  # a VCF that is shown without the measures of its run
    _calls: tuple[object, Calls] | None = field(default=None, repr=False)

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
        if path.name.lower().endswith((".vcf", ".vcf.gz", ".vcf.bgz")):
            if not index_of(existing(path)):
                raise InputError(f"{path} has no index; compress it with bgzip, and run tabix")
            return Subject(_record_that_lists(path), file=path)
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
        """The run's small variants: from their indexed file if they have one, else from memory."""
        bundle = self._variants
        files = [*self.record.files, *self.record.staged]
        files = [] if self.file else files  # the run's table may be that of another of its VCFs
        search = next((one for one in files if one.name == SEARCH_TABLE and one.exists()), None)
        if path := next(filter(index_of, self._files_of(bundle)), None):
            return self._kept((path, path.stat().st_mtime_ns), lambda: CallsInFile(path, search))
        if not (bundle and bundle.is_defined):
            return None
        if any(isinstance(part, Future) and part.cancelled() for part in bundle.value.parts):
            return None  # the cluster that held them is closed
        return self._kept(id(bundle.value), lambda: CallsInMemory(bundle.value, search))

    @property
    def _variants(self) -> VCFBundle | None:
        if set(self.states.values()) != {State.FINISHED} or self.is_live:
            return None
        outputs = (output for process in self.processes for output in process.outputs)
        bundles = {one.name: one for one in outputs if isinstance(one, VCFBundle)}
        named = (bundles[name] for name in ("variants", "somatic") if name in bundles)
        return next(itertools.chain(named, bundles.values()), None)

    def _files_of(self, bundle: VCFBundle | None) -> list[Path]:
        if self.file:
            return [self.file]
        saved = [self.folder / name for name in (VARIANTS, SOMATIC)] if self.folder else []
        paths = [path for path in saved if path in self.record.outputs][:1]  # the one searched
        for process in self.processes:
            if isinstance(process, VCFWriterProcess) and bundle in process.bundles:
                paths.append(process.paths[process.bundles.index(bundle)])
            elif isinstance(process, AnnotateFileProcess) and bundle in process.outputs:
                paths.append(process.path)
        return [path for path in paths if path in self.record.files]

    def _kept(self, version: object, make: Callable[[], Calls]) -> Calls:
        """The same calls as before while they are unchanged, since they hold their search table."""
        if not self._calls or self._calls[0] != version:
            self._calls = version, make()
        return self._calls[1]

    @property
    def families(self) -> dict[str, str]:
        """The family of each person in the run's pedigree, if that is still there."""
        with contextlib.suppress(InputError):
            if path := self.record.about.get("settings", {}).get("pedigree"):
                return {name: person.family for name, person in read_pedigree(path).items()}
        return {}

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


def _record_that_lists(path: Path) -> RunRecord:
    """The record of the run that wrote a file, which knows its reads; or else an empty one."""
    with contextlib.suppress(InputError):
        if path in (record := RunRecord.load(path.parent)).files:
            return record
    return RunRecord(Plan(()))
