"""Picks each record's most severe consequence from what csq says of it.

csq takes 0/1 for 0|1, and joins all variants of a haplotype that share a codon or a shifted frame.
So two frameshifts of unknown phase would cancel, and hide each other. Here a variant counts alone,
unless the genotypes show that it lies on one haplotype with the others.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.variants import consequences
from gpfdask.variants.consequences import MODIFIER, SEVERITY_OF, rank_of_term, worst_term
from gpfdask.variants.schema import lengths_of

RETAINED = "start_retained"
# Finds the records that csq has joined with others, and those that change one start into another.
JOINED = rf"BCSQ=[^\t]*(@|[A-Za-z]\+\d|{RETAINED})"
SAMPLES = 9  # the first of their columns


class Entry(NamedTuple):
    """One of BCSQ's values."""

    consequence: str
    gene: str = ""
    transcript: str = ""
    biotype: str = ""
    strand: str = ""
    protein_change: str = ""
    dna_change: str = ""

    @staticmethod
    def parse(text: str) -> "Entry":
        parts = text.lstrip("*").split("|")  # the star tells of an earlier stop
        return Entry(*parts[: len(Entry._fields)])


class Compound(NamedTuple):
    """A consequence of several variants together, which at least one sample surely has."""

    entry: str
    change: str  # of the record that it is listed for, such as "120A>C"
    is_only: bool  # no sample has that change without the others


class _Change(NamedTuple):
    cells: Sequence[str]  # of its record, with those of all samples as one
    allele: int


class _Copies(NamedTuple):
    """Where one sample has an allele."""

    haplotypes: frozenset[int]
    ploidy: int
    phase_set: str | None  # None if it is unphased


def sure_compounds(lines: Iterable[str]) -> dict[str, list[Compound]]:
    """The compounds of each record, by its ID, from the lines that `JOINED` finds."""
    records = [line.split("\t", SAMPLES) for line in lines]
    changes = {
        (cells[0], f"{cells[1]}{cells[3]}>{alt}"): _Change(cells, allele)
        for cells in records
        for allele, alt in enumerate(cells[4].split(","), 1)
    }
    found = defaultdict[str, list[Compound]](list)
    for cells in records:
        verdicts: dict[str, list[bool]] = {}  # by the changes, which transcripts share
        for text in cells[7].partition("BCSQ=")[2].split(","):
            entry = Entry.parse(text)
            names = entry.dna_change.split("+")
            # Taking a variant alone, csq calls the start lost even if the new codon is one too.
            if len(names) == 1 and RETAINED in entry.consequence:
                found[cells[2]].append(Compound(text, entry.dna_change, True))
            members = [changes[cells[0], name] for name in names if (cells[0], name) in changes]
            # What follows a frameshift that nothing undoes has no part in causing it.
            if not 1 < len(members) == len(names) or "frameshift" in entry.consequence:
                continue
            if entry.dna_change not in verdicts:
                verdicts[entry.dna_change] = _only_together(members)
            for name, one, is_only in zip(names, members, verdicts[entry.dna_change], strict=False):
                found[one.cells[2]].append(Compound(text, name, is_only))
    return found


def with_compounds(alone: str | None, compounds: Sequence[Compound]) -> str:
    """A record's entries when it is taken alone, with compounds in the place of some."""
    gone = {(Entry.parse(one.entry).transcript, one.change) for one in compounds if one.is_only}
    entries = {text: Entry.parse(text) for text in alone.split(",")} if alone else {}
    kept = [text for text, one in entries.items() if (one.transcript, one.dna_change) not in gone]
    return ",".join([*kept, *(compound.entry for compound in compounds)])


def summarize(entries: pa.Array, preferences: Mapping[str, int]) -> dict[str, pa.Array]:
    """The fields of `consequences.SUMMARY`, for records whose entries are joined by commas."""
    lists = pc.split_pattern(entries, ",")
    distinct = lists.flatten().dictionary_encode()
    parsed = list(map(Entry.parse, distinct.dictionary.to_pylist()))
    terms = [worst_term(entry.consequence) for entry in parsed]
    keys = [
        (
            rank_of_term(term),
            not entry.protein_change and term in consequences.TERMS[consequences.MODERATE],
            entry.biotype != "protein_coding",
            preferences.get(entry.transcript, math.inf),
            not entry.protein_change,
            entry,
        )
        for term, entry in zip(terms, parsed, strict=True)
    ]
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
    lengths, best = lengths_of(lists), np.full(len(lists), len(order))
    places = np.argsort(order)[distinct.indices.to_numpy()]
    np.minimum.at(best, np.arange(len(lists)).repeat(lengths), places)
    chosen = pa.array(order).take(pa.array(best, mask=lengths == 0))
    columns = {
        consequences.GENE: [entry.gene for entry in parsed],
        consequences.CONSEQUENCE: [entry.consequence for entry in parsed],
        consequences.SEVERITY: [SEVERITY_OF.get(term, MODIFIER) for term in terms],
        consequences.TRANSCRIPT: [entry.transcript for entry in parsed],
        consequences.PROTEIN_CHANGE: [entry.protein_change for entry in parsed],
    }
    return {
        field.key: pa.array([text or None for text in texts], pa.string()).take(chosen)
        for field, texts in columns.items()
    }


def _only_together(members: Sequence[_Change]) -> list[bool]:
    """For each change, whether no sample has it without the others. Empty if none has them all."""
    by_record = (one.cells[SAMPLES].split("\t") if one.cells[SAMPLES:] else [] for one in members)
    samples = [
        [_copies(cell, one.allele) for cell, one in zip(cells, members, strict=True)]
        for cells in set(zip(*by_record, strict=True))  # most of a cohort's are alike
    ]
    is_together = list(map(_on_one_haplotype, samples))
    return [
        all(
            _always_with(own[at], own) if together else not own[at].haplotypes
            for own, together in zip(samples, is_together, strict=True)
        )
        for at in range(len(members) if any(is_together) else 0)
    ]


def _copies(cell: str, allele: int) -> _Copies:
    """Read a sample's cell, which starts with GT and PS."""
    genotype, phase_set, *_ = [*cell.split(":"), "."]
    alleles = re.findall(r"\d+|\.", genotype)
    haplotypes = frozenset(at for at, one in enumerate(alleles) if one == str(allele))
    return _Copies(haplotypes, len(alleles), phase_set if "|" in genotype else None)


def _on_one_haplotype(variants: Sequence[_Copies]) -> bool:
    mixed = [one for one in variants if len(one.haplotypes) < one.ploidy]
    if not all(one.haplotypes for one in variants):
        return False
    return len(mixed) < 2 or (len(set(mixed)) == 1 and mixed[0].phase_set is not None)


def _always_with(variant: _Copies, others: Sequence[_Copies]) -> bool:
    """A homozygous variant beside a heterozygous one also occurs alone."""
    return all(len(other.haplotypes) >= len(variant.haplotypes) for other in others)
