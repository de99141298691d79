"""Takes a sample's cleaned reads from the BAM or CRAM file that an earlier run kept of them.

So a row that is added to a finished run's sheet costs the alignment of one sample. The calls are
those of a fresh run, since each sample is cleaned by itself.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gpfdask.aligner.alt_contigs import alt_files
from gpfdask.bundles.resources import SAMBundle
from gpfdask.engine.pipeline import Pipeline
from gpfdask.engine.process import Process
from gpfdask.engine.record import versions
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.errors import PipelineError
from gpfdask.formats.samplesheet import Sample
from gpfdask.messages import some_of
from gpfdask.partitions.downsampling import Downsampling
from gpfdask.qc.lanes import Lanes
from gpfdask.qc.measures import OLD_QUALITY
from gpfdask.qc.process import RawReadsProcess
from gpfdask.storage.files import PathLike, existing, fingerprint
from gpfdask.workflows.earlier_results import EarlierResults, with_indexes
from gpfdask.workflows.results_folder import ResultsFolder, sample_file
from gpfdask.workflows.samples import lowest_fraction
from gpfdask.workflows.settings import Settings

# For each file of reads: all that shaped it, and what a later run cannot learn from the file.
LEDGER, LEDGER_VERSION = "run.kept.json", 2
METRICS = "duplicates.txt"
QUALITY, PARTITIONS, REALIGN = "read quality", "partitions", "realign"

Facts = dict[str, Any]  # under names that suit a message


class Kept(NamedTuple):
    """A sample's cleaned reads."""

    path: Path
    downsampling: Downsampling  # as it was chosen before realignment moved any read


def facts_of(
    samples: Sequence[Sample], reference: PathLike, settings: Settings, remap: bool, is_listed: bool
) -> dict[str, Facts]:
    """All that each sample's cleaned reads depend on."""
    stages = [stage for stage in ("markdup", REALIGN, "recalibrate") if settings.runs(stage)]
    shared = {
        "the reference": fingerprint(existing(reference)),
        "the ALT contigs": list(map(fingerprint, alt_files(existing(reference)))),
        "the known sites": [fingerprint(existing(path)) for path in as_list(settings.known_sites)],
        "the stages": stages,
        "the optical distance": settings.optical_distance,
        "the qualities": [settings.quality_bins, settings.keep_original_qualities],
        "the use of --primers": bool(settings.primers) or None,  # it keeps more of deep places
        "the version": versions(),
    }

    def own(sample: Sample) -> Facts:
        lanes = [
            (x.sample, x.library, x.name, len(x.paths), x.quality_encoding) for x in sample.lanes
        ]
        return {
            "the reads": list(map(fingerprint, sample.paths)),
            "the read groups": lanes or (sample.name if is_listed else settings.sample),
            "the UMIs": [lane.structures for lane in sample.lanes],
            "the status": sample.is_tumour,  # a tumour is not recalibrated
            "the lowest fraction": lowest_fraction(sample, settings),
            "the aligner": [settings.aligner, remap and not lanes],
        }

    return json.loads(json.dumps({one.name: own(one) | shared for one in samples}, default=str))


class KeptReads:
    """As a pipeline's run starts, rewires it so that it reads the kept reads that still hold.

    `wire` makes the pipeline anew, without aligning and cleaning the samples that it is given.
    A pipeline that the user has edited may clean reads in another way, so it neither uses kept
    reads nor offers its own to later runs.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        results: ResultsFolder,
        facts: Mapping[str, Facts],
        keep: str | None,
        wire: Callable[[Mapping[str, Kept]], Pipeline],
    ) -> None:
        self.results, self.facts, self.keep, self.wire = results, facts, keep, wire
        self.whole, self.resources = pipeline.processes, pipeline.resources
        self.needs = pipeline.needs
        self.unedited = list(pipeline.processes.values())
        self.earlier: dict[str, Any] = {}  # the ledger's entries of the samples that are reused
        self.notes: list[str] = []

    def __call__(self, pipeline: Pipeline, fuse: bool) -> None:
        pipeline.notes = [note for note in pipeline.notes if note not in self.notes]
        self.notes = []
        pipeline.reports.pop(self.results.folder / LEDGER, None)
        pipeline.about.pop("plan_as_asked", None)
        if not self._is_edited(pipeline):
            self._rewire(pipeline, fuse)
        elif self.earlier:
            raise PipelineError(
                f"'{pipeline.name}' has run on kept reads, which an edit would not reach; make it"
                " anew, and edit it before it runs"
            )
        pipeline.notes += self.notes

    def _is_edited(self, pipeline: Pipeline) -> bool:
        made = (output for process in self.unedited for output in process.outputs)
        wants_reads = any(isinstance(output, SAMBundle) and output.is_kept for output in made)
        return wants_reads or list(pipeline.processes.values()) != self.unedited

    def _rewire(self, pipeline: Pipeline, fuse: bool) -> None:
        pipeline.adopt(list(self.whole.values()))
        if self.earlier:  # the last run narrowed them
            pipeline.needs = self.needs
        pipeline.about["plan_as_asked"] = pipeline.plan(fuse).names
        earlier = self.results.earlier()
        ledger = {} if self.results.starts_anew else _ledger_in(earlier)
        entries = ledger.get("samples", {})
        self.earlier = {
            name: entries[name]
            for name in self.facts
            if name in entries and self._holds(name, entries[name], earlier)
        }
        files = [entry["files"] for entry in self.earlier.values()]
        self.results.carry(earlier, with_indexes(name for own in files for name in own))
        if self.earlier:
            self._narrow(pipeline, ledger["capped"])
        self.unedited = list(pipeline.processes.values())
        if self.keep or self.earlier:
            pipeline[PARTITIONS].keep()
            pipeline.reports[self.results.folder / LEDGER] = self._ledger

    def _narrow(self, pipeline: Pipeline, capped: Sequence[str]) -> None:
        kept = {
            name: Kept(
                self.results.local_copy(entry["files"][0]),
                Downsampling.from_json(entry),
            )
            for name, entry in self.earlier.items()
        }
        narrow = self.wire(kept)
        # The user may hold the resources that the pipeline had when it was made.
        same = {new: self.resources.get(name, new) for name, new in narrow.resources.items()}
        for process in narrow.processes.values():
            process.rewire(same)
        tables = [self.resources[QUALITY].keep()] if QUALITY in self.resources else []
        qualities = {name: entry["old_qualities"] for name, entry in self.earlier.items()}
        calls = self.resources["variants" if "variants" in self.resources else "somatic"]
        figures = _EarlierFigures(tables or [calls], qualities, capped)
        if raw := _raw_reads(narrow):
            stored = {name: entry["raw_reads"] for name, entry in self.earlier.items()}
            raw.earlier = {name: Lanes.from_json(rows) for name, rows in stored.items() if rows}
        pipeline.adopt([*narrow.processes.values(), figures])
        pipeline.needs = narrow.needs
        self.notes.append(
            f"The kept reads of {some_of(list(kept))} are used, and not aligned or cleaned again"
        )

    def _holds(self, name: str, entry: Mapping[str, Any], earlier: EarlierResults) -> bool:
        """Whether a sample's kept reads are those that this run would make. If not, say why."""
        facts, files = self.facts[name], entry["files"]
        changes = [what for what in facts if facts[what] != entry["facts"].get(what)]
        if self.keep and files[0] != self._file(name, self.keep):
            changes.append("the format")
        indexes = with_indexes(files) & earlier.record["outputs"].keys()
        changes += [file for file in sorted({*files, *indexes}) if not earlier.is_ours(file)]
        if changes:
            self.notes.append(
                f"The kept reads of {name} are not used, because of a change in"
                f" {', '.join(changes)}"
            )
        return not changes

    def _ledger(self, pipeline: Pipeline) -> str:
        assert pipeline.record
        downsamplings = pipeline[PARTITIONS].value.downsamplings.values()
        qualities = _old_qualities(pipeline.record.tables.get("histograms"))
        counted = raw.counted if (raw := _raw_reads(pipeline)) else {}
        entries = dict(self.earlier)
        for (name, facts), downsampling in zip(self.facts.items(), downsamplings, strict=True):
            if name in entries or not self.keep:
                continue
            suffixes = [self.keep, *[METRICS] * ("markdup" in facts["the stages"])]
            entries[name] = {
                "files": [self._file(name, suffix) for suffix in suffixes],  # the reads first
                "facts": facts,
                **downsampling.to_json(),
                "old_qualities": qualities.get(name, []),
                "raw_reads": counted.get(name, Lanes()).to_json(),
            }
        capped = pipeline.record.capped.get(REALIGN, [])
        return json.dumps({"format_version": LEDGER_VERSION, "samples": entries, "capped": capped})

    def _file(self, sample: str, suffix: str) -> str:
        return sample_file(self.results.folder, sample, suffix).name


class _EarlierFigures(Process):
    """Adds to the record what only the cleaning of the kept reads could show.

    That is their qualities before recalibration, and where their realignment was capped.
    """

    cost = 0.0

    def __init__(
        self, after: Sequence[Resource], qualities: Mapping[str, Any], capped: Sequence[str]
    ) -> None:
        super().__init__("figures of the kept reads", after, [])
        self.qualities, self.capped = qualities, capped

    def run(self, run: Run) -> None:
        if self.capped:
            places = run.record.capped.get(REALIGN, [])
            run.record.capped[REALIGN] = list(dict.fromkeys([*self.capped, *places]))
        if (table := run.record.tables.get("histograms")) is not None:
            is_stand_in = (table["measure"] == OLD_QUALITY) & table["sample"].isin(self.qualities)
            rows = [(name, OLD_QUALITY, *x) for name, own in self.qualities.items() for x in own]
            earlier = pd.DataFrame(rows, columns=table.columns).astype(table.dtypes)
            table = pd.concat([table[~is_stand_in], earlier], ignore_index=True)
            run.record.tables["histograms"] = self.inputs[0].value["histograms"] = table


def _ledger_in(earlier: EarlierResults) -> dict[str, Any]:
    """Empty unless the folder holds a finished run that kept its reads."""
    if not (earlier.record and earlier.is_ours(LEDGER)):
        return {}
    ledger = json.loads(earlier.folder.read(LEDGER))
    return ledger if ledger["format_version"] == LEDGER_VERSION else {}


def _raw_reads(pipeline: Pipeline) -> RawReadsProcess | None:
    return next((x for x in pipeline.processes.values() if isinstance(x, RawReadsProcess)), None)


def _old_qualities(histograms: pd.DataFrame | None) -> dict[Any, list[list[int]]]:
    """For each sample, pairs of a quality before recalibration and its count."""
    if histograms is None:
        return {}
    by_sample = histograms[histograms["measure"] == OLD_QUALITY].groupby("sample")
    return {name: rows[["value", "count"]].to_numpy().tolist() for name, rows in by_sample}
