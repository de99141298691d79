"""The consensus as a partition process. Tasks write its parts, and the client only joins them."""

import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from distributed import Future

from gpfdask.bundles.resources import PartitionInfoBundle, VCFBundle
from gpfdask.caller.records import by_fraction
from gpfdask.caller.spans import chosen
from gpfdask.consensus.changes import Change, changes_of, long_deletions
from gpfdask.consensus.spelling import aligned, deep_enough, spelled, sure_reference
from gpfdask.consensus.writing import write_fasta
from gpfdask.engine.resource import as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks
from gpfdask.partitions.partition import Partition
from gpfdask.qc.samples import by_sample
from gpfdask.qc.verdicts import Thresholds
from gpfdask.reads.genome import GRID, Spans
from gpfdask.reads.ragged import Array, offsets_of
from gpfdask.reads.schema import Reads
from gpfdask.steps.partition_process import PartitionCollector
from gpfdask.steps.sample_process import Samples, paths_for
from gpfdask.storage.files import PathLike, Paths, write_whole

CONSENSUS = "consensus"


class ConsensusProcess(PartitionCollector):
    """Writes each sample's sequence as FASTA, with N where its own reads cannot tell.

    A sample's own gVCF vouches for the reference, or changes it. The joint `variants` add the
    filters and the heterozygotes. `gvcfs` and `paths` have an item for each sample. A base needs
    `least_depth` of the `reads` that were called from. Of the structural `events`, deletions are
    taken out. Give `low_fraction` as the caller had it. Its output is a table of each sample's
    length and Ns. `aligned_paths` get each sample's sequence once more, as one record with a letter
    for each base of the reference, so that they can be compared column by column.
    """

    cost = 0.1
    downsamples = sees_molecules = True

    def __init__(
        self,
        name: str,
        reference: PathLike,
        variants: VCFBundle,
        gvcfs: VCFBundle | Sequence[VCFBundle],
        reads: Samples,
        partition_info: PartitionInfoBundle,
        paths: Paths,
        *,
        events: VCFBundle | None = None,
        least_depth: float = Thresholds.gap_depth,
        low_fraction: bool = False,
        aligned_paths: Paths = (),
    ) -> None:
        self.paths, self.least_depth = paths_for(name, as_list(gvcfs), paths), least_depth
        self.aligned_paths = paths_for(name, as_list(gvcfs), aligned_paths) if aligned_paths else []
        self.low_fraction = low_fraction
        inputs = [variants, *as_list(gvcfs), *as_list(reads), *as_list(events or ())]
        self.surveys = events is not None  # a deletion may span any number of partitions
        super().__init__(name, inputs, partition_info, reference=reference)

    def reach(self, longest_span: int) -> int:
        return 2 * GRID  # longer than any block or record

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        self.staged = [run.staged(Path(path)) for path in (*self.paths, *self.aligned_paths)]
        self.parts = Path(tempfile.mkdtemp(dir=self.staged[0].parent))

    def survey(self, partition: Partition) -> list[tuple[str, Change]]:
        """The long deletions that start in a partition, each with its sample."""
        if partition.input < len(self.partitioned) - 1:
            return []
        assert partition.table is not None
        table, samples = partition.table.filter(partition.owned), partition.header.samples
        return [(x, one) for at, x in enumerate(samples) for one in long_deletions(table, at)]

    def collect(self, *partitions: Partition) -> Array:
        """Write a part with each sample's letters. Return where each one's lie in it."""
        variants, gvcfs = partitions[0], partitions[1 : 1 + len(self.paths)]
        reads = defaultdict(list)
        for one in (one for one in partitions if one.table is None):
            for name, own in by_sample(one.header, one.reads):
                reads[name].append(own)
        deletions = defaultdict(list)
        for name, deletion in partitions[-1].summary or ():
            deletions[name].append(deletion)
        packed, packed_aligned = [], []
        for gvcf in gvcfs:
            (name,) = gvcf.header.samples
            spans = list(self._spans(variants, gvcf, Reads.concat(reads[name]), deletions[name]))
            packed.append(_packed(spelled, spans, variants.info.contigs.names))
            if self.aligned_paths:
                packed_aligned.append(_packed(aligned, spans, [""]))
        packed += packed_aligned
        write_whole(self.parts / str(variants.rank), *packed)
        return offsets_of(np.array(list(map(len, packed))))

    def finish(self, results: Sequence[Future], run: Run) -> None:
        offsets = np.array(run.client.gather(list(results)))
        names = [gvcf.header.samples[0] for gvcf in self.partitioned[1 : 1 + len(self.paths)]]
        labels = [f" sample={name}" for name in names]
        labels += ["_".join(name.split()) for name in names if self.aligned_paths]
        pieces = [offsets[:, number : number + 2] for number in range(len(labels))]
        writes = tasks("write_fasta", write_fasta, self.staged, labels, pieces, shared(self.parts))
        table = pd.DataFrame(run.gather(f"write {self.name}", writes)[: len(names)])
        table.insert(0, "sample", names)
        run.record.tables[CONSENSUS] = table
        self.output.define(table)

    def _spans(
        self, variants: Partition, gvcf: Partition, reads: Reads, deletions: list[Change]
    ) -> Iterator["_Span"]:
        """What is known of one sample, in each of the partition's spans."""
        assert variants.table is not None and gvcf.table is not None
        sample, genome = variants.header.samples.index(gvcf.header.samples[0]), variants.genome
        contigs = by_fraction(variants.info.contigs, self.low_fraction)
        found = [
            *deletions,
            *changes_of(gvcf.table, variants.table, sample, contigs, self.least_depth),
        ]
        known = sure_reference(gvcf.table, found).intersection(deep_enough(reads, self.least_depth))
        changes = defaultdict[int, list[Change]](list)
        for change in found:
            changes[change.contig].append(change)
        for contig, start, end in np.column_stack(variants.spans).tolist():
            bases = genome.bases[genome.starts[contig] :][start:end]
            own = chosen(known, np.arange(*known.contig.searchsorted([contig, contig + 1])))
            yield _Span(contig, bases, start, own, changes[contig])


class _Span(NamedTuple):
    contig: int
    reference: Array
    first: int
    known: Spans
    changes: list[Change]


def _packed(spell: Callable[..., Array], spans: Sequence[_Span], titles: Sequence[str]) -> bytes:
    """The spans' letters. Each of the first contigs starts a record, as far as there are titles."""
    texts = []
    for span in spans:
        if not span.first and span.contig < len(titles):
            texts.append(f">{titles[span.contig]}\n".encode())
        texts.append(spell(*span[1:]).tobytes())
    return zlib.compress(b"".join(texts), 1)
