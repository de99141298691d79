"""Variants as an experiment, with a row for each record and a column for each sample."""

import dataclasses
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather

from gpfdask.arrays import SummarizedExperiment
from gpfdask.arrays.block import Array, Index, Shape
from gpfdask.bundles.resources import VCFBundle
from gpfdask.engine.runner import current_runner, gather
from gpfdask.engine.tasks import tasks
from gpfdask.errors import InputError
from gpfdask.formats import vcf_parser
from gpfdask.formats.text import TextFile, scan
from gpfdask.formats.vcf_text import VcfChunk, VcfLines, VcfSurvey
from gpfdask.storage.files import PathLike, existing, fingerprint, scratch_folder
from gpfdask.variants import frames, schema
from gpfdask.variants.genotypes import NO_CALL, to_alleles
from gpfdask.variants.header import Field, VcfHeader

END = Field("END", "1", "Integer", "")
ASSAYS = {
    "genotype": Field("GT", "1", "String", ""),
    "depth": Field("DP", "1", "Float", ""),
    "quality": Field("GQ", "1", "Float", ""),
}


def genotypes(calls: VCFBundle | PathLike, scratch: PathLike | None = None) -> SummarizedExperiment:
    """A cohort's VCF, with the assays genotype (copies of ALT alleles), depth and quality.

    The sites are read now, and the genotypes whenever they are asked for. The places at which the
    file can be entered are kept in `scratch`, which a cluster's workers must see.
    """
    folder = Path(tempfile.mkdtemp(prefix="gpfdask-", dir=scratch_folder(scratch)))
    try:
        parts = _saved(calls, folder) if isinstance(calls, VCFBundle) else _scanned(calls, folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(parts[0], shutil.rmtree, folder, ignore_errors=True)  # with the last seed
    samples = parts[0].header.samples
    sites = gather("read the sites", tasks("read_sites", _read_sites, parts))
    chunks = tuple(map(len, sites)), len(samples)
    assays = {name: VcfSeed(parts, chunks, field) for name, field in ASSAYS.items()}
    return SummarizedExperiment(assays, pd.concat(sites), pd.DataFrame(index=list(samples)))


@dataclass(frozen=True)
class _FilePart:
    """A chunk of a VCF file, whose header need declare neither its contigs nor its fields."""

    header: VcfHeader
    chunk: VcfChunk
    file: TextFile
    version: dict[str, object]  # of the file, when it was checked

    def sites(self) -> tuple[pa.Table, VcfHeader]:
        records = self.chunk.read(self.file)
        header = self._header(records, info=(END,), formats=())
        return vcf_parser.parse_records(records, header), header

    def entries(self, field: Field, rows: Array, samples: Array) -> pa.Array:
        if fingerprint(existing(self.file.path)) != self.version:
            raise InputError(f"{self.chunk.path}: it has changed since it was opened")
        whole = self.chunk.read(self.file)
        records = VcfLines(whole.path, whole.lines.take(rows), whole.numbers[rows])
        header = self._header(records, info=(), formats=(field,))
        table = vcf_parser.parse_records(records, header, samples)
        return schema.of_samples(table, field.key, np.arange(len(samples)))

    def _header(
        self, records: VcfLines, info: tuple[Field, ...], formats: tuple[Field, ...]
    ) -> VcfHeader:
        header = vcf_parser.with_contigs_of(records, self.header)
        return dataclasses.replace(header, info=info, formats=formats)


@dataclass(frozen=True)
class _SavedPart:
    """A copy of one partition's table, which outlives the cluster that holds the bundle."""

    header: VcfHeader
    path: Path

    def sites(self) -> tuple[pa.Table, VcfHeader]:
        header = self.header.only(info=[END.key])
        return pyarrow.feather.read_table(self.path, schema.schema_of(header).names), header

    def entries(self, field: Field, rows: Array, samples: Array) -> pa.Array:
        names = schema.schema_of(self.header.only(formats=[field.key])).names
        table = pyarrow.feather.read_table(self.path, names).take(rows)
        return schema.of_samples(table, field.key, samples)


Part = _FilePart | _SavedPart


def _scanned(calls: PathLike, folder: Path) -> Sequence[Part]:
    file = scan(path := existing(calls), survey := VcfSurvey(path), folder)
    header, version = vcf_parser.parse_header(survey.header), fingerprint(file.path)
    if not header.samples:
        raise InputError(f"{path}: its line '#CHROM' names no sample, so it has no genotypes")
    return [_FilePart(header, chunk, file, version) for chunk in survey.chunks]


def _saved(calls: VCFBundle, folder: Path) -> Sequence[Part]:
    paths = [folder / f"{rank}.arrow" for rank in range(len(calls.value.parts))]
    with current_runner() as runner:
        rows = [[part] for part in calls.value.parts]
        tables = runner.stream("copy the variants", pa.table, rows, ahead=1)
        for table, path in zip(tables, paths, strict=True):
            pyarrow.feather.write_feather(table, path)
    return [_SavedPart(calls.header, path) for path in paths]


def _read_sites(part: Part) -> pd.DataFrame:
    """What the records say before their genotypes, with names such as chr1:123_A/G."""
    table, header = part.sites()
    frame = frames.to_frame(table, header, frames.FIXED)
    frame = frame.fillna(dict.fromkeys(["id", "alt", "filter"], "."))
    names = frame.chrom + ":" + frame.pos.astype("str") + "_" + frame.ref + "/" + frame.alt
    start = (frame.pos - 1).clip(lower=0)
    stop = np.maximum(schema.ends(table), start + frame.ref.str.len())
    places = pd.DataFrame({"chr": frame.chrom, "start": start, "stop": stop})
    return places.join(frame.drop(columns=["chrom", "pos"])).set_axis(pd.Index(names))


@dataclass(frozen=True)
class VcfSeed:
    """One field of the samples. A record without it gives NaN."""

    parts: Sequence[Part]
    chunks: tuple[Shape, int]  # the records in each part, and the samples
    field: Field
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> Shape:
        return sum(self.chunks[0]), self.chunks[1]

    def extract(self, index: Index) -> Array:
        (rows, samples), starts = index, np.cumsum([0, *self.chunks[0]])
        shares = np.split(rows, rows.searchsorted(starts[1:-1]))
        blocks = [
            self._numbers(part.entries(self.field, share - start, samples))
            .reshape(len(samples), len(share))
            .T
            for part, share, start in zip(self.parts, shares, starts, strict=False)
            if len(share)
        ]
        return np.concatenate(blocks, dtype=self.dtype)

    def _numbers(self, entries: pa.Array) -> Array:
        """Of a genotype, how many alleles are not the reference's; NaN if one is not called."""
        if self.field.key != "GT":
            return entries.cast(pa.float64()).to_numpy(zero_copy_only=False)
        alleles = to_alleles(entries.cast(pa.string()))
        return np.where((alleles == NO_CALL).any(axis=1), np.nan, (alleles > 0).sum(axis=1))
