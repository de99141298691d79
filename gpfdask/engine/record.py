"""What a run did."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from gpfdask.engine.plan import Plan

FORMAT_VERSION = 1
PACKAGES = ("gpfdask", "dask", "minibwa", "numba", "pyarrow", "pysam")


class Step(NamedTuple):
    """Tasks that the run waited for together. Times are in seconds from the start of the run."""

    name: str
    start: float
    end: float


@dataclass
class RunRecord:
    plan: Plan
    seconds: float = 0.0
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was skipped, assumed or capped
    counts: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    capped: dict[str, list[str]] = field(default_factory=dict)  # places, by process

    def save(self, path: Path, about: Mapping[str, Any]) -> None:
        saved = {
            "format_version": FORMAT_VERSION,
            "versions": {name: version(name) for name in PACKAGES},
            **about,
            "plan": self.plan.names,
            "seconds": round(self.seconds, 3),
            "steps": [
                {"name": name, "start": round(start, 3), "end": round(end, 3)}
                for name, start, end in self.steps
            ],
            "notes": self.notes,
            "counts": dict(self.counts),
            "capped": self.capped,
        }
        path.write_text(json.dumps(saved, indent=2, default=str) + "\n", encoding="utf-8")
