"""What `gpfdask run` and `gpfdask qc` say at their end."""

from typing import Any

import gpfdask

MOST_SAMPLES = 10
CALLS = {"call": ("variants", "variants.vcf.gz"), "call somatic": ("mutations", "somatic.vcf.gz")}


def summary(record: "gpfdask.RunRecord") -> str:
    """Enough to tell a sound run from a wrong one, and where to look next."""
    from gpfdask.qc import verdicts  # too slow an import for --help

    lines = []
    if verdicts.QC in record.tables:
        table = verdicts.worst_first(record.tables[verdicts.QC])
        figures = record.tables["read_summary"].set_index("sample", drop=False).to_dict("index")
        shown = table.head(MOST_SAMPLES)
        for sample, sentence in zip(shown["sample"], verdicts.sentences(shown), strict=True):
            lines += [_figures(figures[sample]), f"  {sentence}"]
        if len(table) > MOST_SAMPLES:
            lines.append(f"and {len(table) - MOST_SAMPLES:,} more in qc.tsv")
        if len(table) > 1:
            lines.append(verdicts.tally(table))
        if len(table) > MOST_SAMPLES and (doubt := verdicts.doubt_of_passes(table)):
            lines.append(doubt)
    found = [_calls(record.counts[step], *CALLS[step]) for step in CALLS if step in record.counts]
    lines += found or ["The figures are in qc.tsv"]
    lines[-1] += "; open report.html for the charts"
    return "\n".join(f"  {line}" for line in lines)


def _calls(counts: dict[str, int], kind: str, file: str) -> str:
    doubts = f", {counts['filtered']:,} of them filtered" if counts.get("filtered") else ""
    return f"{counts.get('variants', 0):,} {kind} are in {file}{doubts}"


def _figures(row: dict[Any, Any]) -> str:
    reads = max(row["reads"], 1)
    depth = f"mean depth {row['mean_depth']:.1f}"
    if "mean_target_depth" in row:
        depth = f"mean depth on the intervals {row['mean_target_depth']:.1f}"
    return (
        f"{row['sample']}: {row['reads']:,} reads, {row['mapped'] / reads:.1%} mapped,"
        f" {row['duplicates'] / max(row['mapped'], 1):.1%} duplicates, {depth}"
    )
