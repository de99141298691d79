"""The output folder of a whole run, which holds the results of one run and no more.

`run.json` lists the files that its run wrote. Only those are ever replaced or removed, and only
while they are as that run left them.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.record_files import FILE_NAME as RECORD
from gpfdask.engine.record_files import stamps_in
from gpfdask.engine.workspace import Workspace
from gpfdask.errors import InputError
from gpfdask.formats.samplesheet import Sample
from gpfdask.storage.files import PathLike, existing, fingerprint, staging, write_whole
from gpfdask.storage.stamps import Stamp

VARIANTS = "variants.vcf.gz"
INDEX_SUFFIXES = ".tbi", ".csi", ".bai", ".crai"

# While one run's files give way to the next's, this lists both, in case the run is killed.
JOURNAL, JOURNAL_VERSION = ".gpfdask-replacing.json", 1
FORCED = "forced.json"  # among the checkpoints: the inputs of the forced run that made them

Fingerprints = list[dict[str, object]]


def sample_file(folder: Path, sample: str, suffix: str) -> Path:
    """The path of one of a sample's outputs. Slashes and the like in its name are replaced."""
    stem = re.sub(r"^[.-]|[^\w.+-]", "_", sample)
    return folder / f"{stem}.{suffix}"


def write_results_to(
    folder: Path,
    pipeline: Pipeline,
    reference: PathLike,
    samples: Sequence[Sample],
    other_inputs: Sequence[Path],
    settings: Mapping[str, object],
    *,
    force: bool = False,
    keep_checkpoints: bool = False,
) -> None:
    """Give the pipeline's runs the folder, for their record, their checkpoints and their outputs.

    Results of other reads or another reference are refused, unless `force` is set.
    """
    paths = [existing(reference), *(path for sample in samples for path in sample.paths)]
    inputs = list(map(fingerprint, paths))
    results = ResultsFolder(folder, keep_checkpoints, inputs=inputs, force=force)
    results.refuse_other_results()
    for path in (*paths, *other_inputs):
        results.protect(path)
    pipeline.workspace, pipeline.record_path = results, folder / RECORD
    pipeline.about = {
        "inputs": inputs,
        "other_inputs": list(map(fingerprint, other_inputs)),
        "samples": [sample.name for sample in samples],
        "settings": dict(settings),
    }


@dataclass
class Earlier:
    """What earlier runs have left in a folder, by their own account."""

    folder: Path
    inputs: Fingerprints | None = None  # None if there are no results
    stamps: dict[str, list[Stamp]] = field(default_factory=dict)

    @staticmethod
    def read(folder: Path) -> "Earlier":
        earlier = Earlier(folder)
        if (journal := _read_json(folder / JOURNAL)).get("format_version") == JOURNAL_VERSION:
            earlier.inputs = journal["inputs"]
            for name, stamps in journal["files"].items():
                earlier.stamps[name] = [Stamp(*stamp) for stamp in stamps]
        if stamps := stamps_in(record := _read_json(folder / RECORD)):
            earlier.inputs = record.get("inputs", [{"path": "unknown"}])
            for name, stamp in (stamps | {RECORD: Stamp.of(folder / RECORD)}).items():
                earlier.stamps.setdefault(name, []).append(stamp)
        return earlier

    def wrote(self, name: str) -> bool:
        """Whether the file of this name is ours, and unchanged."""
        path = self.folder / name
        stamps = self.stamps.get(name, ())
        return not path.is_symlink() and any(stamp.matches(path) for stamp in stamps)

    def present(self) -> list[str]:
        """The names that are still in the folder, changed or not."""
        return sorted(path.name for path in self.folder.iterdir() if path.name in self.stamps)


@dataclass
class ResultsFolder(Workspace):
    """A workspace whose outputs take the place of all those of the run before."""

    inputs: Fingerprints = field(default_factory=list)  # the reference, then the reads
    force: bool = False
    _earlier: Earlier = field(init=False, repr=False)
    _protected: set[Path] = field(default_factory=set, init=False, repr=False)
    _declared: set[str] = field(default_factory=set, init=False, repr=False)

    def refuse_other_results(self) -> None:
        """Results may be replaced unasked only by a run that has all of their inputs."""
        earlier = Earlier.read(self.folder).inputs
        if earlier is None or self.force or _keys(earlier) <= _keys(self.inputs):
            return
        if _read_json(self.checkpoints / FORCED).get("inputs") != self.inputs:
            raise InputError(
                f"{self.folder} holds the results of other inputs; choose another folder, or give"
                " --force"
            )

    @contextmanager
    def claimed(self, scratch: Path | None) -> Iterator[None]:
        with super().claimed(scratch):
            self.refuse_other_results()  # another run may have ended since the pipeline was made
            self._earlier, self._declared = Earlier.read(self.folder), set()
            if self.force:
                self.drop_checkpoints()
                self.checkpoints.mkdir()
                write_whole(self.checkpoints / FORCED, json.dumps({"inputs": self.inputs}).encode())
            yield

    def protect(self, path: Path) -> None:
        self._protected.add(path.resolve())

    def declare(self, name: str) -> None:
        self._declared.add(name)
        self._refuse_users_files(_with_indexes([name]))

    def notes(self) -> list[str]:
        spared = self._spared() - _with_indexes(self._declared)
        return [
            f"{self.folder / name} stays, since it "
            + ("is an input" if name in spared else "has been changed")
            + ". It is from an earlier run, not from this one"
            for name in self._earlier.present()
            if not name.endswith(INDEX_SUFFIXES)
            and (name in spared or not self._earlier.wrote(name))
        ]

    @contextmanager
    def staging(self) -> Iterator[Path]:
        with staging(self.folder, self.temporary) as hidden:
            yield hidden
            self._replace_results(hidden)

    def _replace_results(self, staged: Path) -> None:
        """All old files go before the first new one comes, so the folder never has some of each.

        The record and the variants are the first to go and the last to come.
        """
        new = {path.name: Stamp.of(path) for path in staged.iterdir() if path.is_file()}
        self._refuse_users_files(_with_indexes(new))
        spared = self._spared() - _with_indexes(new)
        old = [name for name in self._earlier.present() if self._earlier.wrote(name)]
        old = [name for name in old if name not in spared]
        self._write_journal(old, new)
        for name in sorted(old, key=_arrival, reverse=True):
            (self.folder / name).unlink()
        for name in sorted(new, key=_arrival):
            (staged / name).replace(self.folder / name)
        (self.folder / JOURNAL).unlink()
        (self.checkpoints / FORCED).unlink(missing_ok=True)

    def _write_journal(self, old: Collection[str], new: Mapping[str, Stamp]) -> None:
        files = {name: list(self._earlier.stamps[name]) for name in old}
        for name, stamp in new.items():
            files.setdefault(name, []).append(stamp)
        journal = {"format_version": JOURNAL_VERSION, "inputs": self.inputs, "files": files}
        write_whole(unfinished := self.temporary / JOURNAL, json.dumps(journal).encode())
        unfinished.replace(self.folder / JOURNAL)

    def _spared(self) -> set[str]:
        """The names of this run's inputs that lie in the folder, and of their indexes."""
        folder = self.folder.resolve()
        return _with_indexes(path.name for path in self._protected if path.parent == folder)

    def _refuse_users_files(self, names: Collection[str]) -> None:
        for name in sorted(names):
            path = self.folder / name
            if (path.exists() or path.is_symlink()) and not self._earlier.wrote(name):
                raise InputError(
                    f"{path} is in the way of this run's results, and "
                    + (
                        "has been changed since an earlier run wrote it"
                        if name in self._earlier.stamps
                        else f"no {RECORD} says that gpfdask wrote it"
                    )
                    + ". Such a file is never replaced: move it away, or choose another folder"
                )


def _with_indexes(names: Iterable[str]) -> set[str]:
    """The names, and all those under which samtools or Picard would look for their indexes."""
    found = set()
    for name in names:
        found |= {name, *(name + suffix for suffix in INDEX_SUFFIXES)}
        if name.endswith((".bam", ".cram")):
            found.add(name.removesuffix("m") + "i")
    return found


def _arrival(name: str) -> tuple[bool, bool, str]:
    return name == RECORD, name == VARIANTS, name


def _keys(inputs: Fingerprints) -> set[str]:
    return {json.dumps(one, sort_keys=True) for one in inputs}


def _read_json(path: Path) -> dict[str, Any]:
    """Empty if the file is absent, or is not a JSON object."""
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}
