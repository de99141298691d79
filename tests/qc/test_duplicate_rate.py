"""A run has one duplicate rate, Picard's, wherever it is given."""

import gzip

import pandas as pd
import pytest

from tests.support import cli


def test_unmapped_reads_change_no_rate(sample, tmp_path):
    first, second = (
        gzip.decompress(path.read_bytes()).splitlines(keepends=True)[:4000]
        for path in (sample.first, sample.second)
    )
    second[1:2000:4] = [b"N" * 150 + b"\n"] * 500
    first[1:400:4] = [b"N" * 150 + b"\n"] * 100
    for name, lines in {"1.fq": first, "2.fq": second}.items():
        copies = b"".join(lines[:1600]).replace(b"@SIM:1:", b"@SIM:2:")
        (tmp_path / name).write_bytes(b"".join(lines) + copies)
    reads = "-1", tmp_path / "1.fq", "-2", tmp_path / "2.fq"
    said = cli("run", "-r", sample.reference, *reads, "--sample", "a", "-o", tmp_path / "out")

    metrics = pd.read_table(tmp_path / "out" / "a.duplicates.txt", comment="#", nrows=1)
    rate = metrics.PERCENT_DUPLICATION.item()
    summary = pd.read_parquet(tmp_path / "out" / "run.read_summary.parquet").iloc[0]
    assert summary.mapped < 0.8 * summary.reads and rate > 0.1
    assert summary.duplicates / summary.mapped == pytest.approx(rate, abs=1e-5)
    assert f"{rate:.1%} duplicates" in said.stderr
