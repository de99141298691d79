"""Duplicate marking as a step for each key. The key is the place at which a template begins."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from gpfdask.bundles.read_set import ReadSet
from gpfdask.cleaner.duplicates import umi_survey
from gpfdask.cleaner.duplicates.ends import ENDS, read_ends
from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.cleaner.duplicates.metrics import DuplicateCounts, count_records, metrics_text
from gpfdask.cleaner.duplicates.molecules import LABELS
from gpfdask.cleaner.duplicates.templates import TEMPLATES, WINDOW, pair_up, rival_keys
from gpfdask.cleaner.duplicates.verdicts import VERDICTS, flag_duplicates, judge, label_molecules
from gpfdask.engine.by_sample import flattened, regrouped, samples_of
from gpfdask.engine.run import Run
from gpfdask.engine.shuffle import shuffle
from gpfdask.engine.tasks import Task, opaque, shared, tasks, total
from gpfdask.errors import InputError
from gpfdask.formats.header import SamHeader
from gpfdask.steps.chunk import Chunk, KeyGroup
from gpfdask.steps.chunk_process import sizes_of
from gpfdask.steps.key_process import KEY, Buckets, KeyProcess
from gpfdask.steps.sample_process import Samples, paths_for
from gpfdask.storage.files import Paths


class MarkDuplicateProcess(KeyProcess):
    """Flags duplicates as Picard does, or by molecule in a library that has UMIs.

    `metrics` has a path for each input's metrics file.
    """

    applies_lazily = True

    def __init__(
        self,
        name: str,
        reads: Samples,
        output: Samples | None = None,
        *,
        metrics: Paths | None = None,
        optical_distance: int = 100,
    ) -> None:
        if optical_distance < 0:
            raise InputError("the optical distance cannot be negative")
        super().__init__(name, reads, output)
        self.metrics = paths_for(name, self.inputs, metrics) if metrics else []
        self.optical_distance = optical_distance
        self.with_umis: set[SamHeader] = set()

    def prepare(self, run: Run) -> None:
        self.staged = [run.staged(Path(path)) for path in self.metrics]

    def describe(self, header: SamHeader) -> SamHeader:
        rules = "UMI and position" if header in self.with_umis else "Picard's rules"
        return header.with_program("markdup", f"Duplicates flagged by {rules}")

    def sources(self, run: Run) -> list[Any]:
        sources: list[Any] = super().sources(run)
        self.samples = ["+".join(source.header.samples) for source in sources]
        self.groups = self._groups(sources, run)
        pairs = zip(sources, self.groups, strict=True)
        self.with_umis = {source.header for source, groups in pairs if groups.has_any_umis}
        self.verdict_schema = LABELS if self.with_umis else VERDICTS
        # The templates of one window of the genome go to one bucket.
        self.windows = [
            min(WINDOW, int(source.header.contigs.lengths.sum()) // (16 * buckets) + 1)
            for source, buckets in zip(sources, Buckets.of(sources).sizes, strict=True)
        ]
        # Of the name and the order, only the one that breaks ties travels.
        idle = {"name", "order"} - {"name" if s.from_aligner else "order" for s in sources}
        idle |= set() if self.with_umis else {"umi", "is_swapped"}
        self.key_schema = pa.schema(field for field in TEMPLATES if field.name not in idle)
        return sources

    def keys(self, chunk: Chunk) -> tuple[pa.Table, pa.Table]:
        """The chunk's templates, and the ends whose mates are elsewhere."""
        groups = self.groups[chunk.sample]
        reads = chunk.reads_with(["name", "cigar", "qual", *["tags"] * groups.has_any_umis])
        chunk.counts.update(count_records(reads, groups).as_counter())
        ends = read_ends(reads, chunk.number, groups)
        templates, strays = self._paired(chunk.sample, ends, _has_whole_pairs(chunk.source))
        return templates, strays.append_column(KEY, strays["name"])

    def rivals(
        self, keyed: Sequence[Task], sources: Sequence[Any], buckets: Buckets, run: Run
    ) -> Sequence[Task]:
        """Mates that a file holds far apart first meet by name, to make their template."""
        samples, count = samples_of(sizes_of(sources)), sum(buckets.sizes)
        schema, ends = opaque(self.key_schema), opaque(ENDS)
        templates = buckets.addressed(keyed, samples, schema)
        if not all(map(_has_whole_pairs, sources)):
            strays = buckets.addressed(keyed, samples, ends, item=1)
            mates = shuffle("mates' keys", strays, ends, count, run.scratch)
            own = samples_of(buckets.sizes)
            met = tasks(
                f"{self.name}: mates", MarkDuplicateProcess._paired, shared(self), own, mates
            )
            templates += buckets.addressed(met, own, schema)
        return shuffle("duplicate keys", templates, schema, count, run.scratch)

    def judge(self, group: KeyGroup) -> pa.Table:
        groups, by_name = self.groups[group.sample], group.source.from_aligner
        verdicts, counts = judge(group.table, groups, self.optical_distance, by_name)
        group.counts.update(counts.as_counter())
        return verdicts

    def apply(self, chunk: Chunk, verdicts: pd.DataFrame) -> Chunk:
        if (groups := self.groups[chunk.sample]).has_any_umis:
            reads = chunk.reads_with(["name", "tags"])
            labelled = label_molecules(reads, verdicts, groups, chunk.source.is_grouped)
            return chunk.repacked(labelled, ["tags"])
        # Only a file can have the tag DT of an earlier marking.
        needed = {"name": chunk.source.is_grouped, "tags": not chunk.source.from_aligner}
        reads = chunk.reads_with([column for column in needed if needed[column]])
        flagged = flag_duplicates(reads, verdicts.index.to_numpy(), chunk.source.is_grouped)
        return chunk.repacked(flagged, [] if flagged.tags is reads.tags else ["tags"])

    def finish(self, counts: Sequence[Counter[Any]], run: Run) -> None:
        found = list(map(DuplicateCounts.from_counter, counts))
        run.record.counts[self.name].update(DuplicateCounts.of_all(found).summary())
        for label, own in zip(self.labels, found, strict=True):
            run.record.counts[label].update(own.summary())
        texts = map(metrics_text, found, self.groups, self.samples)
        for path, text in zip(self.staged, texts, strict=False):
            path.write_text(text, encoding="utf-8")

    def _groups(self, sources: Sequence[ReadSet], run: Run) -> list[Groups]:
        """Each sample's read groups, with where they have UMIs."""
        chunks = flattened(source.chunks for source in sources)
        packings = [source.packing for source in sources for _ in source.chunks]
        parts = tasks("sample", umi_survey.sample_chunk, chunks, packings)
        by_sample = regrouped(parts, sizes_of(sources))
        samples = [total(own, umi_survey.joined_samples) for own in by_sample]
        surveys = tasks("find_umis", umi_survey.findings_in, samples)
        findings = run.gather(f"{self.name}: look for UMIs", surveys, watch=parts)
        plain = (Groups.of(source.header) for source in sources)
        groups = list(map(umi_survey.with_sources, plain, findings))
        for note in umi_survey.notes_on(self.samples, groups, findings):
            run.note(note)
        return groups

    def _paired(self, sample: int, ends: pa.Table, final: bool = True) -> tuple[pa.Table, pa.Table]:
        templates, strays = pair_up(ends, self.groups[sample], final, self.windows[sample])
        keys = rival_keys(templates, self.windows[sample])
        return templates.append_column(KEY, pa.array(keys)), strays


def _has_whole_pairs(reads: ReadSet) -> bool:
    """Whether mates surely share a chunk. A file's header may claim so falsely."""
    return reads.from_aligner and reads.is_grouped
