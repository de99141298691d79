"""Counts of each sample's variants, by kind."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.variants import genotypes, schema
from gpfdask.variants.header import VcfHeader
from gpfdask.variants.values import to_text

KINDS = ("snps", "insertions", "deletions", "transitions", "heterozygous", "homozygous")
GT = f"{schema.FORMAT}GT"
TRANSITIONS = {"AG", "GA", "CT", "TC"}


def count_variants(table: pa.Table, header: VcfHeader) -> np.ndarray:
    """A row of `KINDS` for each sample. Each ALT allele of a genotype counts once.

    Records that fail a filter are left out.
    """
    counts = np.zeros((len(header.samples), len(KINDS)), np.int64)
    if GT not in table.column_names:
        return counts
    passes = pc.equal(pc.fill_null(table["filter"], "PASS"), "PASS")
    table = table.select(["ref", "alt", GT]).filter(pc.and_(passes, table[GT].is_valid()))
    # Most variants are SNPs, of which there are few sorts, so little is left for Python.
    alts = to_text(schema.column(table, "alt")).fill_null("")
    alleles = pc.binary_join_element_wise(
        schema.column(table, "ref"), alts, ","
    ).dictionary_encode()
    called = schema.column(table, GT).flatten().fill_null(".").dictionary_encode()
    pairs = alleles.indices.to_numpy().astype(np.int64).repeat(len(counts)) * len(called.dictionary)
    sorts, sort_of = np.unique(pairs + called.indices.to_numpy(), return_inverse=True)
    spelled, numbers = alleles.dictionary.to_pylist(), genotypes.to_alleles(called.dictionary)
    by_sort = np.zeros((len(KINDS), len(sorts)), np.int8)
    for place, sort in enumerate(sorts.tolist()):
        site, genotype = divmod(sort, len(numbers))
        for kind in _kinds(spelled[site].split(","), numbers[genotype].tolist()):
            by_sort[KINDS.index(kind), place] += 1
    for place, own in enumerate(by_sort):
        counts[:, place] = own[sort_of].reshape(-1, len(counts)).sum(axis=0)
    return counts


def summary(counts: np.ndarray, samples: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(counts, pd.Index(samples, name="sample"), list(KINDS))
    transversions = table.snps - table.transitions
    return table.assign(
        ti_tv=table.transitions / transversions.replace(0, np.nan),
        het_hom=table.heterozygous / table.homozygous.replace(0, np.nan),
    ).reset_index()


def _kinds(alleles: list[str], genotype: list[int]) -> list[str]:
    ref, called = alleles[0], {alleles[number] for number in genotype if number >= 0}
    carried = [alt for alt in called - {ref} if alt.isalpha()]  # not * or <NON_REF>
    if not carried:
        return []
    kinds = ["heterozygous" if len(called) > 1 else "homozygous"]
    for alt in carried:
        if len(alt) != len(ref):
            kinds.append("insertions" if len(alt) > len(ref) else "deletions")
        elif len(changes := [a + b for a, b in zip(ref, alt, strict=True) if a != b]) == 1:
            kinds += ["snps", "transitions"] if changes[0] in TRANSITIONS else ["snps"]
    return kinds
