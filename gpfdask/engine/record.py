"""What a run did, and that record on disk: a JSON file, and a Parquet file for each table."""

import dataclasses
import functools
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from gpfdask.engine.plan import Plan, PlannedProcess
from gpfdask.engine.profiling import summaries
from gpfdask.engine.profiling.blocked_time import Step, blocked_time
from gpfdask.engine.profiling.task_log import TaskLog, with_all_columns
from gpfdask.errors import InputError, PipelineError
from gpfdask.storage.files import PathLike, existing
from gpfdask.storage.stamps import Stamp

FORMAT_VERSION = 1
VERSION_KEY = b"gpfdask_format_version"
PACKAGES = ("gpfdask", "dask", "minibwa", "numba", "pyarrow", "pysam")
FILE_NAME = "run.json"
TASKS = "tasks"

_version = functools.cache(version)  # each look-up reads files, and a cohort makes thousands


@dataclass
class RunRecord:
    """What a run did: its plan, steps, tasks and notes. It grows while the run goes on."""

    plan: Plan
    plan_as_written: Plan = field(default=Plan(()), repr=False)
    about: dict[str, Any] = field(default_factory=dict)  # versions, inputs and settings
    seconds: float = 0.0  # to the end of the last finished step
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was skipped, assumed or capped
    counts: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    capped: dict[str, list[str]] = field(default_factory=dict)  # places, by process
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)  # from processes
    log: TaskLog = field(default_factory=TaskLog, repr=False)
    outputs: dict[Path, Stamp] = field(default_factory=dict, repr=False)  # once it has succeeded
    staged: list[Path] = field(default_factory=list, repr=False)  # where they lie until then

    @property
    def files(self) -> list[Path]:
        """The files that the run wrote, but for those that have since been changed or replaced."""
        return sorted(path for path, stamp in self.outputs.items() if stamp.may_match(path))

    @property
    def tasks(self) -> pd.DataFrame:
        """A row for each task that finished. New rows only ever come at the end."""
        return self.log.tasks()

    @property
    def sections(self) -> pd.DataFrame:
        """The seconds of each process within each fused task."""
        return self.log.sections()

    @property
    def partitions(self) -> pd.DataFrame:
        """`tables["partitions"]`, with the seconds that each pass took for each `rank`."""
        seconds = summaries.partition_seconds(self.tasks)
        if "partitions" not in self.tables:
            return seconds.reset_index()
        return self.tables["partitions"].join(seconds, on="rank")

    @property
    def shuffles(self) -> pd.DataFrame:
        """The bytes that each shuffle moved, and the seconds of its tasks."""
        return summaries.shuffles(self.tasks)

    def process_seconds(self) -> pd.Series:
        """The time of all tasks, by process."""
        log = TaskLog(self.log.rows())  # so that both tables are of one moment
        return summaries.process_seconds(log.tasks(), log.sections())

    def skew(self) -> pd.DataFrame:
        """For each step, its longest task against the median, and the numbers of the stragglers."""
        return summaries.skew(self.tasks)

    def stragglers(self) -> pd.DataFrame:
        """The rows of the tasks that took over 1.5 times the median of their group."""
        return summaries.stragglers(self.tasks)

    def utilization(self, bins: int = 100, worker: str | None = None) -> pd.DataFrame:
        """The share of all cores, or of one worker's, that computed, waited or idled, over time."""
        tasks = self.tasks
        seconds = tasks["end"].to_numpy().max(initial=self.seconds)
        cores = tasks["cores"].to_numpy().max(initial=1)
        if worker is not None:
            tasks = tasks[tasks["worker"] == worker]
            cores = tasks["thread"].to_numpy().max(initial=0) + 1
        return summaries.utilization(tasks, seconds, cores, bins)

    def blocked_time(self, cores: int | None = None) -> pd.DataFrame:
        """How long each step, and the whole run, would take with no waits for disk or network.

        The tasks are replayed on the cores that they had, or on so many `cores`.
        """
        steps = list(self.steps)  # before the tasks, so that each step has all of its own
        return blocked_time(self.tasks, steps, cores)

    @staticmethod
    def load(path: PathLike) -> "RunRecord":
        """Open a saved run: its output folder, or its JSON file."""
        return RunRecord(**_load(Path(path).expanduser().absolute()))


def versions() -> dict[str, str]:
    return {name: _version(name) for name in PACKAGES}


def save_record(record: RunRecord, path: Path, carried: Mapping[Path, Stamp]) -> None:
    """Write the record beside the staged outputs. It lists those, and the `carried` ones."""
    record.outputs.update(carried)
    for name, frame in record.tables.items():
        if name == TASKS or not name.isidentifier():
            raise PipelineError(f"'{name}' cannot name a table; use one word, other than '{TASKS}'")
        _write_table(pa.Table.from_pandas(frame), path, name)
    _write_table(record.log.rows(), path, TASKS)
    staged = {one: Stamp.of(one) for one in sorted(path.parent.iterdir()) if one.is_file()}
    outputs = {**staged, **carried}
    saved = {
        "format_version": FORMAT_VERSION,
        **record.about,
        "plan": record.plan.names,
        "seconds": round(record.seconds, 3),
        "steps": [
            {"name": name, "start": round(start, 3), "end": round(end, 3), "disk": round(disk, 3)}
            for name, start, end, disk in record.steps
        ],
        "notes": record.notes,
        "counts": dict(record.counts),
        "capped": record.capped,
        "tables": list(record.tables),
        "outputs": {one.name: stamp._asdict() for one, stamp in outputs.items()},
        "plans": {
            "as_written": dataclasses.asdict(record.plan_as_written),
            "as_run": dataclasses.asdict(record.plan),
        },
    }
    path.write_text(json.dumps(saved, indent=2, default=str) + "\n", encoding="utf-8")


def is_saved(record: RunRecord, path: Path) -> bool:
    """Whether the saved run had the same plan and settings, and its outputs are as it left them."""
    wanted = json.loads(json.dumps(record.about, default=str))
    plan = json.loads(json.dumps(record.plan.names))
    try:
        saved = json.loads(path.read_bytes())
        stamps = stamps_in(saved).items()
        is_whole = all(stamp.is_untouched(path.parent / name) for name, stamp in stamps)
        is_planned = plan in (saved["plan"], saved.get("plan_as_asked"))  # before any rewiring
        is_alike = is_planned and all(saved[key] == wanted[key] for key in wanted)
        return bool(stamps) and is_whole and is_alike
    except (OSError, ValueError, KeyError, TypeError):
        return False


def stamps_in(saved: dict[str, Any]) -> dict[str, Stamp]:
    """The outputs that a saved record lists, by name. Empty if it is not one of our records."""
    try:
        is_ours = saved["format_version"] == FORMAT_VERSION
        return {name: Stamp(**stamp) for name, stamp in saved["outputs"].items()} if is_ours else {}
    except (KeyError, TypeError, AttributeError):
        return {}


def _load(path: Path) -> dict[str, Any]:
    """Read the fields of a RunRecord from its files."""
    path = existing(path / FILE_NAME if path.is_dir() else path)
    try:
        saved = json.loads(path.read_bytes())
        outputs = {path.parent / name: stamp for name, stamp in stamps_in(saved).items()}
        _check_version(saved.pop("format_version"), path)
        del saved["plan"]
        saved.pop("outputs", None)
        plans = saved.pop("plans")
        return {
            "plan": _plan(plans["as_run"]),
            "plan_as_written": _plan(plans["as_written"]),
            "steps": [Step(**step) for step in saved.pop("steps")],
            "tables": {name: _read_table(path, name).to_pandas() for name in saved.pop("tables")},
            "log": TaskLog(with_all_columns(_read_table(path, TASKS))),
            **{name: saved.pop(name) for name in ("seconds", "notes", "counts", "capped")},
            "outputs": outputs,
            "about": saved,
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"  # its repr can hold the whole file
        raise InputError(f"{path}: this is not the record of a run ({cause})") from None


def _write_table(table: pa.Table, record: Path, name: str) -> None:
    import pyarrow.parquet as pq  # slow, and most records are never saved

    metadata = (table.schema.metadata or {}) | {VERSION_KEY: str(FORMAT_VERSION)}
    path = _table_path(record, name)
    pq.write_table(table.replace_schema_metadata(metadata), path, compression="zstd")


def _read_table(record: Path, name: str) -> pa.Table:
    import pyarrow.parquet as pq

    path = existing(_table_path(record, name))
    try:
        table = pq.read_table(path)
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{path}: the file is cut short or damaged ({error})") from None
    _check_version(int((table.schema.metadata or {}).get(VERSION_KEY, 0)), path)
    return table


def _table_path(record: Path, name: str) -> Path:
    return record.with_suffix(f".{name}.parquet")


def _check_version(found: int, path: Path) -> None:
    if found != FORMAT_VERSION:
        raise InputError(f"{path}: its format is version {found}, not {FORMAT_VERSION}")


def _plan(saved: dict[str, Any]) -> Plan:
    def node(fields: dict[str, Any]) -> PlannedProcess:
        fields.update(inputs=tuple(fields["inputs"]), outputs=tuple(fields["outputs"]))
        return PlannedProcess(**fields)

    stages = tuple(tuple(map(node, stage)) for stage in saved["stages"])
    return Plan(stages, tuple(saved["reasons"]))
