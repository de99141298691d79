"""The three kinds of task by which partitions get their consequences, through files on scratch.

Each partition hands in the few columns that csq needs. csq streams through those of a contig, so
no transcript is cut at a partition's edge, however long it is. Then each partition takes its own.

csq runs twice. It takes all records one by one, and then only the coding ones by haplotype. For
that it holds every record under a transcript, at 40 bytes a genotype, and introns have the most.
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation import csq, csq_output, most_severe
from gpfdask.annotation.alleles import numbers_in_records
from gpfdask.annotation.exon_edges import with_shifted_insertions
from gpfdask.annotation.genes import Genes
from gpfdask.annotation.lost_ends import with_lost_ends
from gpfdask.annotation.sites import Sites
from gpfdask.formats import bgzf
from gpfdask.formats.fasta import Reference
from gpfdask.formats.line_blocks import joined_lines
from gpfdask.storage.files import write_whole
from gpfdask.variants import schema
from gpfdask.variants.consequences import BCSQ, SEVERITY
from gpfdask.variants.values import to_text

MASKS = "masks"  # FORMAT/BCSQ, with tabs between the samples
USABLE_ALLELE = r"^([A-Za-z]+|\*|<[^<>]+>)$"  # csq would take a breakend for inserted bases
# csq says nothing of these, and can fail on one that is the first of its contig.
PASSED_OVER = r"^(\*|<[^DI].*|<(DUP|INV).*)?$"
POLYPLOID = r"[\d.][/|][\d.]+[/|]"  # on which csq fails an assertion


@dataclass(frozen=True)
class Predictor:
    genes: Genes
    reference: Reference
    samples: int
    folder: Path

    def write_inputs(self, part: int, sites: Sites, table: pa.Table) -> list[int]:
        """Write a partition's records for each group of contigs, and return those groups."""
        groups, (cells, is_polyploid) = self._groups_of(sites), self._genotypes(table)
        is_coding = sites.overlap(self.genes.coding) & ~is_polyploid
        is_filtered = pa.array(~schema.passes(table))
        lines = alone = self._lines(part, sites, is_filtered, cells)
        if self.samples:
            called = sites._replace(alt=_called(sites, cells))
            alone = pc.if_else(
                is_coding, self._lines(part, called, is_filtered, self._blank), lines
            )
        found = np.unique(groups[groups >= 0]).tolist()
        for group in found:
            is_own = (groups == group).any(axis=0)
            kinds = {"alone": alone.filter(is_own), "together": lines.filter(is_own & is_coding)}
            for kind, own in kinds.items():
                write_whole(self._path(kind, group, part), bgzf.compress(joined_lines(own).values))
        return found

    def predict(self, group: int, parts: Sequence[int]) -> None:
        """Run csq for a group of contigs, and leave each of the partitions its consequences."""
        with tempfile.TemporaryDirectory(dir=self.folder) as temporary:

            def run(kind: str, options: Sequence[str]) -> Path:
                pieces = [self._path(kind, group, part) for part in parts]
                own, folder = self.genes.groups[group], Path(temporary, kind)
                return csq.run_csq(pieces, self.samples, options, own, folder)

            alone, together = run("alone", csq.EACH_ALONE), run("together", csq.BY_HAPLOTYPE)
            for part, table in csq_output.predictions(alone, together):
                write_whole(self._path("predicted", group, part), schema.packed(table))

    def take(self, part: int, groups: Sequence[int], sites: Sites) -> dict[str, pa.Array]:
        """The text of each INFO field, and of `MASKS`, for each record of a partition."""
        files = (self._path("predicted", group, part) for group in groups)
        table = csq_output.one_for_each_record([schema.unpacked(one.read_bytes()) for one in files])
        table = table.take(pc.index_in(pa.array(np.arange(sites.size)), table["row"]))
        entries, judged, masks = (schema.column(table, name) for name in table.column_names[1:])
        judged = with_lost_ends(judged, sites, self.genes, groups)
        judged = with_shifted_insertions(judged, sites, self.genes.coding, self.reference.genome)
        columns = most_severe.summarize(judged, self.genes.preferences(groups))
        columns |= {BCSQ.key: entries, MASKS: masks}
        # csq looks only at the first base of a symbolic allele, which says little of its harm.
        is_symbolic = pc.starts_with(to_text(sites.alt), "<").fill_null(False)
        return columns | {SEVERITY.key: pc.if_else(is_symbolic, None, columns[SEVERITY.key])}

    def _path(self, kind: str, group: int, part: int) -> Path:
        return self.folder / f"{kind}-{group}-{part}"

    @property
    def _blank(self) -> str:
        """The cells of a record without genotypes."""
        return "\t".join("." * self.samples)

    def _groups_of(self, sites: Sites) -> np.ndarray:
        """As `Genes.groups_of`, with -1 for the records that csq must not see."""
        groups, alt = self.genes.groups_of(sites), to_text(sites.alt).fill_null("")
        is_odd = ~np.asarray(pc.match_substring_regex(sites.alt.flatten(), USABLE_ALLELE))
        groups[:, sites.alt_rows[is_odd]] = groups[:, ~sites.is_inside(self.reference.genome)] = -1
        groups[:, np.asarray(pc.match_substring_regex(alt, PASSED_OVER))] = -1
        return groups

    def _genotypes(self, table: pa.Table) -> tuple[pa.Array, np.ndarray]:
        """Each record's cells of GT:PS, and whether they are left out for being polyploid."""
        everyone, size = np.arange(self.samples), len(table)
        by_record = np.arange(self.samples * size).reshape(self.samples, size).T.ravel()
        gt, ps = (schema.of_samples(table, key, everyone).cast(pa.string()) for key in ("GT", "PS"))
        each = pc.binary_join_element_wise(gt.fill_null("."), ps.fill_null("."), ":")
        lists = schema.lists_of(np.full(size, self.samples), each.take(by_record))
        cells = pc.binary_join(lists, "\t")
        is_polyploid = pc.match_substring_regex(cells, POLYPLOID).fill_null(False)
        cells = pc.if_else(is_polyploid, None, cells).fill_null(self._blank)
        return cells, np.asarray(is_polyploid)

    def _lines(
        self, part: int, sites: Sites, is_filtered: pa.Array, cells: pa.Array | str
    ) -> pa.Array:
        """The records as csq reads them. ID has the partition and the row, as one number."""
        names = pa.array(self.reference.synonyms.contigs.names, pa.string())
        has_end = sites.end > sites.pos + pc.binary_length(sites.ref).to_numpy()
        end = pc.binary_join_element_wise("END", to_text(pa.array(sites.end, mask=~has_end)), "=")
        info = [end, pc.if_else(is_filtered, csq.FILTERED, None)]
        columns = (
            names.take(pa.array(sites.contig, mask=sites.contig < 0)),
            to_text(pa.array(sites.pos + 1)),
            to_text(pa.array((part << csq_output.ROW_BITS) + np.arange(sites.size))),
            *(sites.ref, to_text(sites.alt), ".", "."),
            schema.joined(info, ";", sites.size),
            *["GT:PS", cells] * bool(self.samples),
        )
        return pc.binary_join_element_wise(
            *columns, "\t", null_handling="replace", null_replacement="."
        )


def _called(sites: Sites, cells: pa.Array) -> pa.Array:
    """The ALT alleles without those that no sample has, unless that would leave none."""
    rows, numbers, alts = sites.alt_rows, numbers_in_records(sites) + 1, sites.alt.flatten()
    has_several = schema.lengths_of(sites.alt)[rows] > 1
    is_open = has_several & np.asarray(pc.ascii_is_alpha(alts).fill_null(False))
    is_called = np.zeros(len(rows), bool)
    for number in np.unique(numbers[is_open]):
        own = np.flatnonzero(is_open & (numbers == number))
        is_called[own] = pc.match_substring_regex(
            cells.take(rows[own]), rf"(^|[\t/|]){number}[/|:]"
        )
    is_kept = is_called | ~np.isin(rows, rows[is_called])
    return schema.lists_of(np.bincount(rows[is_kept], minlength=sites.size), alts.filter(is_kept))


def parts_by_group(groups_by_part: Sequence[Sequence[int]]) -> dict[int, list[int]]:
    """Turn round what the partitions have returned from `write_inputs`."""
    parts = defaultdict[int, list[int]](list)
    for part, groups in enumerate(groups_by_part):
        for group in groups:
            parts[group].append(part)
    return dict(parts)
