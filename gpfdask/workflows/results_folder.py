"""The output folder of a whole run, which holds the results of one run and no more."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.record import FILE_NAME as RECORD
from gpfdask.engine.record import stamps_in
from gpfdask.engine.workspace import Workspace
from gpfdask.errors import InputError
from gpfdask.formats.samplesheet import Sample
from gpfdask.messages import some_of
from gpfdask.storage import uploads
from gpfdask.storage.files import PathLike, existing, fingerprint, origin_of, staging, write_whole
from gpfdask.storage.output_folders import LocalFolder, RemoteFolder
from gpfdask.storage.remote_files import Mirror
from gpfdask.storage.stamps import Stamp
from gpfdask.storage.urls import inside
from gpfdask.workflows.earlier_results import (
    INDEX_SUFFIXES,
    EarlierResults,
    Fingerprints,
    with_indexes,
)

COSTLY = ".bam", ".cram", ".g.vcf.gz"  # outputs whose removal is worth a note
FORCED = "forced.json"  # among the checkpoints: the inputs of the forced run that made them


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
    variants: Sequence[Path] = (),
) -> "ResultsFolder":
    """Give the pipeline's runs the folder, for their record, their checkpoints and their outputs.

    Results of other reads, `variants` or another reference are refused, unless `force` is set.
    """
    paths = [existing(reference), *(path for sample in samples for path in sample.paths), *variants]
    inputs = list(map(fingerprint, paths))
    results = ResultsFolder(folder, keep_checkpoints, inputs=inputs, force=force)
    if (mirror := Mirror.current()) and (url := mirror.url_of(folder)):
        results.url, results.mirror = url, mirror
        mirror.upload_by(folder, results.upload)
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
    return results


@dataclass
class ResultsFolder(Workspace):
    """A workspace whose outputs take the place of all those of the run before.

    If it stands in for a folder at a `url`, the same rules hold there.
    """

    inputs: Fingerprints = field(default_factory=list)  # the reference, then the reads
    force: bool = False
    url: str | None = field(default=None, repr=False)
    mirror: Mirror | None = field(default=None, repr=False)
    _carried: dict[str, Stamp] = field(default_factory=dict, init=False, repr=False)
    _earlier: list[EarlierResults] = field(default_factory=list, init=False, repr=False)
    _protected: set[str] = field(default_factory=set, init=False, repr=False)  # inputs' addresses
    _declared: set[str] = field(default_factory=set, init=False, repr=False)

    @property
    def starts_anew(self) -> bool:
        """Whether this run was forced, or resumes a forced one, and so trusts no earlier work."""
        if not self.force:
            with suppress(OSError, ValueError):
                return json.loads((self.checkpoints / FORCED).read_bytes()) == self.inputs
        return self.force

    def earlier(self) -> EarlierResults:
        """The results that are now where this run's will end up."""
        return EarlierResults(RemoteFolder(self.url) if self.url else LocalFolder(self.folder))

    def carry(self, earlier: EarlierResults, names: Set[str]) -> None:
        """Name the earlier outputs that stay, as outputs of the next run, which may read them."""
        stamps = stamps_in(earlier.record)
        self._carried = {name: stamps[name] for name in sorted(names & stamps.keys())}

    def local_copy(self, name: str) -> Path:
        """The path from which one of the earlier outputs can be read."""
        if self.url and self.mirror:
            return Path(self.mirror.input(inside(self.url, name)))
        return self.folder / name

    def carried(self) -> dict[Path, Stamp]:
        return {self.folder / name: stamp for name, stamp in self._carried.items()}

    def refuse_other_results(self) -> None:
        """Results may be replaced unasked only by a run that has all of their inputs."""
        self._earlier = [EarlierResults(LocalFolder(self.folder))]
        if self.url:
            self._earlier.append(remote := EarlierResults(RemoteFolder(self.url)))
            if not uploads.check_writable(self.url) and remote.names:
                raise InputError(
                    f"{self.url} holds earlier results, which you have no permission to remove;"
                    " choose another folder"
                )
        for earlier in self._earlier:
            self._refuse_others(earlier)

    @contextmanager
    def claimed(self, scratch: Path | None) -> Iterator[None]:
        with super().claimed(scratch):
            self.refuse_other_results()  # another run may have ended since the pipeline was made
            self._check_carried(self._earlier[-1])
            self._declared = set()
            if self.force:
                self.drop_checkpoints()
                self.checkpoints.mkdir()
                write_whole(self.checkpoints / FORCED, json.dumps(self.inputs).encode())
            yield

    def protect(self, path: Path) -> None:
        self._protected.add(origin_of(path))

    def declare(self, name: str) -> None:
        if name in self._carried:
            raise InputError(f"{self.folder / name}: two outputs have this name")
        self._declared.add(name)
        for earlier in self._earlier:
            if (address := earlier.folder.address(name)) in self._protected:
                raise InputError(f"{address}: this is an input, which the output would destroy")
            earlier.refuse_users_files([name])

    def notes(self) -> list[str]:
        earlier = self._earlier[-1]
        spared = self._spared(earlier)
        names = [name for name in earlier.names if not name.endswith(INDEX_SUFFIXES)]
        staying = [name for name in names if name in spared or not earlier.is_ours(name)]
        notes = [
            f"{earlier.folder.address(name)} stays, since it"
            f" {'is an input' if name in spared else 'has been changed'}. It is from an earlier"
            " run, not from this one"
            for name in staying
        ]
        going = set(names).difference(staying, self._declared, self._carried)
        if costly := sorted(name for name in going if name.endswith(COSTLY)):
            notes.append(
                f"The earlier run's {some_of(costly)} will be removed when this one succeeds, since"
                " a folder holds one run. Move out what you want to keep"
            )
        return notes

    @contextmanager
    def staging(self) -> Iterator[Path]:
        with staging(self.folder, self.temporary) as hidden:
            yield hidden
            earlier = EarlierResults(LocalFolder(self.folder))
            files = [path for path in hidden.iterdir() if path.is_file()]
            self._replace(earlier, files, is_final=not self.url)
            (self.checkpoints / FORCED).unlink(missing_ok=True)

    def upload(self) -> None:
        """Replace the results at the URL by those of the local folder."""
        assert self.url
        earlier = EarlierResults(RemoteFolder(self.url))
        if earlier.inputs != self._earlier[-1].inputs:  # another machine's run has ended meanwhile
            self._refuse_others(earlier)
        if files := [path for path in self.folder.glob("[!.]*") if path.is_file()]:
            self._replace(earlier, files, is_final=True)

    def _replace(self, earlier: EarlierResults, files: Sequence[Path], is_final: bool) -> None:
        if is_final:
            self._check_carried(earlier)
        earlier.replace(files, self.inputs, self._spared(earlier), self._carried)

    def _check_carried(self, earlier: EarlierResults) -> None:
        stamps = stamps_in(earlier.record)
        for name, stamp in self._carried.items():
            if stamps.get(name) != stamp or not earlier.is_ours(name):
                raise InputError(
                    f"{earlier.folder.address(name)} was changed while this run relied on it; give"
                    " the command again"
                )

    def _refuse_others(self, earlier: EarlierResults) -> None:
        if not (earlier.are_of(self.inputs) or self.starts_anew):
            raise InputError(
                f"{earlier.folder.address()} holds the results of other inputs; choose another"
                " folder, or give --force"
            )

    def _spared(self, earlier: EarlierResults) -> set[str]:
        """The names of the earlier outputs that are this run's inputs, and of their indexes."""
        address = earlier.folder.address
        inputs = (name for name in earlier.names if address(name) in self._protected)
        return with_indexes(inputs) - with_indexes(self._declared) - self._carried.keys()
