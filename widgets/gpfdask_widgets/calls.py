"""A run's variants, read only as far as a view needs them."""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pysam
from distributed import Future

from gpfdask.bundles.resources import VariantSet
from gpfdask.formats.vcf import COLUMNS

FAR = 2**31 - 1


class Region(NamedTuple):
    contig: str
    start: int = 0
    end: int = FAR

    @staticmethod
    def parse(text: str) -> "Region":
        """From "chr1", or from "chr1:1,000-2,000"."""
        if found := re.fullmatch(r"(.+):(\d[\d,]*)-(\d[\d,]*)", text):
            first, last = (min(int(one.replace(",", "")), FAR) for one in found.groups()[1:])
            return Region(found[1], max(first - 1, 0), last)
        return Region(text)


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
    def parse(line: str) -> "Call":
        contig, position, name, ref, alt, quality, verdict, _, _, *samples = line.split("\t")
        genotypes = [sample.partition(":")[0] for sample in samples]
        score = 0.0 if quality == "." else float(quality)
        return Call(contig, int(position), name, ref, alt, score, verdict, genotypes)

    @property
    def kind(self) -> str:
        alts = [alt for alt in self.alt.split(",") if alt.isalpha()]
        return "SNP" if all(len(alt) == len(self.ref) for alt in alts) else "indel"

    def lies_in(self, region: Region) -> bool:
        return self.contig == region.contig and region.start < self.position <= region.end


@dataclass(frozen=True)
class Calls:
    samples: Sequence[str]
    lines: Callable[[Region | None], Iterator[str]]  # which may go beyond the region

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
            # pysam refuses a contig without variants, and a region that ends before it starts.
            with opened() as file, contextlib.suppress(ValueError):
                yield from file.fetch(*region or ())

        with opened() as file:
            return Calls(file.header[-1].split("\t")[len(COLUMNS) :], lines)

    @staticmethod
    def in_memory(variants: VariantSet) -> "Calls | None":
        """None once the cluster that held them is closed."""
        if any(isinstance(part, Future) and part.cancelled() for part in variants.parts):
            return None

        def lines(region: Region | None) -> Iterator[str]:
            for part in variants.parts:
                text = part.result() if isinstance(part, Future) else part.compute()
                if region is None or f"{region.contig}\t".encode() in text:
                    yield from text.decode().splitlines()

        return Calls(variants.header.samples, lines)

    def within(self, *regions: Region) -> Iterator[Call]:
        """In the whole genome, if no region is given."""
        if not regions:
            return map(Call.parse, self.lines(None))
        return itertools.chain.from_iterable(map(self._within, regions))

    def _within(self, region: Region) -> Iterator[Call]:
        return (call for call in map(Call.parse, self.lines(region)) if call.lies_in(region))
