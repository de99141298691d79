"""What `gpfdask run` says at its end."""

from typing import Any

import gpfdask

MOST_SAMPLES = 10


def summary(record: "gpfdask.RunRecord") -> str:
    """Enough to tell a sound run from a wrong one, and where to look next."""
    lines = []
    if "read_summary" in record.tables:
        table = record.tables["read_summary"]
        lines = [_sample(row) for row in table.head(MOST_SAMPLES).to_dict("records")]
        if len(table) > MOST_SAMPLES:
            lines.append(f"and {len(table) - MOST_SAMPLES:,} more in run.read_summary.parquet")
    variants, filtered = (record.counts["call"].get(key, 0) for key in ("variants", "filtered"))
    doubts = f", {filtered:,} of them filtered" if filtered else ""
    lines.append(
        f"{variants:,} variants are in variants.vcf.gz{doubts}; open report.html for the charts"
    )
    return "\n".join(f"  {line}" for line in lines)


def _sample(row: dict[Any, Any]) -> str:
    reads = max(row["reads"], 1)
    depth = f"mean depth {row['mean_depth']:.1f}"
    if "mean_target_depth" in row:
        depth = f"mean depth on the intervals {row['mean_target_depth']:.1f}"
    return (
        f"{row['sample']}: {row['reads']:,} reads, {row['mapped'] / reads:.1%} mapped,"
        f" {row['duplicates'] / max(row['mapped'], 1):.1%} duplicates, {depth}"
    )
