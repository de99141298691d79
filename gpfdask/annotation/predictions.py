"""The three kinds of task by which partitions get their consequences, through files on scratch.

Each partition hands in the few columns that csq needs. csq streams through those of a contig, so
no transcript is cut at a partition's edge, however long it is. Then each partition takes its own.
"""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation import csq, most_severe
from gpfdask.annotation.genes import Genes
from gpfdask.annotation.sites import Sites
from gpfdask.formats import bgzf
from gpfdask.formats.fasta import Reference
from gpfdask.formats.line_blocks import captured, joined_lines, line_blocks
from gpfdask.storage.files import write_whole
from gpfdask.variants import schema
from gpfdask.variants.consequences import BCSQ, SEVERITY, SUMMARY
from gpfdask.variants.values import to_text

MASKS = "masks"  # FORMAT/BCSQ, with tabs between the samples
PREDICTED = pa.schema(
    {"row": pa.int64()} | dict.fromkeys([*(f.key for f in (*SUMMARY, BCSQ)), MASKS], pa.string())
)
USABLE_ALLELE = r"^([A-Za-z]+|\*|<[^<>]+>)$"  # csq would take a breakend for inserted bases
POLYPLOID = r"[\d.][/|][\d.]+[/|]"  # on which csq fails an assertion


@dataclass(frozen=True)
class Predictor:
    genes: Genes
    reference: Reference
    samples: int
    folder: Path

    def hand_in(self, part: int, sites: Sites) -> list[int]:
        """Write a partition's records for each group of contigs, and return those groups."""
        groups = self.genes.group_of[sites.contig]
        is_odd = ~np.asarray(pc.match_substring_regex(sites.alt.flatten(), USABLE_ALLELE))
        groups[sites.alt_rows[is_odd]] = groups[~sites.is_inside(self.reference.genome)] = -1
        cells, is_polyploid = self._genotypes(sites)
        bare = self._bare_lines(part, sites, is_polyploid)
        whole = pc.binary_join_element_wise(bare, "GT:PS", cells, "\t") if self.samples else bare
        is_coding = sites.overlap(self.genes.coding) | is_polyploid
        found = np.unique(groups[groups >= 0]).tolist()
        for group in found:
            for kind, lines in ("all", whole), ("coding", bare):
                own = lines.filter((groups == group) & (is_coding | (kind == "all")))
                write_whole(self._path(kind, group, part), bgzf.compress(joined_lines(own).values))
        return found

    def predict(self, group: int, parts: Sequence[int]) -> None:
        """Run csq for a group of contigs, and leave each of the partitions its consequences."""
        with tempfile.TemporaryDirectory(dir=self.folder) as temporary:

            def run(kind: str, samples: int, options: Sequence[str]) -> Path:
                pieces = [self._path(kind, group, part) for part in parts]
                own, folder = self.genes.groups[group], Path(temporary, kind)
                return csq.run_csq(pieces, samples, options, own, self.reference, folder)

            whole = run("all", self.samples, csq.BY_HAPLOTYPE)
            alone = _entries_by_id(run("coding", 0, csq.EACH_ALONE))
            counted = _with_compounds(alone, whole)
            preferences = self.genes.groups[group].preferences()
            tables = (self._predicted(one, alone, counted, preferences) for one in _records(whole))
            pieces = itertools.chain.from_iterable(map(_by_part, tables))
            for part, own in itertools.groupby(pieces, lambda piece: piece[0]):
                table = pa.concat_tables(table for _, table in own)
                write_whole(self._path("predicted", group, part), schema.packed(table))

    def take(self, part: int, groups: Sequence[int], sites: Sites) -> dict[str, pa.Array]:
        """The columns of `PREDICTED` for each record of a partition."""
        files = (self._path("predicted", group, part) for group in groups)
        tables = (schema.unpacked(file.read_bytes()) for file in files)
        table = pa.concat_tables([PREDICTED.empty_table(), *tables])
        table = table.take(pc.index_in(pa.array(np.arange(sites.size)), table["row"]))
        columns = {name: schema.column(table, name) for name in PREDICTED.names[1:]}
        # csq looks only at the first base of a symbolic allele, which says little of its harm.
        is_symbolic = pc.starts_with(to_text(sites.alt), "<").fill_null(False)
        return columns | {SEVERITY.key: pc.if_else(is_symbolic, None, columns[SEVERITY.key])}

    def _path(self, kind: str, group: int, part: int) -> Path:
        return self.folder / f"{kind}-{group}-{part}"

    def _genotypes(self, sites: Sites) -> tuple[pa.Array, np.ndarray]:
        cells = pc.binary_join(sites.genotypes, "\t")
        is_polyploid = pc.match_substring_regex(cells, POLYPLOID).fill_null(False)
        cells = pc.if_else(is_polyploid, None, cells).fill_null("\t".join("." * self.samples))
        return cells, np.asarray(is_polyploid)

    def _bare_lines(self, part: int, sites: Sites, is_polyploid: np.ndarray) -> pa.Array:
        """The first eight columns. ID has the partition and the row, as one number."""
        names = pa.array(self.reference.synonyms.contigs.names, pa.string())
        has_end = sites.end > sites.pos + pc.binary_length(sites.ref).to_numpy()
        end = pc.binary_join_element_wise("END", to_text(pa.array(sites.end, mask=~has_end)), "=")
        columns = (
            names.take(pa.array(sites.contig, mask=sites.contig < 0)),
            to_text(pa.array(sites.pos + 1)),
            to_text(pa.array((part << 32) + np.arange(sites.size))),
            *(sites.ref, to_text(sites.alt), ".", "."),
            schema.joined([end, pc.if_else(is_polyploid, csq.ALONE, None)], ";", sites.size),
        )
        return pc.binary_join_element_wise(
            *columns, "\t", null_handling="replace", null_replacement="."
        )

    def _predicted(
        self, lines: pa.Array, alone: pa.Table, counted: pa.Table, preferences: Mapping[str, int]
    ) -> pa.Table:
        cells = pc.split_pattern(lines, "\t", max_splits=9)
        ids, info = pc.list_element(cells, 2), pc.list_element(cells, 7)
        is_alone = pc.match_substring_regex(info, f"(^|;){csq.ALONE}")
        entries = pc.if_else(is_alone, _looked_up(ids, alone), _entries(info))
        masks = pa.nulls(len(lines), pa.string())
        if self.samples:
            has_masks = pc.and_(
                pc.ends_with(pc.list_element(cells, 8), "BCSQ"), pc.invert(is_alone)
            )
            own = pc.if_else(has_masks, pc.list_element(cells, 9), None)
            masks = pc.replace_substring_regex(own, r"[^\t]*:", "")
        is_coding = pc.is_in(ids, schema.column(counted, "id"))
        judged = pc.if_else(is_coding, _looked_up(ids, counted), entries)
        summary = most_severe.summarize(judged, preferences)
        columns = {"row": ids.cast(pa.int64()), **summary, BCSQ.key: entries, MASKS: masks}
        return pa.table(columns, PREDICTED)


def _records(path: Path) -> Iterator[pa.Array]:
    for lines, _ in line_blocks(path):
        yield lines.filter(pc.invert(pc.starts_with(lines, "#")))


def _entries(info: pa.Array) -> pa.Array:
    return captured(info, "BCSQ=(?P<entries>[^;]*)")


def _entries_by_id(path: Path) -> pa.Table:
    cells = pc.split_pattern(pa.concat_arrays(list(_records(path))), "\t")
    ids, info = pc.list_element(cells, 2), pc.list_element(cells, 7)
    return pa.table({"id": ids, "entries": _entries(info)})


def _looked_up(ids: pa.Array, table: pa.Table) -> pa.Array:
    return schema.column(table, "entries").take(pc.index_in(ids, schema.column(table, "id")))


def _with_compounds(alone: pa.Table, whole: Path) -> pa.Table:
    blocks = (
        one.filter(pc.match_substring_regex(one, most_severe.JOINED)) for one in _records(whole)
    )
    compounds = most_severe.sure_compounds(line for one in blocks for line in one.to_pylist())
    entries = [
        most_severe.with_compounds(own, compounds[name]) if name in compounds else own
        for name, own in zip(*alone.to_pydict().values(), strict=True)
    ]
    return pa.table([alone["id"], entries], alone.schema)


def _by_part(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    parts, rows = np.divmod(table["row"].to_numpy(), 1 << 32)
    table = table.set_column(0, "row", pa.array(rows))
    for part, first, count in zip(
        *np.unique(parts, return_index=True, return_counts=True), strict=True
    ):
        yield int(part), table.slice(first, count)


def parts_by_group(groups_by_part: Sequence[Sequence[int]]) -> dict[int, list[int]]:
    """Turn round what the partitions have returned from `hand_in`."""
    parts = defaultdict[int, list[int]](list)
    for part, groups in enumerate(groups_by_part):
        for group in groups:
            parts[group].append(part)
    return dict(parts)
