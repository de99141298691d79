"""The four typed resources. Their data stays on the workers; a bundle holds the handles."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import dask
import pandas as pd
from distributed import Future

from gpfdask.bundles import saved_reads
from gpfdask.bundles.loci import Regions
from gpfdask.bundles.read_set import ReadSet
from gpfdask.bundles.variant_set import VariantSet
from gpfdask.engine.by_sample import flattened, regrouped
from gpfdask.engine.frames import as_dataframe
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run
from gpfdask.engine.runner import gather
from gpfdask.engine.tasks import Task
from gpfdask.errors import InputError
from gpfdask.formats.fastq import Lane
from gpfdask.formats.header import SamHeader
from gpfdask.messages import some_of
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.blocks import BLOCKS
from gpfdask.storage.files import PathLike
from gpfdask.variants.frames import FIXED, column_names
from gpfdask.variants.header import VcfHeader

if TYPE_CHECKING:
    import dask.dataframe as dd

# What a notebook shows of a bundle.
SHOWN_OF_READS = "name", "flag", "contig", "pos", "mapq", "cigar"
MOST_SAMPLES = 10
MOST_SEARCHED = 30  # partitions, for one that is not empty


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
            "Samples": some_of(self.header.samples, MOST_SAMPLES),
            "Contigs": len(self.header.contigs.names),
            "Order": self.header.sort_order,
            "Chunks": len(self.value.chunks),
        }

    def first_rows(self) -> pd.DataFrame | None:
        return _head(self, self.value.chunks, SHOWN_OF_READS)

    def loaded(self, run: Run) -> ReadSet:
        """Its value. Files are read only once, for all processes of a run."""
        return SAMBundle.all_loaded([self], run)[0]

    @staticmethod
    def all_loaded(bundles: Sequence["SAMBundle"], run: Run) -> list[ReadSet]:
        """The values of several, whose files are read side by side."""
        if unread := {b: b.value for b in bundles if b.value.is_unread and not run.has(b)}:
            paths = flattened(reads.files for reads in unread.values())
            for path in paths:
                run.protect(path)
            names = [path.name for path in paths] or [bundle.name for bundle in unread]
            step = f"read {some_of(names)}"
            (chunks,) = run.compute(step, flattened(reads.chunks for reads in unread.values()))
            by_bundle = regrouped(chunks, (len(reads.chunks) for reads in unread.values()))
            for (bundle, reads), own in zip(unread.items(), by_bundle, strict=True):
                run.remember(
                    bundle, dataclasses.replace(reads, chunks=own, files=(), is_from_frame=False)
                )
        return [run.recall(b) if b.value.is_unread else b.value for b in bundles]

    def save(self, folder: PathLike) -> None:
        """Write the reads as they are packed, for `FileLoader.load_bundle`."""
        saved_reads.save(self.value, Path(folder).expanduser().absolute())

    def to_dask(
        self,
        packed: bool = False,
        *,
        columns: Sequence[str] | None = None,
        tags: Iterable[str] = (),
        regions: Regions | None = None,
    ) -> "dd.DataFrame":
        """A row for each record or, if `packed`, for each block as it is kept.

        Each of the `tags` gets a typed column. Only these `columns` are unpacked, and only the
        reads that overlap the `regions`, such as "chr1:1,001-2,000".
        """
        from gpfdask.bundles import dataframes  # which imports dask.dataframe, as no run needs to

        if not packed:
            return dataframes.reads_to_dask(self.value, columns, tags, regions)
        if columns is not None or tags or regions is not None:
            raise InputError("packed blocks cannot be chosen by columns, tags or regions")
        return as_dataframe(self.value.chunks, BLOCKS)

    def to_pandas(self, **choices: Any) -> pd.DataFrame:
        """The frame of `to_dask`, with the same keywords, in this process's memory."""
        return _whole(self.to_dask(**choices))

    @classmethod
    def from_dask(cls, name: str, frame: "dd.DataFrame | pd.DataFrame", like: "SAMBundle") -> Self:
        """The reads of a frame with the columns of `to_dask`, under the header of `like`."""
        from gpfdask.bundles import dataframes

        origin = f"the dataframe '{name}'"
        return cls.defined(name, dataframes.reads_from_dask(frame, like.value, origin))


class VCFBundle(Resource[VariantSet]):
    """Variants with their genotypes."""

    @property
    def header(self) -> VcfHeader:
        return self.value.header

    def facts(self) -> dict[str, object]:
        return {
            "Samples": some_of(self.header.samples, MOST_SAMPLES),
            "Contigs": len(self.header.contigs.names),
            "Parts": len(self.value.parts),
        }

    def first_rows(self) -> pd.DataFrame | None:
        genotypes = [name for name in column_names(self.header) if name.endswith(".GT")]
        return _head(self, self.value.parts, [*FIXED, *genotypes[:MOST_SAMPLES]])

    def to_dask(
        self,
        *,
        columns: Sequence[str] | None = None,
        regions: Regions | None = None,
        lists: bool = False,
    ) -> "dd.DataFrame":
        """A row for each record, with a column for each INFO key and each sample's fields.

        Only these `columns` are made, and only of the records that overlap the `regions`.
        A field of several values is text with commas or, with `lists`, an Arrow list.
        """
        from gpfdask.bundles import dataframes

        return dataframes.variants_to_dask(self.value, columns, regions, lists)

    def to_pandas(self, **choices: Any) -> pd.DataFrame:
        """The frame of `to_dask`, with the same keywords, in this process's memory."""
        return _whole(self.to_dask(**choices))

    @classmethod
    def from_dask(
        cls,
        name: str,
        frame: "dd.DataFrame | pd.DataFrame",
        like: "VCFBundle",
        *,
        drop: bool = False,
    ) -> Self:
        """The variants of a frame, in the partitions of `like`. New columns become new fields.

        A frame that lacks a field or a sample of `like` is refused, unless `drop` is given.
        """
        from gpfdask.bundles import dataframes

        return cls.defined(name, dataframes.variants_from_dask(frame, like.value, drop))


def _whole(frame: "dd.DataFrame") -> pd.DataFrame:
    with dask.config.set({"dataframe.convert-string": False}):
        return pd.concat(gather("fetch rows", frame.to_delayed()), ignore_index=True)


def _head(
    bundle: SAMBundle | VCFBundle, parts: Sequence[Task], columns: Sequence[str]
) -> pd.DataFrame | None:
    """The first rows, if the workers hold them. To compute them could take as long as a run."""
    if not parts or not isinstance(parts[0], Future):
        return None
    frame = bundle.to_dask(columns=columns).partitions[:MOST_SEARCHED]
    heads = frame.map_partitions(pd.DataFrame.head).partitions
    with parts[0].client.as_current():
        return next((head for head in map(_whole, heads) if len(head)), None)
