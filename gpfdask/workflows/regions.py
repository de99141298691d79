"""A pipeline's variants and coverage as datasets of regions, and a query as a process."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Future, default_client

from gpfdask.bundles.resources import VCFBundle
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items, opaque
from gpfdask.errors import PipelineError
from gpfdask.formats.header import SamHeader
from gpfdask.intervals.depth import EACH_DEPTH, Runs, covered_runs
from gpfdask.intervals.places import Array, origins
from gpfdask.partitions.partition import Partition
from gpfdask.qc.depth import UNCOUNTED, aligned_blocks, outside
from gpfdask.reads.genome import GRID
from gpfdask.regions.data.columns import TEXT, numbers, texts
from gpfdask.regions.data.metadata import Metadata
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.data.schema import Kind
from gpfdask.regions.dataset import GDataframe, GMQLDataset, materialized, node_of
from gpfdask.regions.operators.sources import OnWorkers
from gpfdask.steps.partition_process import PartitionCollector
from gpfdask.storage.files import PathLike
from gpfdask.storage.stores import check_new_folder
from gpfdask.storage.urls import address_of
from gpfdask.variants import schema
from gpfdask.variants.values import to_text

SITE_FIELDS = {
    "ID": Kind.TEXT,
    "REF": Kind.TEXT,
    "ALT": Kind.TEXT,
    "QUAL": Kind.REAL,
    "FILTER": Kind.TEXT,
}
SAMPLE_FIELDS = {"GT": Kind.TEXT, "DP": Kind.WHOLE, "GQ": Kind.WHOLE}


def variants_as_regions(variants: VCFBundle) -> GMQLDataset:
    """A sample for each person, with the bases of the REF of each variant that the person has."""
    header, parts = variants.header, variants.value.parts
    futures = [one if isinstance(one, Future) else default_client().compute(one) for one in parts]
    metadata: list[Metadata] = [{"sample": (name,)} for name in header.samples]
    convert = functools.partial(_variants, texts(header.contigs.names))
    return GMQLDataset(OnWorkers(futures, convert, SITE_FIELDS | SAMPLE_FIELDS, metadata))


class CoverageRegionsProcess(PartitionCollector):
    """Its output is a dataset with a sample for each bundle of reads: the stretches of equal depth.

    It counts as `samtools depth` does: no duplicates, secondary alignments or deleted bases.
    """

    cost = 0.1

    def start(self, headers: Sequence[SamHeader], run: Run) -> None:
        self.contigs = texts(headers[0].contigs.names)
        inputs = zip(headers, self.reads, strict=True)
        names = (tuple(header.samples) or (bundle.name,) for header, bundle in inputs)
        self.samples: list[Metadata] = [{"sample": own} for own in names]

    def collect(self, *partitions: Partition) -> tuple[list[Runs], list[Array]]:
        runs, seams = zip(*map(_depth_inside, partitions), strict=True)
        return list(runs), list(seams)

    def finish(self, results: Sequence[Future], run: Run) -> None:
        """Near its edges a partition has only some of the reads, so those depths are found here."""
        seams = run.gather(f"{self.name}: join the partitions", items(results, 1))
        joined = [_depth(np.hstack(blocks)) for blocks in zip(*seams, strict=True)]
        (parts,) = run.compute(
            f"{self.name}: keep the depths", [*items(results, 0), opaque(joined)]
        )
        convert = functools.partial(_coverage, self.contigs)
        node = OnWorkers(parts, convert, {"depth": Kind.WHOLE}, self.samples)
        self.output.define(GMQLDataset(node))


class RegionQueryProcess(Process):
    """Runs `query(*datasets)` on its inputs: bundles of variants, or resources that hold datasets.

    Its output is a GDataframe or, if a new `folder` is given for it, the lazy dataset there.
    """

    cost = 0.1

    def __init__(
        self,
        name: str,
        query: Callable[..., GMQLDataset],
        inputs: Resource | Sequence[Resource] = (),
        output: Resource | None = None,
        *,
        folder: PathLike | None = None,
    ) -> None:
        super().__init__(name, as_list(inputs), [output or Resource(name)])
        self.query, self.folders = query, [] if folder is None else [address_of(folder)]

    def prepare(self, run: Run) -> None:
        for folder in self.folders:
            check_new_folder(folder)

    def run(self, run: Run) -> None:
        node = node_of(self.query(*map(_dataset_in, self.inputs)))
        self.output.define(materialized(node, self.folders, not self.folders, client=run.client))


def _dataset_in(resource: Resource) -> GMQLDataset:
    if isinstance(resource, VCFBundle):
        return variants_as_regions(resource)
    if isinstance(resource.value, GDataframe):
        return resource.value.to_GMQLDataset()
    if not isinstance(resource.value, GMQLDataset):
        raise PipelineError(f"'{resource.name}' holds neither variants nor regions")
    return resource.value


def _variants(
    contigs: pa.Array, samples: list[int], fields: list[str], table: pa.Table
) -> Iterator[Regions]:
    for sample in samples:
        own = table.select(schema.FIXED.names)
        for key in {"GT", *fields} & SAMPLE_FIELDS.keys():
            own = own.append_column(key, schema.of_samples(table, key, np.array([sample])))
        own = own.filter(pc.match_substring_regex(own["GT"].cast(TEXT), "[1-9]"))
        values = {
            name: _column(schema.column(own, name.lower() if name in SITE_FIELDS else name))
            for name in fields
        }
        left, strand = own["pos"].to_numpy().astype(np.int64), np.zeros(len(own), np.int8)
        right = left + pc.binary_length(own["ref"]).to_numpy()
        regions = Regions.at(
            contigs.take(schema.column(own, "contig")), left, right, strand, sample
        )
        yield regions.holding(values)


def _column(values: pa.Array) -> pa.Array:
    if pa.types.is_string(values.type) or pa.types.is_list(values.type):
        return to_text(values).cast(TEXT).fill_null(".")
    return numbers(values.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _depth(blocks: Array) -> Runs:
    starts, ends = np.sort(blocks, kind="stable")
    return Runs(*map(np.copy, covered_runs(starts, ends, 1, blocks.shape[1], EACH_DEPTH)))


def _depth_inside(partition: Partition) -> tuple[Runs, Array]:
    """The runs that no other partition's reads reach, and the parts of the reads beside them."""
    reads, (contig, start, end) = partition.owned_reads(), partition.spans
    places = origins(np.arange(len(partition.header.contigs.names) + 1))
    blocks = aligned_blocks(
        reads.flag & UNCOUNTED == 0, reads.contig, reads.pos, reads.cigar, places
    )
    runs = _depth(blocks)
    if len(runs.start):
        seam = partition.info.longest_span + GRID  # realignment may have lengthened a read
        first, last = places[contig[0]] + start[0] + seam, places[contig[-1]] + end[-1]
        runs = Runs(*(column[(runs.start > first) & (runs.end < last)] for column in runs))
    return runs, outside(blocks, runs.start[0], runs.end[-1]) if len(runs.start) else blocks


def _coverage(
    contigs: pa.Array, samples: list[int], fields: list[str], runs: list[Runs]
) -> Iterator[Regions]:
    for sample in samples:
        start, end, depth = runs[sample]
        labels, strand = np.full(len(start), sample, np.int32), np.zeros(len(start), np.int8)
        yield Regions(contigs, labels, start, end, strand, {"depth": numbers(depth)})
