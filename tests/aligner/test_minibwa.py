"""The records that are made of minibwa's hits, against samtools and bwa; and its index."""

import gzip
import shutil
from collections import defaultdict
from operator import ne

import minibwa
import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.aligner.minibwa import SEED
from gpfdask.formats import human
from gpfdask.workflows import simulation
from tests.sam import random_bases
from tests.support import bam_records, copy_reference, shared, tool

COMPLEMENT = str.maketrans("ACGT", "TGCA")


def reverse_complement(bases):
    return bases.translate(COMPLEMENT)[::-1]


def write_fastq(path, reads):
    """Qualities rise along each read, so that they show its direction."""
    qualities = "".join(chr(35 + at // 4) for at in range(200))
    path.write_text("".join(f"@{n}\n{seq}\n+\n{qualities[: len(seq)]}\n" for n, seq in reads))
    return path


def records_of(path):
    with pysam.AlignmentFile(str(path)) as file:
        return list(file)


@pytest.fixture
def align(client, tmp_path):
    def align(reference, *fastqs, **settings):
        gpf.align(reference, *fastqs, output=tmp_path / "out.bam", **settings).run(client)
        return tmp_path / "out.bam"

    return align


@pytest.fixture(scope="module")
def usual(client, sequenced, tmp_path_factory):
    """The reference, the FASTQ files and the alignments of a whole sample."""
    folder = tmp_path_factory.mktemp("usual")
    reference, fastqs = copy_reference(sequenced[0], folder), sequenced[1]
    gpf.align(reference, *fastqs, output=folder / "out.bam").run(client)
    return reference, fastqs, folder / "out.bam"


@pytest.fixture
def odd(tmp_path):
    """A reference with unknown bases, and interleaved pairs of each awkward kind."""
    rng = np.random.default_rng(3)
    a, b = random_bases(rng, 3000), random_bases(rng, 3000)
    contigs = {"a": f"{a[:2050]}NNR{a[2053:]}".encode(), "b": b.encode()}
    pairs = {
        "chimera": (a[100:190] + reverse_complement(b[500:560]), reverse_complement(a[300:450])),
        "three": (reverse_complement(a[700:760] + b[900:950] + a[1500:1545]), a[500:650]),
        "indels": (a[1000:1060] + a[1065:1110] + "GG" + a[1110:1150], b[2000:2150]),
        "unknown": (a[2000:2100] + "N" + a[2101:2150], reverse_complement(a[2200:2350])),
        "overhang": (b[2900:] + "ACGT" * 5, reverse_complement(b[2850:])),
        "half": (random_bases(rng, 150), reverse_complement(b[1200:1350])),
        "empty": (b[1500:1650], ""),
        "lost": (random_bases(rng, 150), "N" * 150),
    }
    reads = [(name, seq) for name, mates in pairs.items() for seq in mates]
    reference = simulation.write_fasta(tmp_path / "odd.fa", contigs)
    return reference, [write_fastq(tmp_path / "odd.fq", reads)]


@pytest.fixture(params=["usual", "odd"])
def aligned(request, usual, odd, align):
    return usual if request.param == "usual" else (*odd, align(odd[0], *odd[1]))


def test_every_read_comes_out_once_as_it_went_in(aligned):
    _, fastqs, bam = aligned
    given = [(r.name, r.sequence, r.quality or "") for f in fastqs for r in pysam.FastxFile(str(f))]
    lines = tool("samtools", "view", "-F", "0x900", bam).splitlines()
    rows = [["" if cell == "*" else cell for cell in line.split("\t")] for line in lines]
    found = [
        (r[0], reverse_complement(r[9]), r[10][::-1]) if int(r[1]) & 16 else (r[0], r[9], r[10])
        for r in rows
    ]
    assert sorted(found) == sorted(given)


def test_nm_and_md_are_those_of_calmd(aligned, tmp_path):
    reference, _, bam = aligned
    tool("samtools", "view", "-x", "NM,MD", "-o", bare := tmp_path / "bare.bam", bam)
    (theirs := tmp_path / "calmd.sam").write_text(tool("samtools", "calmd", bare, reference))

    def edits(path):
        return [(r.get_tag("NM"), r.get_tag("MD")) for r in records_of(path) if not r.is_unmapped]

    assert edits(bam) == edits(theirs)


def test_scores_count_the_whole_alignment_as_bwa_does(aligned):
    for read in (read for read in records_of(aligned[2]) if not read.is_unmapped):
        bases = [base for _, _, base in read.get_aligned_pairs(matches_only=True, with_seq=True)]
        gaps = [length for kind, length in read.cigartuples if kind in (pysam.CINS, pysam.CDEL)]
        score = sum(1 if base.isupper() else -4 for base in bases) - sum(6 + gap for gap in gaps)
        assert read.get_tag("AS") == score


def test_mate_fields_are_those_of_fixmate(aligned, tmp_path):
    tool("samtools", "sort", "-n", "-o", by_name := tmp_path / "by_name.bam", aligned[2])
    tool("samtools", "fixmate", "-p", by_name, fixed := tmp_path / "fixed.bam")

    def mate_fields(read):
        tags = {} if read.mate_is_unmapped else dict(read.get_tags())
        # Where mates do not face each other, fixmate's TLEN is a base or two from bwa's and ours.
        length = read.template_length if read.is_proper_pair else None
        return *read.to_string().split("\t")[:8], length, tags.get("MC"), tags.get("MQ")

    assert set(map(mate_fields, records_of(by_name))) == set(map(mate_fields, records_of(fixed)))


def test_the_parts_of_a_chimera_name_each_other(odd, align):
    parts = defaultdict(list)
    for read in records_of(align(odd[0], *odd[1])):
        parts[read.query_name, read.is_read1].append(read)
    chimeras = {name: reads for (name, _), reads in parts.items() if len(reads) > 1}
    assert {name: len(reads) for name, reads in chimeras.items()} == {"chimera": 2, "three": 3}

    def entry(read):
        place = read.reference_name, read.reference_start + 1, "+-"[read.is_reverse]
        rest = read.cigarstring.replace("H", "S"), read.mapping_quality, read.get_tag("NM")
        return ",".join(map(str, (*place, *rest)))

    for reads in chimeras.values():
        (primary,) = (read for read in reads if not read.is_supplementary)
        for read in reads:
            listed = read.get_tag("SA").removesuffix(";").split(";")
            assert sorted(listed) == sorted(entry(other) for other in reads if other is not read)
            assert read is primary or listed[0] == entry(primary)
            assert read.get_forward_sequence() in primary.get_forward_sequence()
    assert not any(reads[0].has_tag("SA") for reads in parts.values() if len(reads) == 1)


def test_interleaved_pairs_give_what_two_files_give(usual, align, tmp_path):
    reference, fastqs, bam = usual
    first, second = (gzip.decompress(path.read_bytes()).splitlines(True) for path in fastqs)
    in_turn = (b"".join(first[at : at + 4] + second[at : at + 4]) for at in range(0, len(first), 4))
    both = tmp_path / fastqs[0].name.replace("_1.fq.gz", ".fq")  # which names the read group
    both.write_bytes(b"".join(in_turn))
    assert bam_records(align(reference, both)) == bam_records(bam)


def test_single_reads_lie_where_bwa_puts_them(usual, align, tmp_path):
    reference, (fastq, _), _ = usual
    tool("bwa", "index", "-p", tmp_path / "bwa", reference)
    tool("bwa", "mem", "-o", tmp_path / "bwa.sam", tmp_path / "bwa", fastq)
    ours, theirs = (
        {(read.query_name, read.flag, read.reference_start) for read in records_of(path)}
        for path in (align(reference, fastq), tmp_path / "bwa.sam")
    )
    assert len(ours & theirs) > 0.99 * len(ours | theirs)


def test_the_insert_size_is_the_simulated_one(client, sample, tmp_path):
    pipeline = gpf.align(sample.reference, sample.first, sample.second, output=tmp_path / "a.bam")
    (size,) = pipeline.run(client).counts["align"]["insert_sizes"].values()
    assert (size["mean"], size["sd"]) == pytest.approx((400, 70), abs=5)


def cut_short(content):
    return content[: len(content) * 9 // 10]


def zeroed(content):
    return bytes(len(content))


@pytest.mark.parametrize("damage", [cut_short, zeroed])
def test_a_damaged_index_is_built_anew(odd, damage):
    folder = gpf.index(odd[0])
    whole = {path: path.read_bytes() for path in folder.iterdir() if path.name != "lock"}
    data = [path for path in whole if "manifest" not in path.name]
    assert {".l2b", ".mbw", ".fa"} <= {path.suffix for path in data}
    for path in whole:
        path.with_name("damaged").write_bytes(damage(whole[path]))
        path.with_name("damaged").replace(path)
        gpf.index(odd[0])
        assert all(path.read_bytes() == whole[path] for path in data)


def test_the_index_of_an_earlier_reference_is_not_used(odd, align, tmp_path):
    reference, fastqs = odd
    expected = bam_records(align(reference, *fastqs))
    (tmp_path / "changed.fa").write_text(reference.read_text().translate(COMPLEMENT))
    gpf.index(tmp_path / "changed.fa")
    shutil.copyfile(reference, tmp_path / "changed.fa")
    assert bam_records(align(tmp_path / "changed.fa", *fastqs)) == expected


def test_reads_that_x_and_y_share_go_to_x_once_the_assembly_is_known(align, tmp_path, monkeypatch):
    random = np.random.default_rng(3)
    both, x, y = (random_bases(random, length) for length in (1000, 3000, 2000))
    (reference := tmp_path / "ref.fa").write_text(f">X\n{both}{x}\n>Y\n{both}{y}\n")
    reads = write_fastq(tmp_path / "a.fq", [("shared", both[400:550]), ("male", y[400:550])])
    assert sorted(read.mapping_quality for read in records_of(align(reference, reads))) == [0, 60]
    small = human.Assembly("small", 4000, 3000, ((0, 1000),), ((0, 1000),))
    monkeypatch.setattr(human, "ASSEMBLIES", [small])
    found = [
        (read.query_name, read.reference_name, read.reference_start, read.mapping_quality)
        for read in records_of(align(reference, reads))
    ]
    assert found == [("shared", "X", 400, 60), ("male", "Y", 1400, 60)]


@pytest.mark.parametrize("name", ["hg002", "na12878"])
def test_the_shortcut_gives_what_aligning_every_pair_gives(client, tmp_path, monkeypatch, name):
    monkeypatch.setattr("gpfdask.aligner.minibwa.short_seed", lambda bases: SEED)  # as in a human
    reference = copy_reference(f"data/real/{name}/ref.fa", tmp_path)
    paths = [shared(f"data/real/{name}/reads_{side}.fq.gz") for side in (1, 2)]
    record = gpf.align(reference, *paths, output=tmp_path / "a.bam").run(client)
    (insert,) = record.counts["align"]["insert_sizes"].values()
    index, options = minibwa.Index.load(f"{reference}.gpfdask/minibwa"), minibwa.Opts()
    options.set_paired(True)
    options.set_pe_insert_size(*list(insert.values())[:4])
    expected = []
    for one, other in zip(*map(pysam.FastxFile, map(str, paths)), strict=True):
        sides = minibwa.map_pair(index, options, one.name, one.sequence, one.name, other.sequence)
        hits = [hit for side in sides for hit in side if hit.is_primary]
        is_proper = [hit.proper_pair for hit in hits] == [True, True]
        expected += [(one.name, hit.ref_start, hit.ref_end, is_proper, hit.mapq) for hit in hits]
    with pysam.AlignmentFile(tmp_path / "a.bam") as file:
        found = [
            (r.query_name, r.reference_start, r.reference_end, r.is_proper_pair, r.mapq)
            for r in file
            if not r.flag & 0x804
        ]
    differing = [pair for pair in zip(sorted(found), sorted(expected), strict=True) if ne(*pair)]
    assert all(ours == (*theirs[:-1], 60) for ours, theirs in differing)  # proven by k-mers
    assert len(differing) < len(found) / 1000


@pytest.mark.parametrize("is_paired", [False, True])
def test_reads_that_overhang_a_contig_are_mapped_whatever_its_neighbours(
    align, tmp_path, is_paired
):
    rng = np.random.default_rng(4)
    before, own, after, other = (random_bases(rng, 1000) for _ in range(4))
    (reference := tmp_path / "ref.fa").write_text(f">a\n{before}\n>b\n{own}\n>c\n{after}\n")
    expected, reads = {}, {}
    for over in range(1, 45):  # the first base beyond the edge is the neighbour's
        for name, bases, pos in (
            (f"start{over}", other[: over - 1] + before[-1] + own[: 100 - over], 0),
            (f"end{over}", own[over - 100 :] + after[0] + other[: over - 1], 900 + over),
        ):
            reads[name] = reverse_complement(bases) if over % 2 else bases
            expected[name] = "b", pos
    files = [write_fastq(tmp_path / "1.fq", reads.items())]
    if is_paired:
        files.append(write_fastq(tmp_path / "2.fq", [(name, after[500:600]) for name in reads]))
    found = [read for read in records_of(align(reference, *files)) if not read.is_read2]
    assert {r.query_name: (r.reference_name, r.reference_start) for r in found} == expected
    assert min(read.mapping_quality for read in found) >= 20
    assert all(read.get_tag("NM") == 0 for read in found)
