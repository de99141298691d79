"""What a sample's records make of the reference: other bases, a code for two, or N."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.caller.filters import ALLELE_BALANCE
from gpfdask.caller.sites import DELETED, NON_REF, SURE
from gpfdask.haplotypes.events import LONGEST_INDEL
from gpfdask.variants import genotypes, schema

LEAST_SHARE = 0.75  # of a site's reads, that make one allele the consensus
CONTESTING_READS, CONTESTING_SHARE = 5, 0.03
IUPAC = "A=A C=C G=G T=T R=AG Y=CT S=CG W=AT K=GT M=AC B=CGT D=AGT H=ACT V=ACG"
CODES = {frozenset(entry[2:]): entry[0] for entry in IUPAC.split()}


class Change(NamedTuple):
    contig: int
    start: int
    end: int
    bases: str | None  # None if the reads cannot tell
    is_contested: bool = False  # as `Call.is_contested`


class Call(NamedTuple):
    """One sample's part of a record."""

    alleles: list[str]  # REF first
    filter: str | None
    genotype: list[int]
    quality: int | None
    depths: Sequence[int | None] | None
    is_fraction: bool  # its genotype only lists the alleles that were seen

    @property
    def is_heterozygous(self) -> bool:
        return len(set(self.genotype)) > 1 and not self.is_fraction

    @property
    def is_contested(self) -> bool:
        """Whether other alleles than the commonest have too many reads to be errors."""
        depths = [count or 0 for count in self.depths or [0]]
        return sum(depths) - max(depths) >= max(CONTESTING_READS, CONTESTING_SHARE * sum(depths))

    def carried(self, least_depth: float) -> list[str] | None:
        """The alleles that the consensus has here, or None if the reads cannot tell."""
        depths = [count or 0 for count in self.depths or ()]
        failed = set((self.filter or "PASS").split(";")) - {"PASS"}
        if sum(depths) < least_depth:
            return None
        most = int(np.argmax(depths))
        is_clear = depths[most] >= LEAST_SHARE * sum(depths)
        is_sure = (self.quality or 0) >= SURE
        if self.is_fraction:  # its filter and its quality are those of ALT
            return (
                [self.alleles[most]]
                if is_clear and (not most or (is_sure and not failed))
                else None
            )
        if not is_sure or not (is_clear or self.is_heterozygous):
            return None
        if is_clear and set(self.genotype) == {most}:
            failed.discard(ALLELE_BALANCE)  # then it is other samples that have too few reads
        return None if failed else [self.alleles[allele] for allele in set(self.genotype)]


def changes_of(
    gvcf: pa.Table,
    variants: pa.Table,
    sample: int,
    by_fraction: Collection[int],
    least_depth: float,
) -> Iterator[Change]:
    """A change for each of a sample's variants. `sample` is its number among the joint `variants`.

    What it has on all copies, or in a fraction, comes from its own gVCF, since the joint search
    of unlike strains misses some. A gVCF has no filters, so those come from `variants`, and with
    them the heterozygotes.
    """
    for call, change in _changes_in(gvcf, 0, by_fraction, least_depth):
        if not call.is_heterozygous:
            yield change
    for call, change in _changes_in(variants, sample, by_fraction, least_depth):
        if call.is_heterozygous or (change.bases is None and call.filter not in (None, "PASS")):
            yield change


def _changes_in(
    table: pa.Table, sample: int, by_fraction: Collection[int], least_depth: float
) -> Iterator[tuple[Call, Change]]:
    own = {key: schema.of_samples(table, key, np.array([sample])) for key in ("GT", "GQ", "AD")}
    copies = genotypes.to_alleles(own["GT"].cast(pa.string()))
    rows = np.flatnonzero((copies > 0).any(axis=1))
    columns = [table[name] for name in ("contig", "pos", "ref", "alt", "filter")]
    columns += [own["GQ"], own["AD"]]
    lists = (column.take(rows).to_pylist() for column in columns)
    for genotype, *row in zip(copies[rows], *lists, strict=True):
        contig, pos, ref, alts, verdict, quality, depths = row
        call = Call(
            [ref, *alts],
            verdict,
            genotype[genotype >= 0].tolist(),
            quality,
            depths,
            contig in by_fraction,
        )
        called = {call.alleles[allele] for allele in call.genotype}
        # With only *, the record that overlaps this one says it all.
        if called - {ref, DELETED} and NON_REF not in called:
            carried = call.carried(least_depth)
            if carried != [DELETED]:
                carried = None if DELETED in (carried or ()) else carried
                change = _change(contig, pos, ref, carried, sorted(called - {DELETED}))
                yield call, change._replace(is_contested=call.is_contested)


def long_deletions(table: pa.Table, sample: int) -> Iterator[Change]:
    """The structural deletions of all a sample's copies, whose ends are known to the base.

    Shorter ones are among its small variants.
    """
    genotype, quality = (schema.of_samples(table, key, np.array([sample])) for key in ("GT", "GQ"))
    copies = genotypes.to_alleles(genotype.cast(pa.string()))
    is_sure = np.isin(copies, (1, genotypes.NO_COPY)).all(axis=1)
    is_sure &= quality.cast(pa.int32()).fill_null(0).to_numpy() >= SURE
    for row in table.filter(is_sure).to_pylist():
        if row["alt"] == ["<DEL>"] and row["filter"] == "PASS" and not row["INFO/IMPRECISE"]:
            start, end, bases = row["pos"] + 1, row["INFO/END"], row["INFO/SVINSSEQ"] or ""
            if end - start - len(bases) > LONGEST_INDEL:
                yield Change(row["contig"], start, end, bases)


def _change(
    contig: int, pos: int, ref: str, carried: list[str] | None, called: list[str]
) -> Change:
    """Leave out the end of REF that only other samples' alleles need."""
    from_the_end = zip(*(allele[:0:-1] for allele in (ref, *called)), strict=False)
    spare = len(list(itertools.takewhile(lambda bases: len(set(bases)) == 1, from_the_end)))
    alleles, length = [own[: len(own) - spare] for own in carried or ()], len(ref) - spare
    if len(alleles) == 1:
        return Change(contig, pos, pos + length, alleles[0])
    if set(map(len, alleles)) == {length}:
        codes = (CODES.get(frozenset(bases), "N") for bases in zip(*alleles, strict=True))
        return Change(contig, pos, pos + length, "".join(codes))
    return Change(contig, pos, pos + length, None)
