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
from gpfdask.caller.likelihoods import OUTLIER
from gpfdask.caller.ploidy import Ploidy
from gpfdask.haplotypes.pile import pile_up
from gpfdask.haplotypes.repeats import PERIODS
from gpfdask.haplotypes.str_error_model import LONGEST, SlipCounts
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
    usual = SlipCounts(np.zeros((3, PERIODS + 1, LONGEST + 1), np.int64)).model()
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
    support = Support([], np.full(reads.size, UNUSED))
    support.of_reads[pile.reads["row"]] = UNCLEAR
    contig, pos = where
    spans = Spans(*np.array([[contig], [pos], [pos + 1]]))
    mates = UnmappedMates.of(reads, sample_of, genome)
    for site in calling.call(pile, mates, genome, spans, samples, circular, True, False).sites:
        assert site.reads
        locus_reads, logs = site.reads
        *_, second, best = np.sort(logs, axis=0)
        is_clear = (best >= OUTLIER) & (best - second > INFORMATIVE)
        rows = pile.reads["row"][locus_reads.in_pile]
        support.alleles.extend(site.alleles)
        support.of_reads[rows[is_clear]] = logs.argmax(axis=0)[is_clear]
    return support
