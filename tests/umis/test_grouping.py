"""Duplicates by molecule."""

from collections import Counter, defaultdict

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.cleaner.duplicates.umi_errors import molecules_of
from gpfdask.reads.ragged import Ragged
from tests import sam
from tests.alignments import metrics_tables, write
from tests.support import bam_records, copy_reference, shared

HEADER = "@SQ SN:c LN:20000\n@RG ID:a SM:s LB:x\n@RG ID:b SM:s LB:x\n@RG ID:c SM:s LB:y"


def families(path):
    """For each read's name, the names that share its MI."""
    by_label = defaultdict(set)
    with pysam.AlignmentFile(str(path)) as file:
        for record in file:
            if record.has_tag("MI"):
                by_label[record.get_tag("MI")].add(record.query_name)
    return {name: names for names in by_label.values() for name in names}


@pytest.mark.parametrize("file", ["grouped.bam", "unmapped_rx.bam"])
def test_real_groups_agree_with_fgbios(client, tmp_path, file):
    reference = copy_reference("data/assays/umi/ref.fa", tmp_path)
    reads, marked = shared(f"data/assays/umi/{file}"), tmp_path / "marked.bam"
    if file.startswith("unmapped"):
        gpf.align(reference, bam=reads, output=(reads := tmp_path / "aligned.bam")).run(client)
    gpf.markdup(reads, marked).run(client)
    ours, theirs = families(marked), families(shared("data/assays/umi/grouped.bam"))
    agreeing = sum(ours.get(name, set()) & theirs.keys() == theirs[name] for name in theirs)
    print(agreeing, len(theirs))
    assert agreeing >= 0.99 * len(theirs)


def grouped(counts):
    """Which of the UMIs at one place are one molecule."""
    column = list(Counter(counts).elements())
    found = molecules_of(np.zeros(len(column), np.int64), Ragged.of(column))
    sets = ({x for x, own in zip(column, found, strict=True) if own == n} for n in set(found))
    return sorted(map(sorted, sets))


def test_errors_join_a_commoner_umi():
    a, b, c, far = "AAAAAAAA", "AAAAAAAC", "AAAAAAGC", "AAAATTAA"
    assert grouped({a: 10, b: 6, far: 1}) == [[a, b], [far]]
    assert grouped({a: 10, b: 7}) == [[a], [b]]
    assert grouped({a: 9, b: 1, c: 1}) == grouped({a: 1, b: 1, c: 1}) == [[a, b, c]]
    assert grouped({a: 1, "ANAAAAAA": 9}) == [[a, "ANAAAAAA"]]


@pytest.mark.parametrize(("length", "within"), [(8, 0.08), (10, 0.03), (12, 0.005)])
def test_thousands_of_molecules_at_one_amplicon(length, within):
    rng, molecules = np.random.default_rng(length), 5000
    letters = rng.integers(0, 4, (molecules, length)).repeat(rng.geometric(1 / 4, molecules), 0)
    letters += (rng.random(letters.shape) < 0.003) * rng.integers(1, 4, letters.shape)
    text = np.frombuffer(b"ACGT", np.uint8)[letters % 4].ravel()
    umis = Ragged(text, np.arange(len(letters) + 1) * length)
    found = molecules_of(np.zeros(umis.size, np.int64), umis)
    assert len(set(found)) == pytest.approx(molecules, rel=within)
    order = rng.permutation(umis.size)
    assert (molecules_of(0 * order, umis.take(order)) == found[order]).all()


def pair(name, umi, start=100, end=300, flipped=False, group="a", quality="F"):
    tags = f"ACGT {quality * 4} RG:Z:{group}" + f" RX:Z:{umi}" * bool(umi)
    left, right = (163, 83) if flipped else (99, 147)
    return [
        f"{name} {left} c {start} 60 4M = {end} 0 {tags}",
        f"{name} {right} c {end} 60 4M = {start} 0 {tags}",
    ]


def single(name, umi, start):
    return [f"{name} 0 c {start} 60 4M * 0 0 ACGT FFFF RG:Z:a RX:Z:{umi}"]


LIBRARY = [
    *pair("best", "AAAA-CCCC", quality="I"),
    *pair("copy", "AAAA-CCCC"),
    *pair("misread", "AAAT-CCCC"),
    *pair("other_strand", "CCCC-AAAA", flipped=True),
    *pair("unswapped", "AAAA-CCCC", flipped=True),
    *pair("neighbour", "GGGG-TTTT"),
    *pair("unread", "NNNN-NNNN", quality="J"),
    *pair("other_lane", "", group="b", quality="J"),
    *pair("lone_lane", "", 900, 990, group="b"),
    *pair("far", "ACAC-GTGT", 5000, 15_000),
    *pair("plain", "", group="c", quality="I"),
    *pair("plain_copy", "", group="c"),
    *single("half_of_best", "AAAA-CCCC", 100),
    *single("single", "TGTG-ACGA", 100),
    *single("single_copy", "TGTG-ACGN", 100),
    *single("single_2", "CATG-CATG", 100),
    "half_of_far 16 c 15000 60 4M * 0 0 ACGT FFFF RG:Z:a RX:Z:ACAC-GTGT",
]


def test_a_library_with_every_kind_of_template_in_any_chunks(client, tmp_path):
    path, results = tmp_path / "in.sam", []
    path.write_text("\n".join([HEADER, *sorted(LIBRARY, key=len), ""]).replace(" ", "\t"))
    for chunk_bytes in 10**6, 150:
        pipeline, metrics = gpf.Pipeline(), tmp_path / "metrics.txt"
        reads = gpf.SAMBundle.defined("in", gpf.FileLoader.load_sam(path, chunk_bytes=chunk_bytes))
        marked = pipeline.add_process(gpf.MarkDuplicateProcess("mark", reads, metrics=metrics))
        write(client, pipeline, marked.output, tmp_path / "out.bam")
        results.append((bam_records(tmp_path / "out.bam"), metrics_tables(metrics.read_text())))
    assert results[0] == results[1]

    records = [line.split("\t") for line in results[0][0]]
    unflagged = {name for name, flag, *_ in records if not int(flag) & pysam.FDUP}
    assert unflagged == {
        *("best", "unswapped", "neighbour", "lone_lane", "far", "plain", "single", "single_2")
    }
    label = {fields[0]: fields[-1] for fields in records}
    assert families(tmp_path / "out.bam")["best"] == {"best", "copy", "misread"}
    assert (label["best"][-2:], label["other_strand"]) == ("/A", label["best"][:-1] + "B")
    assert label["single"] == label["single_copy"] != label["single_2"]
    assert label["plain"] == "RG:Z:c"
    assert "x\t5\t10\t0\t0\t3\t5\t0\t" in metrics.read_text()
    counts, notes = pipeline.record.counts["mark"], "\n".join(pipeline.record.notes)
    assert (counts["molecules"], counts["duplex_molecules"]) == (7, 1)
    assert "UMIs of 4+4 bases are in RX of s" in notes
    assert "The read group b has no UMIs" in notes


def test_umis_in_names_go_into_rx_and_only_for_their_sample(client, tmp_path):
    rng, pipeline, inputs = np.random.default_rng(0), gpf.Pipeline(), []
    names = [f"r{n}_{umi}" for n, umi in enumerate(2 * [sam.random_bases(rng, 9) for _ in "abc"])]
    for number, own in enumerate([names, [name[:2] for name in names]]):
        lines = [HEADER, *(line for name in own for line in pair(name, ""))]
        (path := tmp_path / f"{number}.sam").write_text("\n".join([*lines, ""]).replace(" ", "\t"))
        inputs.append(gpf.SAMBundle.defined(f"in{number}", gpf.FileLoader.load_sam(path)))
    marked = pipeline.add_process(gpf.MarkDuplicateProcess("mark", inputs)).output
    cut = pipeline.add_process(gpf.ReadRepartitioner("cut", marked)).output
    paths = [tmp_path / "umis.bam", tmp_path / "plain.bam"]
    pipeline.add_process(gpf.SAMWriterProcess("write", marked, cut, paths))
    pipeline.run(client)
    with_umis, plain = ([line.split("\t") for line in bam_records(path)] for path in paths)
    assert [sum(int(x[1]) < pysam.FDUP for x in own) for own in (with_umis, plain)] == [6, 2]
    assert all(fields[12] == f"RX:Z:{fields[0][3:]}" for fields in with_umis)
    assert {len(fields) for fields in plain} == {12}
