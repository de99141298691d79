"""A run's variants, read only as far as a view needs them."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pysam
from distributed import Future

from gpfdask.bundles.variant_set import VariantSet
from gpfdask.errors import InputError
from gpfdask.formats import vcf_parser
from gpfdask.formats.contig_synonyms import Synonyms
from gpfdask.formats.vcf_text import VcfLines
from gpfdask.messages import some_of
from gpfdask.reads.contigs import Contigs
from gpfdask.variants import frames, schema
from gpfdask.variants.header import VcfHeader

FAR = 2**31 - 1
BATCH = 500  # records
POSITION = "[0-9][0-9,]{0,20}"
# As samtools, a paper (with an en dash), GenBank (with two dots) or a row of a VCF gives it.
STRETCH = re.compile(
    rf"(?P<contig>\S+?)(?:\s*:\s*|\s+)(?P<first>{POSITION})"
    rf"(?P<to>\s*(?:[-\N{{EN DASH}}]|\.\.)\s*(?P<last>{POSITION})?)?"
)


class Region(NamedTuple):
    contig: str
    start: int = 0
    end: int = FAR

    @staticmethod
    def parse(text: str, contigs: Contigs) -> "Region":
        """From "chr1", "chr1:964" or "chr1:1,000-2,000", in which positions count from 1."""
        synonyms = Synonyms(contigs)
        if whole := synonyms.find(text).name:  # which may have a colon
            return Region(whole)
        found = STRETCH.fullmatch(text)
        name, doubt = synonyms.find(found["contig"] if found else text)
        if not (found and name):
            one = contigs.names[0]
            advice = f"Write {one}, {one}:964 or {one}:1,000-2,000"
            raise InputError(
                doubt
                or f"'{text}' is no region of this genome. {advice}."
                f" The contigs are {some_of(contigs.names, 5)}"
            )
        length, first = synonyms.length_of(name), _number(found["first"])
        last = _number(found["last"]) if found["last"] else FAR if found["to"] else first
        if first > length or last < 1:
            raise InputError(f"'{text}' lies outside {name}, which goes from 1 to {length:,}")
        if last < first:
            raise InputError(f"'{text}' ends before it starts")
        return Region(name, max(first - 1, 0), min(last, length))


def _number(digits: str) -> int:
    return int(digits.replace(",", ""))


class Call(NamedTuple):
    contig: str
    position: int  # from 1
    id: str
    ref: str
    alt: str
    quality: float
    filter: str
    genotypes: list[str]

    @staticmethod
    def in_table(table: pa.Table, header: VcfHeader) -> Iterator["Call"]:
        fixed = frames.to_frame(table, header, frames.FIXED).fillna({"qual": 0}).fillna(".")
        called = schema.of_samples(table, "GT", np.arange(len(header.samples))).cast(pa.string())
        genotypes = called.fill_null(".").to_pylist()
        for row, values in enumerate(fixed.itertuples(index=False)):
            yield Call._make([*values, genotypes[row :: len(table)]])

    @property
    def kind(self) -> str:
        alts = [alt for alt in self.alt.split(",") if alt.isalpha()]
        return "SNP" if all(len(alt) == len(self.ref) for alt in alts) else "indel"

    def abridged(self) -> "Call":
        """With its long alleles cut short, to be shown."""
        alts = map(abridged, self.alt.split(","))
        return self._replace(ref=abridged(self.ref), alt=",".join(alts))

    def overlaps(self, region: Region) -> bool:
        first, last = self.position, self.position + len(self.ref) - 1
        return self.contig == region.contig and region.start < last and first <= region.end


def abridged(allele: str) -> str:
    return allele if len(allele) <= 20 else f"{allele[:8]}… ({len(allele):,} bases)"


@dataclass(frozen=True)
class Calls:
    samples: Sequence[str]
    contigs: Contigs
    near: Callable[[Region | None], Iterator[Call]]  # which may go beyond the region

    @staticmethod
    def in_file(path: Path) -> "Calls | None":
        """None for a file that is absent, or has no index."""
        if not (
            indexes := [one for end in ("tbi", "csi") if (one := Path(f"{path}.{end}")).exists()]
        ):
            return None
        opened = functools.partial(
            pysam.TabixFile, str(path), index=str(indexes[0]), encoding="utf-8"
        )

        def lines(region: Region | None) -> Iterator[str]:
            # pysam refuses a contig without variants.
            with opened() as file, contextlib.suppress(ValueError):
                yield from file.fetch(*region or ())

        def near(region: Region | None) -> Iterator[Call]:
            unread = lines(region)
            while batch := list(itertools.islice(unread, BATCH)):
                records = VcfLines(path, pa.array(batch), np.zeros(len(batch), np.int64))
                yield from Call.in_table(vcf_parser.parse_records(records, header), header)

        with opened() as file:
            header = vcf_parser.parse_header(list(file.header)).only(formats=["GT"])
        return Calls(header.samples, header.contigs, near)

    @staticmethod
    def in_memory(variants: VariantSet) -> "Calls | None":
        """None once the cluster that held them is closed."""
        if any(isinstance(part, Future) and part.cancelled() for part in variants.parts):
            return None

        def near(region: Region | None) -> Iterator[Call]:
            names = variants.header.contigs.names
            for rank, part in enumerate(variants.parts):
                if region is None or region.contig in (
                    names[n] for n in variants.info.spans(rank)[0]
                ):
                    table = part.result() if isinstance(part, Future) else part.compute()
                    for first in range(0, len(table), BATCH):
                        yield from Call.in_table(table.slice(first, BATCH), variants.header)

        return Calls(variants.header.samples, variants.header.contigs, near)

    def within(self, region: Region | None = None) -> Iterator[Call]:
        """Those that overlap a region, or all if it is None."""
        return (call for call in self.near(region) if region is None or call.overlaps(region))
