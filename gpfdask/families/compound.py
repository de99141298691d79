"""Compound heterozygotes: two variants that change a gene's protein, one on each copy."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation.most_severe import Entry
from gpfdask.families.calls import AUTOSOME, Calls, X
from gpfdask.families.fields import COMPOUND
from gpfdask.families.modes import MAYBE, NO, YES, Alleles, Fits, best_by_record, opposite
from gpfdask.families.relatives import Relative, Relatives, by_family
from gpfdask.families.transmission import order_by_parents
from gpfdask.reads.ragged import Array
from gpfdask.variants import schema
from gpfdask.variants.consequences import (
    BCSQ,
    GENE,
    HIGH,
    MODERATE,
    SEVERITY,
    SEVERITY_OF,
    worst_term,
)
from gpfdask.variants.header import VcfHeader

# A row for each allele and gene that could be one of a pair in a `sample`. The columns "0", "1"
# and so on have how surely each member of that one's family carries it. All samples share one
# frame, since the client would else hold one for each sample and partition.
Heterozygotes: TypeAlias = pd.DataFrame
SEVERE = HIGH, MODERATE


def has_genes(header: VcfHeader) -> bool:
    return {GENE.key, SEVERITY.key} <= {field.key for field in header.info}


def heterozygotes_in(calls: Calls, is_wanted: Array, relatives: Relatives) -> Heterozygotes:
    severity = calls.table[schema.INFO + SEVERITY.key]
    is_wanted = is_wanted & np.asarray(pc.is_in(severity, pa.array(SEVERE)))
    is_wanted &= np.isin(calls.kinds, (AUTOSOME, X))
    frames = [_halves(calls, is_wanted, one, family) for one, family in _affected(relatives)]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame({"sample": []})


def _affected(relatives: Relatives) -> list[tuple[Relative, list[Relative]]]:
    """Each of the affected, with the whole family."""
    return [(one, family) for family in by_family(relatives) for one in family if one.is_affected]


def _halves(
    calls: Calls, is_wanted: Array, one: Relative, family: Sequence[Relative]
) -> pd.DataFrame:
    own, (rows, alts) = calls.of(one.sample), calls.variants_of(one.sample)
    is_half = (is_wanted & (own.ploidy == 2) & ~own.is_homozygous & ~calls.has_one_copy(one))[rows]
    genes = _changed_genes(calls.table.take(rows[is_half]), alts[is_half])
    counts = np.array(list(map(len, genes)), np.int64)
    rows, alts = rows[is_half].repeat(counts), alts[is_half].repeat(counts)
    alleles, pairs = Alleles(calls, rows, alts), own.alleles[rows, :2]
    is_first = pairs[:, 0] == alts
    is_phased = pc.match_substring(
        calls.entries("GT", one.sample).take(rows).cast(pa.string()), "|"
    )
    phase_set = pc.if_else(
        is_phased, calls.entries("PS", one.sample).take(rows).cast(pa.string()), None
    )
    healthy = [opposite(alleles.homozygous(x)) for x in family if x.is_affected is False]
    columns = {
        "sample": np.full(len(rows), one.sample),
        "contig": calls.table["contig"].to_numpy()[rows],
        "gene": [gene for own in genes for gene in own],
        "row": rows,
        "level": np.min([alleles.carried(one), *healthy], axis=0),
        "phase_set": phase_set.fill_null("").to_pylist(),
        "is_first": is_first,
        "parent": order_by_parents(
            calls, one, rows, np.where(is_first[:, None], pairs, pairs[:, ::-1])
        ),
    }
    return pd.DataFrame(columns | {str(at): alleles.carried(x) for at, x in enumerate(family)})


def _changed_genes(table: pa.Table, alts: Array) -> list[list[str]]:
    """The genes whose protein one ALT of each record changes.

    A record's `gene` is only the worst hit of any ALT, so BCSQ is asked for the others.
    """
    gene, every = schema.INFO + GENE.key, schema.INFO + BCSQ.key
    names = [name for name in ("pos", "ref", "alt", gene, every) if name in table.schema.names]
    found = []
    for record, alt in zip(table.select(names).to_pylist(), alts.tolist(), strict=True):
        change = f"{record['pos'] + 1}{record['ref']}>{record['alt'][alt - 1]}"
        entries = [Entry.parse(text) for text in record.get(every) or () if text]
        genes = {
            entry.gene
            for entry in entries
            if SEVERITY_OF.get(worst_term(entry.consequence)) in SEVERE
            and (not entry.dna_change or change in entry.dna_change.split("+"))
        }
        is_judged = any((x.gene, x.dna_change) == (record[gene], change) for x in entries)
        if len(record["alt"]) == 1 or not is_judged:
            genes.add(record[gene])
        found.append(sorted(filter(None, genes)))
    return found


def compound_fits(halves: Sequence[Heterozygotes], relatives: Relatives) -> list[list[Fits]]:
    """For each piece of the variants, what pairs with another variant of any piece."""
    found: list[list[Fits]] = [[] for _ in halves]
    every = pd.concat([own.assign(piece=at) for at, own in enumerate(halves)], ignore_index=True)
    by_sample = every.groupby("sample").indices
    for one, family in _affected(relatives):
        frame = every.iloc[by_sample.get(one.sample, [])]
        columns = {str(name): frame[name].to_numpy() for name in frame}
        level = np.zeros(len(frame), np.int64)
        for rows in frame.groupby(["contig", "gene"]).indices.values():
            in_gene = {name: column[rows] for name, column in columns.items()}
            level[rows] = _pairs(in_gene, family).max(axis=1)
        for piece in np.unique(columns["piece"][level > NO]).tolist():
            rows = np.flatnonzero(columns["piece"] == piece)
            found[piece].append(best_by_record(COMPOUND, one, columns["row"][rows], level[rows]))
    return found


def _pairs(halves: dict[str, Array], family: Sequence[Relative]) -> Array:
    """How well each two of a gene's alleles fit. The affected have both, and nobody else does."""

    def same(name: str) -> Array:
        return np.asarray(np.equal.outer(halves[name], halves[name]), bool)

    by_reads = same("phase_set") & (halves["phase_set"] != "") | same("piece") & same("row")
    by_parents = np.logical_and.outer(halves["parent"] > 0, halves["parent"] > 0)
    in_trans = np.select(
        [by_parents, by_reads], [YES * ~same("parent"), YES * ~same("is_first")], MAYBE
    )
    np.fill_diagonal(in_trans, NO)
    levels = [in_trans, np.minimum.outer(halves["level"], halves["level"])]
    for at, member in enumerate(family):
        if member.is_affected is not None:
            both = np.minimum.outer(*[halves[str(at)].astype(np.int64)] * 2)
            levels.append(both if member.is_affected else opposite(both))
    return np.min(levels, axis=0)
