"""The figures of the raw reads, against fastp."""

import json

import numpy as np
import pandas as pd
import pytest
from xopen import xopen

import gpfdask as gpf
from gpfdask.qc.raw_reads import ADAPTERS
from tests.support import copy_reference, shared, tool

AS_THEY_ARE = "--disable_quality_filtering", "--dont_eval_duplication", "--thread", 1


def fastp(reads, folder, *flags):
    report = folder / "fastp.json"
    tool("fastp", "-i", reads, "-j", report, "-h", folder / "fastp.html", *AS_THEY_ARE, *flags)
    return json.loads(report.read_text())


def lengths_in(path):
    with xopen(path) as file:
        lines = file.read().splitlines()
    return pd.Series(map(len, lines[1::4]), lines[::4])


def cuts_by_fastp(reads, folder, *flags):
    """The new length of each read that it trims. It drops those of which nothing is left."""
    fastp(reads, folder, "--disable_length_filtering", "-o", trimmed := folder / "cut.fq", *flags)
    before = lengths_in(reads)
    after = lengths_in(trimmed).reindex(before.index, fill_value=0)
    return after[after < before]


def assert_as_fastp(tables, lane, mate, reads, folder):
    totals, cycles = (
        table[(table.lane == lane) & (table.mate == mate)]
        for table in (tables["lanes"], tables["cycles"])
    )
    (ours,) = totals.itertuples()
    found = fastp(reads, folder, "-G", "--adapter_sequence", ADAPTERS[ours.adapter][mate - 1])
    theirs = found["read1_before_filtering"]
    counts = ours.reads, ours.bases, ours.q20 * ours.bases, ours.q30 * ours.bases
    assert np.round(counts).tolist() == [
        theirs[x] for x in ("total_reads", "total_bases", "q20_bases", "q30_bases")
    ]
    assert ours.gc == pytest.approx(found["summary"]["before_filtering"]["gc_content"], abs=1e-6)
    np.testing.assert_allclose(cycles.quality, theirs["quality_curves"]["mean"], rtol=1e-5)
    for base in "ACGTN":
        np.testing.assert_allclose(cycles[base], theirs["content_curves"][base], rtol=1e-5)
    assert round(ours.adapters * ours.reads) == found["adapter_cutting"]["adapter_trimmed_reads"]
    assert round(ours.dimers * ours.reads) == found["filtering_result"]["too_short_reads"]

    starts = cuts_by_fastp(reads, folder, "-G", "-a", ADAPTERS[ours.adapter][mate - 1])
    by_cycle = np.bincount(starts, minlength=len(cycles)).cumsum() / ours.reads
    np.testing.assert_allclose(cycles.adapters, by_cycle)
    assert round(ours.poly_g * ours.reads) == len(
        cuts_by_fastp(reads, folder, "-A", "--trim_poly_g")
    )


def spoiled(source, path, adapter, seed):
    """Reads of many lengths, some of which run into an adapter with errors, or into poly-G."""
    random = np.random.default_rng(seed)
    with xopen(source) as file:
        lines = file.read().splitlines()[: 4 * 1200]
    for at in range(1, len(lines), 4):
        lines[at - 1] = f"@{seed // 2}.{at}"
        bases, length = list(lines[at]), random.integers(100, 151)
        start, tail = random.integers(-4, length), random.choice([adapter, "G" * 150, ""])
        for place, letter in enumerate(tail, start):
            if 0 <= place < length:
                bases[place] = letter if random.random() < 0.93 else random.choice(list("ACGTN"))
        lines[at], lines[at + 2] = "".join(bases[:length]), lines[at + 2][:length]
    path.write_text("\n".join(lines) + "\n")
    return path


def test_each_lane_has_the_figures_of_fastp(client, sample, tmp_path):
    """Through alignment, on both strands, and though the qualities are recalibrated."""
    rows = []
    for number, (kind, adapters) in enumerate(ADAPTERS.items()):
        mates = zip((sample.first, sample.second), adapters, (0, 1), strict=True)
        files = [spoiled(x, tmp_path / f"{kind}_{n}.fq", a, 2 * number + n) for x, a, n in mates]
        rows.append(["s", kind, *files])
    sheet = pd.DataFrame(rows, columns=["sample", "lane", "fastq_1", "fastq_2"])
    sheet.to_csv(path := tmp_path / "sheet.csv", index=False)
    options = {"known_sites": sample.known_sites, "partition_length": 10_000}
    tables = gpf.germline(sample.reference, samplesheet=path, **options).run(client).tables
    assert tables["lanes"].adapter.tolist() == sorted([*ADAPTERS] * 2)
    assert (tables["lanes"][["adapters", "dimers", "poly_g"]] > 0.01).all(axis=None)
    for _, kind, *files in rows:
        for mate, reads in enumerate(files, 1):
            assert_as_fastp(tables, f"s.{kind}", mate, reads, tmp_path)


@pytest.mark.full
def test_an_untrimmed_exome_has_the_figures_of_fastp(client, tmp_path):
    reads = [shared(f"data/real/na12878_exome/reads_{mate}.fq.gz") for mate in (1, 2)]
    reference = copy_reference("data/real/na12878_exome/ref.fa", tmp_path)
    tables = gpf.germline(reference, *reads).run(client).tables
    assert set(tables["lanes"].adapter) == {"Nextera"}
    for mate, path in enumerate(reads, 1):
        assert_as_fastp(tables, "reads.1", mate, path, tmp_path)
