"""Targets without reads, which are all that depth shows in an exome with too few others."""

import numpy as np

from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.library import READ_LENGTH
from gpfdask.structural.depth.segments import Edge, Segment

FEWEST_READS = 20  # expected, for none to be a gap
EMPTY, POOR = 0.02, 0.06  # of the expected reads
FAILED_IN_ALL = 3  # samples, which a lost target is not
USUAL_LOSSES = 3  # in a sample. More gaps than that tell of probes that fail
BY_CHANCE, IF_OTHERS_COVER = 0.02, 0.001  # gaps in a sample that are no loss, at least
SURE = 10  # Phred
RUNS_ON = 0.5  # the chance that a failed probe's neighbour has failed too


def coverage_ratios(counts: Array, targets: Spans) -> Array:
    """Each sample's reads on each target, over those of a usual target of that length.

    NaN where too few are expected, or the contig has none, as a woman's Y.
    """
    lengths = (targets.end - targets.start + READ_LENGTH)[:, None]
    due = lengths * np.median(counts / lengths, axis=0)
    ratios = counts / np.where(due >= FEWEST_READS, due, np.nan)
    for own in ratios.T:
        own[(np.bincount(targets.contig, own > POOR) == 0)[targets.contig]] = np.nan
    if counts.shape[1] >= FAILED_IN_ALL:
        ratios[~(ratios > POOR).any(axis=1)] = np.nan
    return ratios


def find_gaps(ratios: Array, targets: Spans, lengths: Array) -> list[Segment]:
    """The runs of empty targets in the first column. Their quality says how rarely probes fail."""
    rows = np.flatnonzero(~np.isnan(ratios[:, 0]))
    ratios, (contig, start, end) = ratios[rows], (column[rows] for column in targets)
    is_empty, is_new = ratios[:, 0] <= EMPTY, np.diff(contig, prepend=-1, append=-1) != 0
    firsts = np.flatnonzero(is_empty & (is_new[:-1] | ~np.roll(is_empty, 1)))
    lasts = np.flatnonzero(is_empty & (is_new[1:] | ~np.roll(is_empty, -1)))
    poor = np.count_nonzero(~is_empty & (ratios[:, 0] <= POOR))
    by_chance, gaps = BY_CHANCE + poor + max(len(firsts) - USUAL_LOSSES, 0), []
    for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
        others_cover = (ratios[first : last + 1, 1:] > 4 * POOR).any()
        all_lack = (ratios[first : last + 1, 1:] <= POOR).any()
        chance = np.log10(IF_OTHERS_COVER if others_cover else by_chance + all_lack)
        quality = max(-10 * float(chance + (last - first) * np.log10(RUNS_ON)), 0)
        before = 0 if is_new[first] else end[first - 1]
        after = lengths[contig[last]] if is_new[last + 1] else start[last + 1]
        left, right = int(start[first]), int(end[last])
        edges = Edge(left, int(before), left), Edge(right, right, int(after))
        is_sure = quality >= SURE
        gaps.append(Segment(int(contig[first]), *edges, 0.0, quality, is_sure))
    return gaps
