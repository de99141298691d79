"""The four typed resources. Their data stays on the workers; a bundle holds the handles."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import dask
import pandas as pd
import pyarrow as pa

from gpfdask.bundles import saved_reads
from gpfdask.bundles.read_set import ReadSet
from gpfdask.bundles.variant_set import VariantSet
from gpfdask.engine.by_sample import flattened, regrouped
from gpfdask.engine.frames import as_dataframe
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks
from gpfdask.formats.fastq import Lane
from gpfdask.formats.header import SamHeader
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.blocks import BLOCKS, unpack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.schema import SCHEMA
from gpfdask.storage.files import PathLike
from gpfdask.variants import frames, schema
from gpfdask.variants.header import VcfHeader

if TYPE_CHECKING:
    import dask.dataframe as dd


class FASTQPairBundle(Resource[Sequence[Lane]]):
    """The lanes of one sample: paired, interleaved or single reads."""

    def facts(self) -> dict[str, object]:
        files = ", ".join(path.name for lane in self.value for path in lane.paths)
        return {"Sample": self.value[0].sample, "Lanes": len(self.value), "Files": files}


class PartitionInfoBundle(Resource[PartitionInfo]):
    """How the genome is partitioned."""

    def facts(self) -> dict[str, object]:
        info = self.value
        return {"Partitions": len(info), "Length": info.length, "Split": len(info.splits)}


class SAMBundle(Resource[ReadSet]):
    """Reads with their alignments."""

    @property
    def header(self) -> SamHeader:
        return self.value.header

    def facts(self) -> dict[str, object]:
        return {
            "Samples": ", ".join(self.header.samples),
            "Contigs": len(self.header.contigs.names),
            "Order": self.header.sort_order,
            "Chunks": len(self.value.chunks),
        }

    def loaded(self, run: Run) -> ReadSet:
        """Its value. Files are read only once, for all processes of a run."""
        return SAMBundle.all_loaded([self], run)[0]

    @staticmethod
    def all_loaded(bundles: Sequence["SAMBundle"], run: Run) -> list[ReadSet]:
        """The values of several, whose files are read side by side."""
        if unread := {b: b.value for b in bundles if b.value.files and not run.has(b)}:
            paths = flattened(reads.files for reads in unread.values())
            for path in paths:
                run.protect(path)
            step = f"read {paths[0].name}" + f" and {len(paths) - 1:,} more" * (len(unread) > 1)
            (chunks,) = run.compute(step, flattened(reads.chunks for reads in unread.values()))
            by_bundle = regrouped(chunks, (len(reads.chunks) for reads in unread.values()))
            for (bundle, reads), own in zip(unread.items(), by_bundle, strict=True):
                run.remember(bundle, dataclasses.replace(reads, chunks=own, files=()))
        return [run.recall(b) if b.value.files else b.value for b in bundles]

    def save(self, folder: PathLike) -> None:
        """Write the reads as they are packed, for `FileLoader.load_bundle`."""
        saved_reads.save(self.value, Path(folder).expanduser().absolute())

    def to_dask(self, packed: bool = False) -> "dd.DataFrame":
        """One row for each record or, if `packed`, for each block as it is kept."""
        reads = self.value
        if packed:
            return as_dataframe(reads.chunks, BLOCKS)
        return as_dataframe(tasks("unpack", _to_arrow, reads.chunks, shared(reads.packing)), SCHEMA)

    def to_pandas(self) -> pd.DataFrame:
        return _whole(self.to_dask())


class VCFBundle(Resource[VariantSet]):
    """Variants with their genotypes."""

    @property
    def header(self) -> VcfHeader:
        return self.value.header

    def facts(self) -> dict[str, object]:
        return {
            "Samples": ", ".join(self.header.samples),
            "Contigs": len(self.header.contigs.names),
            "Parts": len(self.value.parts),
        }

    def to_dask(self) -> "dd.DataFrame":
        """One row for each record, with a column for each INFO key and each sample's fields."""
        import dask.dataframe as dd  # which takes half a second, and which no run needs

        parts = tasks("to_frame", frames.to_frame, self.value.parts, shared(self.header))
        meta = frames.to_frame(schema.empty_table(self.header), self.header)
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_delayed(parts, meta, verify_meta=False)

    def to_pandas(self) -> pd.DataFrame:
        return _whole(self.to_dask())


def _to_arrow(chunk: pa.Table, packing: Packing) -> pa.Table:
    return unpack(chunk, packing).to_arrow()


def _whole(frame: "dd.DataFrame") -> pd.DataFrame:
    with dask.config.set({"dataframe.convert-string": False}):
        return frame.compute().reset_index(drop=True)
