import itertools

import numpy as np
import pyarrow as pa
import pytest

from gpfdask.cleaner.duplicates.ends import ENDS, read_ends
from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.cleaner.duplicates.metrics import DuplicateCounts, count_records, metrics_text
from gpfdask.cleaner.duplicates.optical import find_optical, locations
from gpfdask.cleaner.duplicates.templates import TEMPLATES, pair_up, rival_keys
from gpfdask.cleaner.duplicates.verdicts import flag_duplicates, judge
from gpfdask.errors import InputError
from gpfdask.reads.flags import DUPLICATE
from gpfdask.reads.ragged import Ragged
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import has_tag
from gpfdask.steps.key_process import bucket_of
from tests import sam
from tests.alignments import metrics_tables, picard_duplicates
from tests.support import shared, tool

VECTORS = "data/vectors/mark_duplicates"
HEADER = "@SQ SN:one LN:100000\n@RG ID:a LB:x\n@RG ID:b LB:x\n"
# The flags of a template's records: mostly pairs, but also fragments, orphans and split reads.
SHAPES = [(65, 129)] * 6 + [(129, 65), (0,), (73, 133), (65,), (77, 141), (65, 129, 2113), (0, 256)]


def shuffle(tables, bucket_of, buckets):
    table = pa.concat_tables(tables)
    table = table.take(np.random.default_rng(buckets).permutation(len(table)))
    return [table.filter(bucket_of(table, buckets) == bucket) for bucket in range(buckets)]


def mark(header, reads, chunk_size=10**9, buckets=1, whole_templates=False, **options):
    """Every step in turn, as the process runs them."""
    groups = Groups.of(header)
    reads = reads._replace(seq=Ragged.of([""] * reads.size))
    starts = range(0, max(reads.size, 1), chunk_size)
    chunks = [reads.slice(start, min(start + chunk_size, reads.size)) for start in starts]
    met = [pair_up(read_ends(chunk, at, groups), groups) for at, chunk in enumerate(chunks)]
    waiting = shuffle(
        [ends for _, ends in met], lambda ends, n: bucket_of(ends["name"], n), buckets
    )
    met += [pair_up(ends, groups, final=True) for ends in waiting]
    assert all((templates.schema, ends.schema) == (TEMPLATES, ENDS) for templates, ends in met)

    def key_bucket(templates, buckets):
        return bucket_of(pa.chunked_array([rival_keys(templates)]), buckets)

    rivals = shuffle([templates for templates, _ in met], key_bucket, buckets)
    if not options.get("by_name"):
        rivals = [bucket.drop_columns("name") for bucket in rivals]
    verdicts, counts = zip(*(judge(bucket, groups, **options) for bucket in rivals), strict=True)
    chunk_of, rows = map(np.array, pa.concat_tables(verdicts).columns)
    flagged = [
        flag_duplicates(chunk, rows[chunk_of == at], whole_templates)
        for at, chunk in enumerate(chunks)
    ]
    counts = DuplicateCounts.of_all([*counts, *(count_records(c, groups) for c in chunks)])
    return Reads.concat(flagged), counts


def picard(path, folder, *options):
    marked, metrics = picard_duplicates(path, folder, *options)
    return sam.load(marked)[1].flag, metrics.read_text()


def assert_as_picard(path, flags, metrics, splits, **options):
    header, reads = sam.load(path)
    for chunk_size, buckets in [(10**9, 1), *splits]:
        marked, counts = mark(header, reads, chunk_size, buckets, **options)
        np.testing.assert_array_equal(marked.flag, flags)
        assert metrics_tables(metrics_text(counts, Groups.of(header))) == metrics_tables(metrics)


def duplicates_of(reads):
    return (reads.flag & DUPLICATE != 0).tolist()


def pairs(*names, group="a"):
    """SAM lines of pairs that differ in nothing but their names."""
    return "".join(
        f"{name} 99 one 100 60 4M = 200 104 ACGT IIII RG:Z:{group}\n"
        f"{name} 147 one 200 60 4M = 100 -104 ACGT IIII RG:Z:{group}\n"
        for name in names
    )


def pile_up(seed, templates):
    """SAM text, grouped by name, in which most templates tie with others in place and score."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def alignment(site):
        contig, place = site if rng.random() < 0.9 else (pick("one", "two"), 8192)
        cigar, left, right = pick(
            ("10M", 0, 10), ("2S8M", 2, 8), ("3H1S7M2S", 4, 9), ("4M2D5M1S2H", 0, 14)
        )
        is_reverse, place = pick(0, 1), place + pick(0, 0, 1)
        return contig, max(1, place - right + 1 if is_reverse else place + left), cigar, is_reverse

    lines = ["@SQ\tSN:one\tLN:900000", "@SQ\tSN:two\tLN:900000"]
    libraries = {"a": "\tLB:x", "b": "\tLB:x", "c": "\tLB:w", "d": "", "unused": "\tLB:z"}
    lines += [f"@RG\tID:{group}\tSM:s{library}" for group, library in libraries.items()]
    for number in range(templates):
        x, y = rng.integers(400) + pick(0, 0, 32600), rng.integers(400) + pick(0, 0, 65536)
        spot = f"{pick(1101, 1101, 40000)}:{x}:{y}"
        name = pick(
            f"r{number}:1:{spot}", f"r{number}:7:FC:1:{spot}#0", f"r{number}", f"r{number}:1:2:x:3"
        )
        tags = pick("\tRG:Z:a", "\tRG:Z:a", "\tRG:Z:a", "\tRG:Z:b", "\tRG:Z:c", "\tRG:Z:d", "")
        site = pick("one", "two"), pick(-1, 4096, 8192, 4000 + 7 * rng.integers(300))
        ends = alignment(site), alignment((site[0], site[1] + pick(0, 0, 150, 5000)))
        for at, flag in enumerate(pick(*SHAPES)):
            (contig, pos, cigar, is_reverse), mate = ends[at % 2], ends[1 - at % 2]
            flag |= 16 * is_reverse | pick(*[0] * 20, 512, 1024)
            qual = pick("IIIIIIIIII", "IIIIIIIIII", "IIIIIIIII/", "IIIIIIIII0", "*")
            fields = name, flag, contig, pos, 60, cigar, *mate[:2], 0, "ACGTACGTAC", qual
            lines.append("\t".join(map(str, fields)) + tags)
    return "".join(f"{line}\n" for line in lines)


@pytest.mark.parametrize(
    "name",
    [
        "markDuplicatesWithMateCigar.pairSet.swap",
        "npe.perhaps",
        "optical_dupes",
        "optical_dupes_casava",
        *(f"sameUnclipped5primeEndCoordinateSortedv{number}" for number in range(1, 5)),
    ],
)
def test_picards_edge_cases(name):
    header, reads = sam.load(shared(f"{VECTORS}/picard/{name}.sam"))
    _, expected = sam.load(shared(f"{VECTORS}/picard/{name}.expected.sam"))
    metrics = shared(f"{VECTORS}/picard/{name}.expected.metrics").read_text().splitlines()
    for chunk_size, buckets in (1, 3), (100, 1):
        marked, counts = mark(header, reads, chunk_size, buckets)
        np.testing.assert_array_equal(marked.flag, expected.flag)
        assert set(metrics) <= set(metrics_text(counts, Groups.of(header)).splitlines())


@pytest.mark.parametrize(
    "name", ["example.chr1.1-1K.unmarkedDups", "inputSingleLibrarySolexa16404", "optical_dupes"]
)
@pytest.mark.full
def test_gatks_examples(name, tmp_path):
    path = shared(f"{VECTORS}/gatk/{name}.bam")
    assert_as_picard(path, *picard(path, tmp_path), [(7, 3)])


def test_random_pile_ups_sorted_by_position(tmp_path):
    (tmp_path / "pile.sam").write_text(pile_up(seed=1, templates=12_000))
    tool("samtools", "sort", "-o", (path := tmp_path / "sorted.bam"), tmp_path / "pile.sam")
    assert_as_picard(path, *picard(path, tmp_path), [(999, 2), (5000, 13)])


def test_random_pile_ups_grouped_by_name(tmp_path):
    (path := tmp_path / "pile.sam").write_text(pile_up(seed=2, templates=5000))
    options = "ASSUME_SORT_ORDER=queryname", "OPTICAL_DUPLICATE_PIXEL_DISTANCE=250"
    expected = picard(path, tmp_path, *options)
    assert_as_picard(path, *expected, [(10**9, 5)], whole_templates=True, optical_distance=250)


def test_the_last_tie_goes_by_order_or_by_name():
    header, reads = sam.parse(HEADER + pairs("r9", "r10", "r2"))
    assert duplicates_of(mark(header, reads)[0])[::2] == [False, True, True]
    assert duplicates_of(mark(header, reads, by_name=True)[0])[::2] == [True, False, True]


def test_ties_by_name_do_not_depend_on_the_order_of_the_input():
    header, reads = sam.parse(pile_up(seed=3, templates=2000))
    expected, counts = mark(header, reads, by_name=True)
    rows = np.random.default_rng(0).permutation(reads.size)
    marked, same = mark(header, reads.take(rows)._replace(order=reads.order), 700, 3, by_name=True)
    assert (marked.flag.tolist(), same) == (expected.flag[rows].tolist(), counts)


def test_a_umi_in_the_name_hides_no_optical_duplicate_and_breaks_no_tie():
    header, reads = sam.parse(HEADER + pairs("m:1:FC:1:7:90:90:ACGT", "m:1:FC:1:7:10:10:TTTT"))
    marked, counts = mark(header, reads)
    assert duplicates_of(marked) == [False, False, True, True]
    assert counts.summary() == {
        "primary_reads_in": 4,
        "primary_reads_out": 4,
        "reads_examined": 4,
        "duplicate_reads": 2,
        "duplicate_fraction": 0.5,
        "optical_duplicate_pairs": 1,
    }


def test_names_without_coordinates_leave_optical_duplicates_unmeasured():
    _, counts = mark(*sam.parse(HEADER + pairs("SRR1.1", "SRR1.2")))
    assert counts.summary()["optical_duplicate_pairs"] == "not measured"


@pytest.mark.parametrize("chunk_size", [1, 100])
def test_a_read_that_is_there_twice_is_named(chunk_size):
    header, reads = sam.parse(HEADER + pairs("fine", "again", "again", group="b"))
    with pytest.raises(InputError, match="read again of read group b is in the input twice"):
        mark(header, reads, chunk_size)


def test_read_groups_may_share_a_name():
    marked, _ = mark(*sam.parse(HEADER + pairs("r") + pairs("r", group="b")), whole_templates=True)
    assert duplicates_of(marked) == [False, False, True, True]


def test_an_earlier_marking_is_forgotten():
    marked, _ = mark(*sam.parse(HEADER + "r 1024 one 9 60 4M * 0 0 ACGT IIII DT:Z:LB RG:Z:a"))
    assert marked.flag.tolist() == [0]
    assert has_tag(marked.tags, "RG").all() and not has_tag(marked.tags, "DT").any()


def test_no_reads():
    header, reads = sam.parse(HEADER)
    marked, counts = mark(header, reads, buckets=2, whole_templates=True, by_name=True)
    assert marked.size == 0
    assert metrics_tables(metrics_text(counts, Groups.of(header)))[1:] == ["x" + "\t0" * 8 + "\t"]


@pytest.mark.parametrize("distance", [0, 1, 7, 30, 10**6])
def test_optical_clusters_are_the_connected_components(distance):
    spots = np.random.default_rng(distance).integers(0, 10 * min(distance, 99) + 9, (120, 2))
    clusters = [{at} for at in range(len(spots))]
    for one, other in itertools.combinations(range(len(spots)), 2):
        if np.abs(spots[one] - spots[other]).max() <= distance:
            for at in (joined := clusters[one] | clusters[other]):
                clusters[at] = joined
    location = locations(Ragged.of([f"m:1:5:{x}:{y}" for x, y in spots]))
    is_optical = find_optical(np.zeros(len(spots), np.int64), location, distance)
    assert all((~is_optical[list(cluster)]).sum() == 1 for cluster in clusters)


def test_a_huge_set_on_one_spot_is_one_cluster():
    x, y = np.random.default_rng(0).integers(0, 300, (2, 500_000))
    assert find_optical(np.zeros(len(x), np.int64), x << 16 | y, 100).sum() == len(x) - 1
