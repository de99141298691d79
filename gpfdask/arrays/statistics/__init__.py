"""The 74 row and column statistics of R's matrixStats, with its values.

NaN is the missing value. Each takes a DelayedArray or whatever makes one, and `rows` and `cols`
to work on a subset.
"""

from typing import Any

from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.statistics import differences, grouped, matrices, ordered, streamed
from gpfdask.arrays.statistics.arguments import pair

row_sums2, col_sums2 = pair(streamed.sums2)
row_means2, col_means2 = pair(streamed.means2)
row_vars, col_vars = pair(streamed.vars)
row_sds, col_sds = pair(streamed.sds)
row_mins, col_mins = pair(streamed.mins)
row_maxs, col_maxs = pair(streamed.maxs)
row_ranges, col_ranges = pair(streamed.ranges)
row_prods, col_prods = pair(streamed.prods)
row_log_sum_exps, col_log_sum_exps = pair(streamed.log_sum_exps)
row_counts, col_counts = pair(streamed.counts)
row_alls, col_alls = pair(streamed.alls)
row_anys, col_anys = pair(streamed.anys)
row_any_nas, col_any_nas = pair(streamed.any_nas)
row_tabulates, col_tabulates = pair(streamed.tabulates)
row_weighted_means, col_weighted_means = pair(streamed.weighted_means)
row_weighted_vars, col_weighted_vars = pair(streamed.weighted_vars)
row_weighted_sds, col_weighted_sds = pair(streamed.weighted_sds)
row_collapse, col_collapse = pair(streamed.collapse)
row_avgs_per_col_set = grouped.row_avgs_per_col_set
col_avgs_per_row_set = grouped.col_avgs_per_row_set
row_any_missings, col_any_missings = row_any_nas, col_any_nas
row_sums, col_sums, row_means, col_means = row_sums2, col_sums2, row_means2, col_means2

row_medians, col_medians = pair(ordered.medians)
row_quantiles, col_quantiles = pair(ordered.quantiles)
row_iqrs, col_iqrs = pair(ordered.iqrs)
row_mads, col_mads = pair(ordered.mads)
row_order_stats, col_order_stats = pair(ordered.order_stats)
row_weighted_medians, col_weighted_medians = pair(ordered.weighted_medians)
row_weighted_mads, col_weighted_mads = pair(ordered.weighted_mads)

row_var_diffs, col_var_diffs = pair(differences.var_diffs)
row_sd_diffs, col_sd_diffs = pair(differences.sd_diffs)
row_mad_diffs, col_mad_diffs = pair(differences.mad_diffs)
row_iqr_diffs, col_iqr_diffs = pair(differences.iqr_diffs)

row_cumsums, col_cumsums = pair(matrices.cumsums, keeps_layout=True)
row_cumprods, col_cumprods = pair(matrices.cumprods, keeps_layout=True)
row_cummins, col_cummins = pair(matrices.cummins, keeps_layout=True)
row_cummaxs, col_cummaxs = pair(matrices.cummaxs, keeps_layout=True)
row_diffs, col_diffs = pair(matrices.diffs, keeps_layout=True)
row_ranks, _ranks_by_column = pair(matrices.ranks)


def col_ranks(x: Any, *, preserve_shape: bool = False, **options: Any) -> DelayedArray:
    """As `row_ranks`. As in R, it has a row for each column, unless the shape is preserved."""
    ranks = _ranks_by_column(x, **options)
    return ranks.T if preserve_shape else ranks


__all__ = [name for name in dir() if name.startswith(("row_", "col_"))]
