"""What earlier runs have left in an output folder, and how new results take its place.

`run.json` lists the files that its run wrote. Only those are ever replaced or removed, and only
while they are as that run left them.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpfdask.engine.record import FILE_NAME as RECORD
from gpfdask.engine.record import stamps_in
from gpfdask.errors import InputError
from gpfdask.storage.files import index_names
from gpfdask.storage.output_folders import OutputFolder
from gpfdask.storage.stamps import Stamp

VARIANTS = "variants.vcf.gz"
INDEX_SUFFIXES = ".tbi", ".csi", ".bai", ".crai"

# While one run's files give way to the next's, this lists both, in case the run is killed.
JOURNAL, JOURNAL_VERSION = ".gpfdask-replacing.json", 1

Fingerprints = list[dict[str, object]]


class EarlierResults:
    """The results in a folder, as its record and its journal describe them at this moment."""

    def __init__(self, folder: OutputFolder) -> None:
        self.folder = folder
        self.inputs: Fingerprints = []
        self.record: dict[str, Any] = {}
        self._stamps: dict[str, list[tuple[Stamp, str]]] = {}  # each with the file that lists it
        self._verdicts: dict[str, bool] = {}
        if (journal := self._json(JOURNAL)).get("format_version") == JOURNAL_VERSION:
            self.inputs = journal["inputs"]
            for name, stamps in journal["files"].items():
                self._stamps[name] = [(Stamp(*stamp), JOURNAL) for stamp in stamps]
        if stamps := stamps_in(record := self._json(RECORD)):
            self.record, self.inputs = record, record.get("inputs", [{"path": "unknown"}])
            self._stamps[RECORD], self._verdicts[RECORD] = [], True
            for name, stamp in stamps.items():
                self._stamps.setdefault(name, []).append((stamp, RECORD))

    @property
    def names(self) -> list[str]:
        """Those of their files that are still there, changed or not."""
        return sorted(self.folder.names & self._stamps.keys())

    def are_of(self, inputs: Fingerprints) -> bool:
        """Whether all their inputs are among these, so that replacing them loses nothing."""
        older = [{key: one[key] for key in one if key != "ends"} for one in inputs]  # as 0.2.0's
        return _keys(self.inputs) <= _keys(inputs + older)

    def is_ours(self, name: str) -> bool:
        """Whether an earlier run wrote the file, and it has not been changed since."""
        if name not in self._verdicts:
            stamps = self._stamps.get(name, ()) if name in self.folder.names else ()
            self._verdicts[name] = any(self.folder.has(name, *stamp) for stamp in stamps)
        return self._verdicts[name]

    def refuse_users_files(self, outputs: Iterable[str]) -> None:
        """Raise if a file that is not ours has the name of an output, or of its index."""
        for name in sorted(with_indexes(outputs) & self.folder.names):
            if not self.is_ours(name):
                cause = (
                    "has been changed since an earlier run wrote it"
                    if name in self._stamps
                    else f"no {RECORD} says that gpfdask wrote it"
                )
                raise InputError(
                    f"{self.folder.address(name)} is in the way of this run's results, and {cause}."
                    " Such a file is never replaced: move it away, or choose another folder"
                )

    def replace(
        self,
        files: Sequence[Path],
        inputs: Fingerprints,
        spared: Collection[str],
        carried: Collection[str],
    ) -> None:
        """Put the files in the place of the earlier results.

        Those that are `spared` stay as the user's, and the `carried` as part of the new results.
        All old files go before the first new one comes, so the folder never has some of each.
        The record and the variants are the first to go and the last to come.
        """
        self.refuse_users_files(path.name for path in files)
        old = [name for name in self.names if name not in spared and self.is_ours(name)]
        stamps = {name: [stamp for stamp, _ in self._stamps[name]] for name in old}
        for path in files:
            stamps.setdefault(path.name, []).append(Stamp.of(path))
        journal = {"format_version": JOURNAL_VERSION, "inputs": inputs, "files": stamps}
        self.folder.write(JOURNAL, json.dumps(journal).encode())
        for name in sorted(set(old) - set(carried), key=_arrival, reverse=True):
            self.folder.remove(name)
        for path in sorted(files, key=lambda path: _arrival(path.name)):
            self.folder.add(path)
        with suppress(InputError):  # a bucket may allow no removal, and the journal does no harm
            self.folder.remove(JOURNAL)

    def _json(self, name: str) -> dict[str, Any]:
        """Empty if the file is absent, or is not a JSON object."""
        try:
            found = json.loads(self.folder.read(name)) if name in self.folder.names else {}
        except (OSError, ValueError):
            return {}
        return found if isinstance(found, dict) else {}


def with_indexes(names: Iterable[str]) -> set[str]:
    """The names, and all those that their indexes may have."""
    return {one for name in names for one in (name, *index_names(name))}


def _arrival(name: str) -> tuple[bool, bool, str]:
    return name == RECORD, name == VARIANTS, name


def _keys(inputs: Fingerprints) -> set[str]:
    return {json.dumps(one, sort_keys=True) for one in inputs}
