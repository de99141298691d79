"""A run's structural variants, read from their VCF only as far as a view needs them."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pysam

from gpfdask.formats import vcf_parser
from gpfdask.formats.structural_alleles import (
    NOT_SEARCHED,
    StructuralAllele,
    parse_allele,
    parse_info,
)
from gpfdask.variants.header import VcfHeader
from gpfdask.workflows.structural import STRUCTURAL
from gpfdask_widgets.calls import Region

MOST_SEARCHED = 100_000  # records, so that a filter that none passes answers at once too


class Event(NamedTuple):
    allele: StructuralAllele
    id: str
    quality: float | None
    filter: str
    is_somatic: bool
    columns: str  # FORMAT and the samples, which a search of a large cohort need not parse

    @property
    def genotypes(self) -> list[str]:
        """Each sample's, with the copy number where there is one."""
        keys, *samples = self.columns.split("\t")
        return [_genotype(keys, sample) for sample in samples]

    @property
    def passes(self) -> bool:
        return self.filter in ("PASS", ".")

    @property
    def cuts(self) -> list[tuple[str, int]]:
        return [(self.allele.contig, self.allele.start), (self.allele.end_contig, self.allele.end)]


@dataclass(frozen=True)
class Events:
    path: Path
    index: Path
    header: VcfHeader

    @staticmethod
    def among(paths: Sequence[Path]) -> "Events | None":
        """None if a run's files have no structural variants, or no index of them."""
        for path in (path for path in paths if path.name == STRUCTURAL):
            for index in filter(Path.exists, (Path(f"{path}.{end}") for end in ("tbi", "csi"))):
                with pysam.TabixFile(str(path), index=str(index), encoding="utf-8") as file:
                    return Events(path, index, vcf_parser.parse_header(list(file.header)))
        return None

    @property
    def not_searched(self) -> list[str]:
        """The samples in whose reads no junctions were looked for."""
        lines = (line.partition("=") for line in self.header.other)
        return [name for key, _, name in lines if key == f"##{NOT_SEARCHED}"]

    def within(self, region: Region | None = None) -> Iterator[Event]:
        """Those that overlap a region, or all if it is None."""
        file = pysam.TabixFile(str(self.path), index=str(self.index), encoding="utf-8")
        with file:
            lines: Iterator[str] = iter(())
            with contextlib.suppress(ValueError):  # pysam refuses a contig without records
                lines = file.fetch(*region or ())
            yield from filter(None, map(_event, itertools.islice(lines, MOST_SEARCHED)))


def _event(line: str) -> Event | None:
    contig, pos, name, ref, alts, qual, filters, text, *columns = line.split("\t", 8)
    info = parse_info(text)
    if not (allele := parse_allele(contig, int(pos), ref, alts.partition(",")[0], info)):
        return None
    quality = None if qual == "." else float(qual)
    return Event(allele, name, quality, filters, "SOMATIC" in info, "".join(columns))


def _genotype(keys: str, sample: str) -> str:
    fields = dict(zip(keys.split(":"), sample.split(":"), strict=False))
    copies = fields.get("CN", ".")
    return fields.get("GT", ".") + f" (CN {copies})" * (copies != ".")
