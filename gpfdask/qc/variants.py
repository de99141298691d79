"""Counts of each sample's variants, by kind."""

import dataclasses

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from gpfdask.formats.vcf import VcfHeader, to_table

KINDS = ("snps", "insertions", "deletions", "transitions", "heterozygous", "homozygous")
TRANSITIONS = {"AG", "GA", "CT", "TC"}


def count_variants(lines: bytes, header: VcfHeader) -> np.ndarray:
    """A row of `KINDS` for each sample. Each ALT allele of a genotype counts once.

    Records that fail a filter are left out.
    """
    genotype_only = tuple(field for field in header.formats if field.key == "GT")
    table = to_table(lines, dataclasses.replace(header, info=(), formats=genotype_only))
    table = table.filter(pc.equal(pc.fill_null(table["filter"], "PASS"), "PASS"))
    counts = np.zeros((len(header.samples), len(KINDS)), np.int64)
    for own, sample in zip(counts, header.samples, strict=True):
        # Renamed, since Arrow takes a name that starts with a dot for a path.
        calls = table.select(["ref", "alt", f"{sample}.GT"]).rename_columns(["ref", "alt", "gt"])
        # Most variants are SNPs, of which there are few sorts, so little is left for Python.
        alike = calls.group_by(calls.column_names, use_threads=False)
        for sort in alike.aggregate([([], "count_all")]).to_pylist():
            for kind in _kinds(sort["ref"], sort["alt"] or "", sort["gt"] or "."):
                own[KINDS.index(kind)] += sort["count_all"]
    return counts


def summary(counts: np.ndarray, samples: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(counts, pd.Index(samples, name="sample"), list(KINDS))
    transversions = table.snps - table.transitions
    return table.assign(
        ti_tv=table.transitions / transversions.replace(0, np.nan),
        het_hom=table.heterozygous / table.homozygous.replace(0, np.nan),
    ).reset_index()


def _kinds(ref: str, alts: str, genotype: str) -> list[str]:
    alleles = [ref, *alts.split(",")]
    called = {alleles[int(one)] for one in genotype.replace("|", "/").split("/") if one != "."}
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
