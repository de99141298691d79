"""A VCF file as an experiment, with a row for each record and a column for each sample."""

import functools
import math
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.arrays import SummarizedExperiment
from gpfdask.arrays.block import Array, Index, Shape
from gpfdask.bundles.resources import VCFBundle
from gpfdask.engine.tasks import opaque, tasks
from gpfdask.errors import InputError
from gpfdask.formats.text import TextFile, scan
from gpfdask.formats.vcf import COLUMNS
from gpfdask.formats.vcf_text import VcfChunk, VcfLines, VcfSurvey
from gpfdask.storage.files import PathLike, existing, fingerprint, scratch_folder

GENOTYPE = re.compile(r"[/|]?(\d+|\.)([/|](\d+|\.))*")


def genotypes(calls: VCFBundle | PathLike, scratch: PathLike | None = None) -> SummarizedExperiment:
    """A cohort's VCF, with the assays genotype (copies of ALT alleles), depth and quality.

    The sites are read now, and the genotypes whenever they are asked for. The places at which the
    file can be entered are kept in `scratch`, which a cluster's workers must see.
    """
    folder = Path(tempfile.mkdtemp(prefix="gpfdask-", dir=scratch_folder(scratch)))
    try:
        path = _written(calls, folder) if isinstance(calls, VCFBundle) else existing(calls)
        file = scan(path, survey := VcfSurvey(path), folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(file, shutil.rmtree, folder, ignore_errors=True)  # with the last seed
    samples, parts = _samples_of(survey), survey.chunks
    read = functools.partial(_read_sites, file=file, samples=len(samples))
    sites = dask.compute(*tasks("read_sites", read, map(opaque, parts)))
    source = file, fingerprint(file.path), parts, (tuple(map(len, sites)), len(samples))
    fields = {
        "genotype": ("GT", _other_alleles),
        "depth": ("DP", _number),
        "quality": ("GQ", _number),
    }
    assays = {name: VcfSeed(*source, *field) for name, field in fields.items()}
    return SummarizedExperiment(assays, pd.concat(sites), pd.DataFrame(index=samples))


def _written(calls: VCFBundle, folder: Path) -> Path:
    """A copy, which outlives the cluster that holds the bundle."""
    with (path := folder / "calls.vcf").open("wb") as file:
        file.write(str(calls.header).encode())
        for part in calls.value.parts:
            file.write(dask.delayed(part).compute())
    return path


def _other_alleles(text: str) -> float:
    """How many of a genotype's alleles are not the reference's; NaN if one is not called."""
    if not GENOTYPE.fullmatch(text):
        raise ValueError(text)
    return math.nan if "." in text else sum(int(own) > 0 for own in re.findall(r"\d+", text))


def _number(text: str) -> float:
    return math.nan if text == "." else float(text)


def _samples_of(survey: VcfSurvey) -> list[str]:
    samples = survey.header[-1].split("\t")[len(COLUMNS) :]
    if not samples:
        raise InputError(
            f"{survey.path}: its line '#CHROM' names no sample, so it has no genotypes"
        )
    return samples


def _read_sites(chunk: VcfChunk, file: TextFile, samples: int) -> pd.DataFrame:
    """What the records say before their genotypes, with names such as chr1:123_A/G."""
    records, width = chunk.read(file), len(COLUMNS) + samples
    is_whole = pc.equal(pc.count_substring(records.lines, "\t"), width - 1)
    records.require(is_whole, f"a record should have {width} columns, separated by tabs")
    chrom, pos, ids, ref, alt, qual, filters, info = records.columns(len(COLUMNS) - 1)
    end = pc.struct_field(pc.extract_regex(info, r"(?:^|;)END=(?P<end>\d{1,12})(?:;|$)"), "end")
    start = pc.max_element_wise(pc.subtract(pos, 1), 0)
    stop = pc.max_element_wise(pc.add(start, pc.binary_length(ref)), end.cast(pa.int64()))
    quality = _parsed(qual, _number, records, "QUAL")[:, 0]
    columns = {"chr": chrom, "start": start, "stop": stop, "id": ids, "ref": ref, "alt": alt}
    frame = pa.table(columns | {"qual": quality, "filter": filters}).to_pandas()
    names = frame["chr"] + ":" + pd.Series(pos).astype("str") + "_" + frame.ref + "/" + frame.alt
    return frame.set_axis(pd.Index(names))


@dataclass(frozen=True)
class VcfSeed:
    """One field of the samples. A record without it gives NaN."""

    file: TextFile
    version: dict[str, object]  # of the file, when it was checked
    parts: list[VcfChunk]
    chunks: tuple[Shape, int]  # the records in each part, and the samples
    key: str
    parse: Callable[[str], float]
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> Shape:
        return sum(self.chunks[0]), self.chunks[1]

    def extract(self, index: Index) -> Array:
        if fingerprint(existing(self.file.path)) != self.version:
            raise InputError(f"{self.parts[0].path}: it has changed since it was opened")
        (rows, samples), starts = index, np.cumsum([0, *self.chunks[0]])
        shares = np.split(rows, rows.searchsorted(starts[1:-1]))
        blocks = [
            self._values(part.read(self.file), share - start, samples)
            for part, share, start in zip(self.parts, shares, starts, strict=False)
            if len(share)
        ]
        return np.concatenate(blocks, dtype=self.dtype)

    def _values(self, records: VcfLines, rows: Array, samples: Array) -> Array:
        records = VcfLines(records.path, records.lines.take(rows), records.numbers[rows])
        columns = pc.split_pattern(records.lines, "\t")
        first = columns.offsets.to_numpy()[:-1] + len(COLUMNS)
        formats = columns.values.take(first - 1).dictionary_encode()
        keys = [own.split(":") for own in formats.dictionary.to_pylist()]
        places = np.array([own.index(self.key) if self.key in own else -1 for own in keys])
        places = places[formats.indices.to_numpy()].repeat(len(samples))

        cells = columns.values.take((first[:, None] + samples).ravel())
        fields = pc.split_pattern(cells, ":", max_splits=places.max() + 1)
        offsets = fields.offsets.to_numpy()
        is_absent = (places < 0) | (places >= np.diff(offsets))  # the last fields may be left out
        texts = fields.values.take(pa.array(offsets[:-1] + places, mask=is_absent))
        return _parsed(texts.fill_null("."), self.parse, records, self.key, len(samples))


def _parsed(
    texts: pa.Array, parse: Callable[[str], float], records: VcfLines, what: str, width: int = 1
) -> Array:
    """A row of numbers for each record. Each distinct text is parsed once."""
    encoded = texts.dictionary_encode()
    codes = encoded.indices.to_numpy().reshape(-1, width)
    values = np.empty(len(encoded.dictionary))
    for code, text in enumerate(encoded.dictionary.to_pylist()):
        try:
            values[code] = parse(text)
        except ValueError:
            records.require((codes != code).all(1), f"'{text[:40]}' is no value for {what}")
    return values[codes]
