import gzip
import pickle
import re

import numpy as np
import pysam
import pytest

from gpfdask.cleaner.recalibration.counting import ErrorCounts, count_errors
from gpfdask.cleaner.recalibration.lookup import Lookup, recalibrate
from gpfdask.cleaner.recalibration.table import RecalibrationTable
from gpfdask.errors import InputError
from gpfdask.formats.header import SamHeader
from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS, Genome, Sites
from gpfdask.reads.ragged import Ragged
from gpfdask.reads.schema import MAX_READ_LENGTH, NO_QUALITY
from gpfdask.reads.tags import has_tag, text_values
from tests import sam
from tests.support import shared

COUNTING, APPLYING = "data/vectors/base_recalibrator", "data/vectors/apply_bqsr"


def sites_at(*spans):
    contig, start, end = np.array(spans, np.int64).reshape(-1, 3).T.copy()
    blank = Ragged.of([""] * len(spans))
    return Sites(contig, start, end, blank, blank, blank, np.full(len(start), np.nan))


def table_of(header, reads, genome, sites=None):
    counts = count_errors(reads, np.ones(reads.size, bool), genome, sites or Sites.empty())
    return RecalibrationTable.of(counts, header)


@pytest.fixture(scope="module")
def hg002():
    with pysam.VariantFile(str(shared("data/real/hg002/known.vcf.gz"))) as known:
        sites = sites_at(*((0, record.start, record.stop) for record in known))
    genome = sam.load_genome(shared("data/real/hg002/ref.fa"))
    return *sam.load(shared(f"{COUNTING}/input.bam")), genome, sites


@pytest.fixture(scope="module")
def expected_report():
    return gzip.decompress(shared(f"{COUNTING}/expected.table.gz").read_bytes()).decode()


@pytest.fixture(scope="module")
def gatk_example():
    header, reads = sam.load(shared(f"{APPLYING}/input.bam"))
    return reads, Lookup.of(RecalibrationTable.read(shared(f"{APPLYING}/recal.table.gz")), header)


def test_the_report_is_the_expected_one(hg002, expected_report):
    assert table_of(*hg002).to_report().splitlines() == expected_report.splitlines()


def test_any_split_of_the_reads_sums_to_the_same_table(hg002, expected_report):
    header, reads, genome, sites = hg002
    owner = np.random.default_rng(0).choice(5, reads.size, p=[0.7, 0.2, 0.0999, 0.0001, 0])
    parts = [count_errors(reads, owner == part, genome, sites) for part in range(5)]
    assert RecalibrationTable.of(sum(parts, ErrorCounts()), header).to_report() == expected_report
    assert len(pickle.dumps(parts[0])) < 100_000


def test_the_report_round_trips(expected_report):
    table = RecalibrationTable.read(shared(f"{COUNTING}/expected.table.gz"))
    assert table.to_report() == expected_report


@pytest.mark.parametrize(("name", "bins"), [("expected", ()), ("expected.SQQ102030", (10, 20, 30))])
def test_qualities_are_those_of_apply_bqsr(gatk_example, name, bins):
    reads, lookup = gatk_example
    _, expected = sam.load(shared(f"{APPLYING}/{name}.bam"))
    recalibrated = recalibrate(reads, lookup, bins)
    np.testing.assert_array_equal(recalibrated.qual.values, expected.qual.values)


def test_qualities_are_those_of_apply_bqsr_from_the_originals(gatk_example):
    reads, lookup = gatk_example
    _, expected = sam.load(shared(f"{APPLYING}/expected.OQ.bam"))
    original = text_values(reads.tags, "OQ")
    recalibrated = recalibrate(
        reads._replace(qual=original._replace(values=original.values - 33)), lookup
    )
    np.testing.assert_array_equal(recalibrated.qual.values, expected.qual.values)


def test_tags_and_records_without_bases(gatk_example):
    _, reads = sam.parse("""
        a 4 * 0 0 * * 0 0 ACGT 5?I# BI:Z:IIII XY:i:1 BD:Z:IIII
        b 4 * 0 0 * * 0 0 ACGT IIII OQ:Z:5555
        c 4 * 0 0 * * 0 0 ACGT *
        d 4 * 0 0 * * 0 0 * *
    """)
    example, lookup = gatk_example
    reads = reads._replace(read_group=example.read_group[:4])
    before = reads.qual.values.copy()
    kept = recalibrate(reads, lookup, keep_original=True)
    assert kept.tags.to_binary().to_pylist() == [b"XYC\1OQZ5?I#\0", b"OQZ5555\0", b"", b""]
    assert (kept.qual.values != before).any() and (kept.qual.values[8:] == NO_QUALITY).all()
    assert (reads.qual.values == before).all()
    assert has_tag(recalibrate(reads, lookup).tags, "OQ").tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("record", "spans", "observations", "errors"),
    [
        ("0 one 3 60 6M * 0 0 GTACGA IIIIII", [], 6, 1),
        ("0 two 3 60 6M * 0 0 TTTTTA IIIIII", [(0, 2, 99)], 6, 1),  # a site ends with its contig
        ("0 one 3 60 6M * 0 0 GTNCGA I&IIII", [(0, 7, 8)], 3, 0),
        ("0 one 3 60 2S4M * 0 0 AAGTAC IIIIII", [], 4, 0),
        ("0 one 3 60 2M2I2M * 0 0 GTGGAC IIIIII", [], 6, 0),
        ("0 one 3 60 2M2I2M * 0 0 GTGGAC IIIIII", [(0, 3, 5)], 2, 0),
        ("0 one 3 60 2M2I2M * 0 0 GTGGAC IIIIII", [(0, 3, 4), (0, 4, 5)], 4, 0),
        ("0 one 3 60 6M * 0 0 GTACGT IIIIII", [(0, 0, 6), (0, 1, 2), (0, 3, 4)], 2, 0),
        ("0 one 3 60 2M2D2M * 0 0 GAGT IIII", [(0, 5, 6)], 3, 0),
        ("99 one 3 60 6M = 1 4 GTACAA IIIIII", [], 4, 0),  # into the adapter
        ("83 one 3 60 6M = 5 -4 AAACGT IIIIII", [], 4, 0),
        ("2048 one 3 60 6M * 0 0 GTACGT IIIIII", [], 6, 0),
        ("1024 one 3 60 6M * 0 0 GTACGT IIIIII", [], 0, 0),
        ("0 one 3 0 6M * 0 0 GTACGT IIIIII", [], 0, 0),
        ("0 one 3 60 3M1N3M * 0 0 GTACGT IIIIII", [], 0, 0),
        ("0 one 3 60 6M * 0 0 GTACGT *", [], 0, 0),
        ("0 one 3 60 6M * 0 0 * *", [], 0, 0),
    ],
)
def test_which_bases_count(record, spans, observations, errors):
    header, reads = sam.parse(f"@SQ SN:one LN:12\n@SQ SN:two LN:8\nr {record}")
    table = table_of(header, reads, Genome.of("ACGT" * 3, "T" * 8), sites_at(*spans))
    assert (table.groups.Observations.sum(), table.groups.Errors.sum()) == (observations, errors)


def simulate(header, count, length, true_quality):
    """Reads that report qualities of 20, 30 and 35, but err as `true_quality` of those says."""
    rng = np.random.default_rng(length)
    genome = Genome.of(sam.random_bases(rng, 5000))
    pos = np.sort(rng.integers(0, 5000 - length, count)).astype(np.int32)
    reported = rng.choice(np.uint8([20, 30, 35]), (count, length))
    true = true_quality(reported, np.arange(length))
    is_wrong = rng.random(reported.shape) < 10 ** (true / -10)
    seq = BASE_LETTERS[BASE_CODES[genome.bases[pos[:, None] + np.arange(length)]] ^ is_wrong]
    _, one = sam.parse(f"@SQ SN:one LN:5000\nr 0 one 1 60 {length}M * 0 0 * *")
    offsets = np.arange(count + 1) * length
    reads = one.take(np.zeros(count, np.int64))._replace(
        pos=pos,
        seq=Ragged(seq.ravel(), offsets),
        qual=Ragged(reported.ravel(), offsets),
        read_group=np.full(count, 0 if header.read_groups else -1, np.int32),
    )
    return reads, genome, true.ravel()


def test_skewed_qualities_come_within_one_of_the_truth():
    header = SamHeader()
    reads, genome, true = simulate(header, 200_000, 20, lambda quality, _: quality * 3 // 5 + 2)
    lookup = Lookup.of(table_of(header, reads, genome), header)
    assert lookup.unchanged == ()
    miss = recalibrate(reads, lookup).qual.values - true.astype(int)
    assert all(abs(miss[true == quality].mean()) < 0.5 for quality in (14, 20, 23))
    assert (np.abs(miss) <= 1).mean() > 0.995  # a context and a cycle can both be off by chance


def test_the_longest_reads_have_cycles_of_their_own(tmp_path):
    header = SamHeader(("@RG\tID:a\tPU:flow cell 1",))
    reads, genome, _ = simulate(
        header, 3000, MAX_READ_LENGTH, lambda quality, cycle: np.where(cycle < 990, quality, 10)
    )
    (path := tmp_path / "table").write_text(table_of(header, reads, genome).to_report())
    new = recalibrate(reads, Lookup.of(RecalibrationTable.read(path), header)).qual.values
    by_cycle = new.reshape(-1, MAX_READ_LENGTH).mean(axis=0)
    assert by_cycle[990:].max() + 3 < by_cycle[:990].min()


def test_cycles_beyond_the_table_add_nothing():
    header = SamHeader()
    short, genome, _ = simulate(header, 20_000, 20, lambda quality, _: quality * 0 + 10)
    long, _, _ = simulate(header, 10, 300, lambda quality, _: quality)
    lookup = Lookup.of(table_of(header, short, genome), header)
    assert set(recalibrate(long, lookup).qual.values) <= {9, 10, 11}


def test_groups_of_one_lane_pool_and_unlearnt_groups_keep_their_qualities():
    lanes = {"a": "shared", "b": "shared", "c": "few", "d": "absent"}
    header = SamHeader().with_records("RG", [{"ID": id, "PU": unit} for id, unit in lanes.items()])
    reads, genome, _ = simulate(header, 3000, 60, lambda quality, _: quality - 10)
    reads.read_group[:] = np.arange(3000) % 3
    table = table_of(header, reads, genome)
    assert table.groups.Observations.tolist() == [60_000, 120_000]
    lookup = Lookup.of(table, header)
    assert lookup.unchanged == ("absent", "few")
    reads.read_group[:] = np.arange(3000) % 5 - 1
    is_changed = (recalibrate(reads, lookup).qual.values != reads.qual.values).reshape(3000, 60)
    assert set(reads.read_group[is_changed.any(axis=1)]) == {0, 1}


def test_a_table_of_nothing_changes_nothing(tmp_path):
    header = SamHeader()
    (path := tmp_path / "table").write_text(
        RecalibrationTable.of(ErrorCounts(), header).to_report()
    )
    lookup = Lookup.of(RecalibrationTable.read(path), header)
    reads, _, _ = simulate(header, 5, 30, lambda quality, _: quality)
    assert lookup.unchanged == ("(none)",)
    assert (recalibrate(reads, lookup).qual.values == reads.qual.values).all()
    assert recalibrate(reads.slice(0, 0), lookup, (10, 20), keep_original=True).size == 0


@pytest.fixture(scope="module")
def report():
    header = SamHeader(("@RG\tID:a",))
    reads, genome, _ = simulate(header, 3000, 60, lambda quality, _: quality - 10)
    return table_of(header, reads, genome).to_report()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("#:GATKReport", "##fileformat", ", line 1: not a GATK report"),
        ("mismatches_context_size     2", "mismatches_context_size 3", ", line 14: mismatches_c"),
        ("#:GATKTable:6:1:", "#:GATKTable:6:one:", ", line 121: expected the three head lines"),
        ("  6728.00", "", ", line 124: expected 6 columns"),
        ("  180000  6728", "  many  6728", ", line 124: Observations is not a number"),
        (" 20  M ", "600  M ", ", line 129: QualityScore is not a number"),
        (" 30  M ", " 20  M ", ", line 130: this cell of RecalTable1 was given before"),
        ("20  10  ", "20  ten  ", ", line 137: expected a Context of two bases, or a Cycle"),
        (":8:228:", ":8:300:", ", line 364: "),
        ("RecalTable1", "Other", ": not a recalibration table, since it has no RecalTable1"),
        ("Observations", "Seen", ": RecalTable0 must have one column Observations"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(report, tmp_path, old, new, complaint):
    (path := tmp_path / "table").write_text(report.replace(old, new, 1))
    with pytest.raises(InputError, match=re.escape(f"{path}{complaint}")):
        RecalibrationTable.read(path)


@pytest.mark.parametrize("share", [0, 0.001, 0.8])
def test_a_table_cut_short_is_refused(report, tmp_path, share):
    text = report.encode()
    for name, content in {"table": text, "table.gz": gzip.compress(text)}.items():
        (path := tmp_path / name).write_bytes(content[: int(share * len(content))])
        with pytest.raises(InputError, match=re.escape(str(path))):
            RecalibrationTable.read(path)
