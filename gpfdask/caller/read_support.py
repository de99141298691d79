"""Which allele each read supports at a site, found by calling that place again.

A run keeps only the counts, as AD. It also records what it has learnt of each sample, with which
the same reads are judged in the same way.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.caller import calling
from gpfdask.caller.annotations import INFORMATIVE
from gpfdask.caller.fractions.evidence import Evidence, LocusEvidence
from gpfdask.caller.likelihoods import OUTLIER
from gpfdask.caller.ploidy import Ploidy
from gpfdask.caller.sites import DELETED
from gpfdask.haplotypes.events import trimmed
from gpfdask.haplotypes.pile import Pile, pile_up
from gpfdask.haplotypes.str_error_model import SlipCounts
from gpfdask.haplotypes.substitution_errors import ErrorCounts
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

MODELS = "sample_models"  # the name of the record's table
UNCLEAR, UNUSED = -1, -2


class Support(NamedTuple):
    alleles: list[str]  # REF first; none if these reads make no site there
    of_reads: Array  # for each read its allele, or UNCLEAR, or UNUSED


def models_table(samples: Sequence[calling.Sample]) -> pd.DataFrame:
    rows = [(x.name, x.duplicate_share, x.contamination, x.slippage.tobytes()) for x in samples]
    return pd.DataFrame(rows, columns=["sample", "duplicate_share", "contamination", "slippage"])


def recorded_sample(name: str, ploidy: int, models: pd.DataFrame | None) -> calling.Sample:
    """A sample as its run knew it. Without a table of `models`, it is taken for a usual one."""
    usual = SlipCounts.empty().model()
    if models is None or name not in models["sample"].array:
        return calling.Sample(name, Ploidy.of(ploidy), usual, 0.0)
    row = models.set_index("sample").loc[name]
    slippage = np.frombuffer(row["slippage"], usual.dtype).reshape(usual.shape)
    return calling.Sample(
        name, Ploidy.of(ploidy), slippage, *row[["duplicate_share", "contamination"]]
    )


def read_support(
    reads: Reads,
    sample_of: Array,
    samples: Sequence[calling.Sample],
    genome: Genome,
    circular: Collection[int],
    where: tuple[int, int],
) -> Support:
    """`where` is the site's contig and position, and `reads` are all those around it."""
    pile = pile_up(reads, sample_of, np.array([one.duplicate_share for one in samples]), genome)
    mates, support = UnmappedMates.of(reads, sample_of, genome), _undecided(reads, pile)
    calls = calling.call(pile, mates, genome, _span(*where), samples, circular, True, False)
    for site in calls.sites:
        assert site.reads
        _decide(support, pile, site.alleles, site.reads.in_pile, site.reads.logs)
    return support


def support_by_fraction(
    reads: Reads,
    sample_of: Array,
    samples: Sequence[calling.Sample],
    genome: Genome,
    circular: Collection[int],
    where: tuple[int, int],
    alleles: Sequence[str],
) -> Support:
    """Like `read_support`, for a record of the caller of fractions that has these `alleles`."""
    # The samples' errors only chose the alleles, and the record tells which those are.
    samples = [one._replace(errors=ErrorCounts.none().model()) for one in samples]
    evidence = Evidence(reads, sample_of, samples, genome)
    support, place = _undecided(reads, evidence.pile), int(genome.starts[where[0]]) + where[1]
    ref, *alts = (allele.encode() for allele in alleles)
    # An MNV's reads are counted at its first base.
    wanted = [
        trimmed(place, *((ref[:1], alt[:1]) if len(alt) == len(ref) else (ref, alt)))
        for alt in alts
    ]
    for locus in evidence.loci(_span(*where), circular, range(len(samples))):
        if place in (found := LocusEvidence(evidence, locus)).places:
            site = found.at(place, tuple(locus.events) if DELETED in alleles else ())
            kept = [
                number
                for number, own in enumerate(site.alleles)
                if own.is_deleted or set(own.events) <= set(wanted)
            ]
            chosen = [site.alleles[number] for number in kept]
            if any(number in kept for number in site.alts):
                texts, _, logs = found.scorer.tallied(place, chosen, site.logs_among(kept), False)
                _decide(support, evidence.pile, texts, found.reads.in_pile, logs)
    return support


def _span(contig: int, pos: int) -> Spans:
    return Spans(*np.array([[contig], [pos], [pos + 1]]))


def _undecided(reads: Reads, pile: Pile) -> Support:
    support = Support([], np.full(reads.size, UNUSED))
    support.of_reads[pile.reads["row"]] = UNCLEAR
    return support


def _decide(
    support: Support, pile: Pile, alleles: Sequence[str], in_pile: Array, logs: Array
) -> None:
    *_, second, best = np.sort(logs, axis=0)
    is_clear = (best >= OUTLIER) & (best - second > INFORMATIVE)
    rows = pile.reads["row"][in_pile]
    support.alleles.extend(alleles)
    support.of_reads[rows[is_clear]] = logs.argmax(axis=0)[is_clear]
