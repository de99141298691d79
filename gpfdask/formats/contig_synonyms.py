"""Matches the names that UCSC, Ensembl and NCBI give to one chromosome: chr1, 1, NC_000001.11.

`Synonyms` finds a file's names in a reference. `unify` makes sets of regions agree with each other,
where there is no reference.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from propcache.api import cached_property

from gpfdask.formats import human
from gpfdask.formats.header import Contigs
from gpfdask.messages import some_of
from gpfdask.reads.ragged import Array

MITOCHONDRION = "mt"
MITOCHONDRIAL = re.compile(r"m|mt|mito|mtdna|mitochondri\w+|nc_012920(\.\d)?")
BLAST_ID = re.compile(r"(?:gi\|\d+\|)?(?:ref|gb|emb|dbj|lcl)\|([^|]+)\|?")
# UCSC spells GenBank's KI270706.1 as chr1_KI270706v1_random, and left the v1 out in hg19.
UCSC_SCAFFOLD = re.compile(r"chr[^_]+_([a-z]{2,6}\d{6,})(?:v(\d+))?(?:_(?:random|alt|fix|decoy))?")
HG19_MITOCHONDRION, RCRS = 16_571, 16_569  # lengths; every other human reference has the rCRS
TWO_MITOCHONDRIA = (
    f"hg19's chrM ({HG19_MITOCHONDRION:,} bases) is another sequence than the MT of GRCh37 and"
    f" GRCh38 ({RCRS:,})"
)
MOST_SHOWN = 3


class Match(NamedTuple):
    """The reference's name for a contig. Without one, `doubt` may say why a likely one is not."""

    name: str | None
    doubt: str = ""


class Synonyms:
    """The contigs of a reference, by any of their names."""

    def __init__(self, contigs: Contigs) -> None:
        self.contigs = contigs
        self.numbers = {name: number for number, name in enumerate(contigs.names)}

    def find(self, name: str, length: int | None = None) -> Match:
        """The contig that a file's name clearly means. `length` is what its header gives."""
        if name in self.numbers:
            return Match(name)
        match self._by_key.get(key_of(name), []):
            case []:
                return Match(None)
            case [ours]:
                doubt = self._doubt(name, length, ours)
                return Match(None if doubt else ours, doubt)
            case several:
                return Match(None, f"'{name}' could be {_either(several)}; rename it to the one")

    def number_each(self, names: pa.Array) -> Array:
        """The contig's number for each name, or -1. The caller must check that the bases agree."""
        encoded = names.dictionary_encode()
        numbers = [self._number_of(name) for name in encoded.dictionary.to_pylist()]
        return np.array(numbers, np.int32)[encoded.indices.to_numpy()]

    def length_of(self, ours: str) -> int:
        return int(self.contigs.lengths[self.numbers[ours]])

    def _number_of(self, name: str) -> int:
        candidates = [name] if name in self.numbers else self._by_key.get(key_of(name), [])
        return self.numbers[candidates[0]] if len(candidates) == 1 else -1

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        return _grouped(self.contigs.names)

    @cached_property
    def _assembly(self) -> str | None:
        recognized = human.recognize(self.contigs)
        return recognized.assembly.name if recognized else None

    def _doubt(self, name: str, length: int | None, ours: str) -> str:
        remedy = "lift its positions over to the reference, or leave it out"
        our_length = self.length_of(ours)
        if length is not None:
            cause = f"'{name}' has {length:,} bases there, against {our_length:,} of '{ours}'"
            return "" if length == our_length else f"{cause}; {remedy}"
        assemblies = _assembly_of(name), _assembly_of(ours) or self._assembly
        if all(assemblies) and assemblies[0] != assemblies[1]:
            return f"'{name}' is of {assemblies[0]}, but '{ours}' of {assemblies[1]}; {remedy}"
        may_be_hg19 = name == "chrM" and our_length == RCRS and self._assembly == "GRCh37"
        if key_of(name) == MITOCHONDRION and (may_be_hg19 or our_length == HG19_MITOCHONDRION):
            return (
                f"'{name}' may not be '{ours}', since {TWO_MITOCHONDRIA}; rename it if it is,"
                f" or else {remedy}"
            )
        return ""


class Unified(NamedTuple):
    renamed: dict[str, str]  # only the names that change
    notes: list[str]


def unify(samples: Iterable[Collection[str]]) -> Unified:
    """Give each chromosome the first name that one of these sets of names has for it.

    Two names in one set are two sequences, as in a genome with a spike-in. They stay apart, and so
    do the accessions of two assemblies.
    """
    spellings = defaultdict[str, dict[str, None]](dict)
    doubts: dict[str, str] = {}
    for names in dict.fromkeys(map(frozenset, samples)):
        for key, own in _grouped(sorted(names)).items():
            spellings[key].update(dict.fromkeys(own))
            if len(own) > 1:
                doubts[key] = f"one sample has both '{own[0]}' and '{own[1]}'"
    renamed: dict[str, str] = {}
    for key, (first, *others) in spellings.items():
        known = {assembly: name for name in (first, *others) if (assembly := _assembly_of(name))}
        if len(known) > 1:
            doubts[key] = " but ".join(f"'{name}' is of {one}" for one, name in known.items())
        if key not in doubts:
            renamed |= dict.fromkeys(others, first)
    notes = [note_on(renamed)] if renamed else []
    if any(key_of(name) == MITOCHONDRION and "chrM" in (name, renamed[name]) for name in renamed):
        notes[0] += f". Mind that {TWO_MITOCHONDRIA}: lift such regions over first"
    if doubts:
        notes.append(
            f"{next(iter(doubts.values()))}, so such names are taken for different chromosomes;"
            " if they are the same, give them one name in the files"
        )
    return Unified(renamed, notes)


def notes_if_apart(
    first: Mapping[str, int], second: Mapping[str, int], renamed: Mapping[str, str]
) -> list[str]:
    """Warn if most regions of each side, counted by chromosome, lie on those the other lacks."""
    examples = []
    for own, other in (first, second), (second, first):
        shared = {renamed.get(name, name) for name in other}
        alone = {name: own[name] for name in own if renamed.get(name, name) not in shared}
        if 2 * sum(alone.values()) <= sum(own.values()):
            return []
        examples.append(max(sorted(alone), key=alone.__getitem__))
    return [
        "most regions lie on chromosomes that the other side lacks, and so meet nothing: one has"
        f" '{examples[0]}', the other '{examples[1]}'. If only the names differ, make them alike"
    ]


def note_on(renamed: Mapping[str, str]) -> str:
    """Tell the user which names were taken for which."""
    names = sorted(renamed, key=lambda name: (len(name), name))
    shown = some_of([f"'{name}' as '{renamed[name]}'" for name in names], MOST_SHOWN)
    return f"chromosome names differ, and are matched: {shown}"


def key_of(name: str) -> str:
    """What all the names of one chromosome have in common."""
    name = _accession(name).lower()
    if scaffold := UCSC_SCAFFOLD.fullmatch(name):
        return f"{scaffold[1]}.{scaffold[2] or 1}"
    name = (human.chromosome_of(name.upper()) or name.removeprefix("chr")).lower()
    if MITOCHONDRIAL.fullmatch(name):
        return MITOCHONDRION
    return name.lstrip("0") if name.isdigit() else name


def _accession(name: str) -> str:
    """BLAST names a subject like ref|NC_000001.11|."""
    return match[1] if (match := BLAST_ID.fullmatch(name)) else name


def _assembly_of(name: str) -> str | None:
    return human.assembly_of(_accession(name))


def _grouped(names: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict[str, list[str]](list)
    for name in names:
        groups[key_of(name)].append(name)
    return groups


def _either(names: list[str]) -> str:
    return " or ".join(f"'{name}'" for name in names[:MOST_SHOWN])
