"""The clipping of primers as a partition process."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gpfdask.bundles.resources import PartitionInfoBundle
from gpfdask.cleaner.primers import sites
from gpfdask.cleaner.primers.library import Library
from gpfdask.cleaner.primers.recorded import LIBRARIES, LIBRARY_COLUMNS
from gpfdask.cleaner.primers.trimming import Amplified, reach, without_primers
from gpfdask.engine.run import Run
from gpfdask.formats.fasta import Reference
from gpfdask.formats.header import SamHeader
from gpfdask.formats.primers.reading import Scheme, read_scheme
from gpfdask.messages import some_of
from gpfdask.partitions.partition import Partition
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.steps.partition_process import PartitionProcess
from gpfdask.steps.sample_process import Samples
from gpfdask.storage.files import PathLike, existing

ENOUGH_DUPLICATES = 0.75  # the share that callers count by themselves, if they know the stacks


class PrimerClipProcess(PartitionProcess):
    """Hard-clips the primers of amplicons, so that callers do not take them for the reference.

    `primers` is a BED file of the scheme. Without one, primers are guessed in the samples whose
    reads start in stacks, and the reads of all others pass unchanged.
    """

    cost = 0.02
    surveys = surveys_alignments = keeps_reads = downsamples = True

    def __init__(
        self,
        name: str,
        reference: PathLike,
        reads: Samples,
        partition_info: PartitionInfoBundle,
        output: Samples | None = None,
        *,
        primers: PathLike | None = None,
    ) -> None:
        super().__init__(name, reads, partition_info, output, reference=reference)
        self.primers = existing(primers) if primers else None

    def reach(self, longest_span: int) -> int:
        return reach(longest_span)

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        self._scheme(run)  # so that a fault in the file is found before the work

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        scheme = self._scheme(run)
        self.keeps_alignments = not scheme  # so a shotgun library costs no further pass
        self.listed = scheme and sites.listed(scheme, headers[0].contigs.names)

    def survey(self, partition: Partition) -> Array:
        """The library of each sample of the input, in an array so that they add up one by one."""
        reads, owned, genome = partition.reads, partition.owned, partition.genome
        lefts = self.listed[0] if self.listed else None
        found = [Library.of(reads, owned & own, genome, lefts) for own in _samples(partition)]
        return np.array(found, object)

    def reconsider(self, totals: Sequence[Array]) -> None:
        if any(library.needs_guessing for libraries in totals for library in libraries):
            self.keeps_alignments = False

    def summarize(
        self, totals: Sequence[Array], headers: Sequence[SamHeader], run: Run
    ) -> list[list[Amplified | None]]:
        made = [list(map(self._amplified, libraries)) for libraries in totals]
        rows = [
            (name or bundle.name, not one.scheme, one.read_length, one.loses_duplicates)
            for bundle, header, own in zip(self.reads, headers, made, strict=True)
            for name, one in zip(_names(header), own, strict=True)
            if one
        ]
        if rows:
            run.record.tables[LIBRARIES] = pd.DataFrame(rows, columns=LIBRARY_COLUMNS)
        if guessed := [name for name, is_guessed, *_ in rows if is_guessed]:
            run.note(self._on_guessing(some_of(guessed)))
        return made

    def work(self, partitions: Sequence[Partition]) -> list[Reads]:
        chosen = [
            (number, mask, library)
            for number, one in enumerate(partitions)
            if any(one.summary) and one.reads.size
            for mask, library in zip(_samples(one), one.summary, strict=True)
            if library
        ]
        if not chosen:
            return [one.reads for one in partitions]
        samples = [partitions[number].reads.take(mask) for number, mask, _ in chosen]
        made = without_primers(samples, [library for *_, library in chosen], partitions[0].genome)
        parts: list[list[Reads]] = [[] for _ in partitions]
        is_left = [np.ones(one.reads.size, bool) for one in partitions]
        for (number, mask, _), before, after in zip(chosen, samples, made, strict=True):
            is_clipped = (after.seq.lengths < before.seq.lengths) & partitions[number].owned[mask]
            partitions[number].counts["clipped"] += int(is_clipped.sum())
            parts[number].append(after)
            is_left[number] &= ~mask
        return [
            Reads.concat([*own, one.reads.take(mask)]).sorted() if own else one.reads
            for one, own, mask in zip(partitions, parts, is_left, strict=True)
        ]

    def _scheme(self, run: Run) -> Scheme | None:
        assert self.reference
        return load_scheme(self.primers, self.reference, run) if self.primers else None

    def _amplified(self, library: Library) -> Amplified | None:
        if library.needs_guessing:
            return Amplified(None, library.read_length, False)
        loses_duplicates = library.marked.duplicate_share < ENOUGH_DUPLICATES
        return self.listed and Amplified(self.listed, library.read_length, loses_duplicates)

    def _on_guessing(self, samples: str) -> str:
        guess = f"their first {sites.GUESSED_LENGTH} bases count only where they show a variant"
        if self.primers:
            return (
                f"Most reads of {samples} do not start at a primer of {self.primers.name}. Is it"
                f" another scheme, or another version? It is not used for them, and {guess}"
            )
        return f"The reads of {samples} may start with primers, so {guess}. --primers is exact"


def load_scheme(path: Path, reference: Reference, run: Run) -> Scheme:
    """Read a scheme once for all the processes of a run."""
    run.protect(path)
    return run.once(("primers", path), lambda: read_scheme(path, reference, run.note))


def _names(header: SamHeader) -> list[str]:
    return header.samples or [""]


def _samples(partition: Partition) -> Iterator[Array]:
    """For each sample of an input, a mask of its reads."""
    by_group = np.array(partition.header.samples_by_group())
    for name in _names(partition.header):
        yield (by_group == name)[partition.reads.read_group]
