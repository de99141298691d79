"""A run's record on disk: a JSON file, with a Parquet file beside it for each table."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from gpfdask.engine.plan import Node, Plan
from gpfdask.engine.profiling.blocked_time import Step
from gpfdask.engine.profiling.task_log import TaskLog, with_all_columns
from gpfdask.errors import InputError, PipelineError
from gpfdask.storage.files import existing
from gpfdask.storage.stamps import Stamp

if TYPE_CHECKING:
    from gpfdask.engine.record import RunRecord

FORMAT_VERSION = 1
VERSION_KEY = b"gpfdask_format_version"
PACKAGES = ("gpfdask", "dask", "minibwa", "numba", "pyarrow", "pysam")
FILE_NAME = "run.json"
TASKS = "tasks"

_version = functools.cache(version)  # each look-up reads files, and a cohort makes thousands


def versions() -> dict[str, str]:
    return {name: _version(name) for name in PACKAGES}


def save(record: "RunRecord", path: Path, carried: Mapping[Path, Stamp]) -> None:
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


def is_of(record: "RunRecord", path: Path) -> bool:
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


def load(path: Path) -> dict[str, Any]:
    """The fields of a RunRecord."""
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
        raise InputError(f"{path}: this is not the record of a run ({error!r})") from None


def _write_table(table: pa.Table, record: Path, name: str) -> None:
    metadata = (table.schema.metadata or {}) | {VERSION_KEY: str(FORMAT_VERSION)}
    path = _table_path(record, name)
    pq.write_table(table.replace_schema_metadata(metadata), path, compression="zstd")


def _read_table(record: Path, name: str) -> pa.Table:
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
    def node(fields: dict[str, Any]) -> Node:
        fields.update(inputs=tuple(fields["inputs"]), outputs=tuple(fields["outputs"]))
        return Node(**fields)

    stages = tuple(tuple(map(node, stage)) for stage in saved["stages"])
    return Plan(stages, tuple(saved["reasons"]))
