"""Panels in which a variant under a primer keeps one copy from being amplified."""

import random

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.cleaner.primers.trimming import Amplified, reach, without_primers
from gpfdask.reads.dropout_marks import is_marked, marked
from tests.amplicons.test_trimming import BASES, GENOME, SCHEME, line, parsed
from tests.caller.assays import changed as with_snp
from tests.caller.people import callable_in, records
from tests.support import ROOT, vcf_records

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    from amplicon_sample import Amplicon, Tiling, write_reads
    from sweep_sample import changed, dna
    from sweep_score import RIGHT, UNSURE, WRONG, Edit, judge, read_calls

# Each contig has three tiles in two pools. The second, from 480 to 760, is the one at stake.
TILES = [Amplicon(start, start + 22, start + 258, start + 280) for start in (300, 480, 660)]
ON_LOST, ON_KEPT, IN_OVERLAP, IN_FIRST = 600, 630, 530, 400
UNDER_PRIMER = {  # the first copy's edit, with the length of its new bases
    "snp": (500, 501, 1),
    "snp_right": (740, 741, 1),
    "deletion": (490, 494, 0),
    "deletion_into_insert": (496, 510, 0),
    "long_deletion": (465, 525, 0),
    "longer_deletion": (420, 540, 0),
    "long_deletion_right": (715, 790, 0),
    "insertion": (495, 495, 6),
    "long_insertion": (495, 495, 45),
}
LOSSES = *UNDER_PRIMER, "only_in_overlap"
CONTIGS = *LOSSES, "harmless", "no_variant"


def tiling_of(rng, name, is_carrier):
    reference = dna(random.Random(name), 1240)

    def snp(at):
        return Edit(at, at + 1, changed(random.Random(at), reference[at]))

    copies = [[snp(IN_FIRST)], [snp(IN_FIRST), snp(ON_KEPT)]]
    if not is_carrier or name == "no_variant":
        return Tiling(reference, TILES, [copies[1]] * 2, {})
    start, end, length = UNDER_PRIMER.get(name, UNDER_PRIMER["snp"])
    cause = snp(start) if end - start == length else Edit(start, end, dna(rng, length))
    copies[0] += [snp(IN_OVERLAP) if name == "only_in_overlap" else cause, snp(ON_LOST)]
    return Tiling(reference, TILES, copies, {})


def fragments(tiling, has_loss, depths, library):
    for number, (start, first, last, end) in enumerate(TILES):
        primers = tiling.reference[start:first], tiling.reference[last:end]
        for copy in (1,) if has_loss and number == 1 else (0, 1):
            insert = tiling.spelled(copy, first, last)
            yield from [insert if library == "trimmed" else insert.join(primers)] * depths[number]


def write_sample(folder, is_carrier=True, depths=(20, 20, 20), library="paired"):
    """Write the reference, the scheme and the reads. `depths` are the molecules of each copy."""
    folder.mkdir(exist_ok=True)
    rng = random.Random(0)
    tilings = {name: tiling_of(rng, name, is_carrier) for name in CONTIGS}
    (folder / "ref.fa").write_text("".join(f">{x}\n{y.reference}\n" for x, y in tilings.items()))
    rows = (
        f"{name}\t{start}\t{end}\t{name}_{number}_{side}\t{1 + number % 2}\n"
        for name in CONTIGS
        for number, tile in enumerate(TILES)
        for (start, end), side in ((tile[:2], "LEFT"), (tile[2:], "RIGHT"))
    )
    (folder / "primers.bed").write_text("".join(rows))
    molecules = [
        fragment
        for name, tiling in tilings.items()
        for fragment in fragments(tiling, is_carrier and name in LOSSES, depths, library)
    ]
    write_reads(folder, rng, molecules, 150)
    return tilings


def run(client, folder, has_scheme, *reads, fuse=True, **settings):
    primers, out = folder / "primers.bed" if has_scheme else None, folder / "out"
    settings |= {"primers": primers, "output": out, "gvcf": True, "skip": ["quality"]}
    gpf.germline(folder / "ref.fa", *reads, **settings).run(client, fuse=fuse)
    return out


def outcomes(tilings, out):
    """By contig and by the position of each true edit."""
    records, gvcf = (read_calls(out / name) for name in ("variants.vcf.gz", "s.g.vcf.gz"))
    found = {}
    for name, (reference, _, copies, _) in tilings.items():
        starts = {edit.start for copy in copies for edit in copy}
        verdicts = judge(reference, copies, records[name], gvcf[name])
        found[name] = {at: v.outcome for v in verdicts for at in starts if at in v.span}
    return found


@pytest.mark.parametrize(
    ("has_scheme", "library", "depths"),
    [
        (True, "paired", (20, 20, 20)),
        (False, "paired", (20, 20, 20)),
        pytest.param(True, "paired", (10, 150, 10), marks=pytest.mark.full),
        pytest.param(False, "paired", (10, 150, 10), marks=pytest.mark.full),
        pytest.param(True, "trimmed", (20, 20, 20), marks=pytest.mark.full),
        pytest.param(True, "single", (40, 40, 40), marks=pytest.mark.full),
    ],
)
def test_an_amplicon_that_may_lack_a_copy_is_unsure(client, tmp_path, has_scheme, library, depths):
    tilings = write_sample(tmp_path, depths=depths, library=library)
    reads = [tmp_path / "1.fq", tmp_path / "2.fq"][: 1 if library == "single" else 2]
    out = run(client, tmp_path, has_scheme, *reads, sample="s")
    found = outcomes(tilings, out)
    assert not [(name, at) for name in found for at in found[name] if found[name][at] == WRONG]
    assert {found[name][at] for name in LOSSES for at in (ON_LOST, ON_KEPT)} == {UNSURE}
    assert {*found["harmless"].values(), *found["no_variant"].values()} == {RIGHT}
    is_sure = callable_in(out, {name: tiling.reference for name, tiling in tilings.items()})
    for name in CONTIGS:
        assert is_sure[name][585:655].any() == (name not in LOSSES)
        if "long" not in name:  # those leave clips, which are doubted for some way around
            assert min(is_sure[name][335:395].mean(), is_sure[name][830:905].mean()) > 0.9


@pytest.mark.full
def test_a_haploid_has_no_copy_to_lose(client, tmp_path):
    tilings = write_sample(tmp_path)
    out = run(client, tmp_path, True, tmp_path / "1.fq", tmp_path / "2.fq", sample="s", ploidy=1)
    assert callable_in(out, {x: y.reference for x, y in tilings.items()})["snp"][585:655].all()


@pytest.mark.full
def test_on_a_plate_only_the_carrier_is_unsure_for_any_partitions(client, tmp_path):
    write_sample(tmp_path)
    write_sample(tmp_path / "other", is_carrier=False)
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("sample,fastq_1,fastq_2\ns,1.fq,2.fq\nt,other/1.fq,other/2.fq\n")
    found = []
    for length, fuse in ((10**6, True), (1000, False)):
        out = run(client, tmp_path, False, samplesheet=sheet, partition_length=length, fuse=fuse)
        found.append([vcf_records(out / name) for name in ("variants.vcf.gz", "s.g.vcf.gz")])
    assert found[0] == found[1]
    for name in LOSSES:
        record = records(out / "variants.vcf.gz")[name, ON_KEPT]
        assert record.samples["s"]["GQ"] < 20 <= record.samples["t"]["GQ"]


def amplicon_reads(start, end, count, bases=BASES):
    """The forward reads of some pairs."""
    return [line(start, "150M", mate=end, bases=bases)] * count


def is_second_marked(*others, own=BASES, poor=0):
    """Whether the second amplicon of SCHEME is, with `poor` of its reads at a low quality."""
    reads = parsed([*amplicon_reads(300, 625, 20, own), *others])
    reads.qual.values[: 150 * poor] = 10
    (made,) = without_primers([reads], [Amplified(SCHEME, 150, False)], GENOME)
    return bool(is_marked(made)[:20].all())


def test_the_evidence_for_a_dropout_and_against_it():
    def first(bases, count):
        return [line(250, "150M", 16, mate=100, bases=bases)] * count

    under, inside = with_snp(BASES, 310), with_snp(BASES, 350)
    mixed = *first(under, 5), *first(BASES, 5)
    assert is_second_marked(*mixed)
    assert not is_second_marked(*first(under, 10))  # both copies fare alike
    assert not is_second_marked(*first(under, 3), *first(BASES, 17))
    assert is_second_marked(*first(inside, 5), *first(BASES, 5))
    strays = [line(330, "60M", 16, mate=200, bases=x) for x in (inside, BASES)] * 5
    assert not is_second_marked(*strays)
    assert not is_second_marked(*mixed, *amplicon_reads(300, 625, 20, with_snp(BASES, 420)))
    for count, is_doubted in ((8, True), (9, False), (46, False), (47, True)):  # beside 20 with REF
        weakened = amplicon_reads(300, 625, count, with_snp(BASES, 420))
        assert is_second_marked(*mixed, *weakened) == is_doubted
    assert is_second_marked(*mixed, own=with_snp(BASES, 420), poor=8)  # these are no second allele


def test_another_programs_tag_is_no_mark_and_a_mark_is_set_once():
    theirs = "do:i:1", "do:Z:donor", "do:f:0.5", "do:A:y", "do:B:c,1", ""
    reads = parsed([line(100, "150M", tags=tag) for tag in theirs])
    assert not is_marked(reads).any()
    once = marked(reads, rows := np.array([0, 1, 5]))
    assert np.flatnonzero(is_marked(once)).tolist() == rows.tolist()
    assert marked(once, rows).tags.to_binary() == once.tags.to_binary()


@pytest.mark.parametrize("scheme", [SCHEME, None])
def test_a_sample_without_amplicons_has_no_marks(scheme):
    elsewhere = parsed([line(5000, "150M")] * 20)
    samples = elsewhere, elsewhere._replace(flag=elsewhere.flag | 4), elsewhere.take(np.arange(0))
    made = without_primers(samples, [Amplified(scheme, 150, False)] * 3, GENOME)
    assert [is_marked(reads).tolist() for reads in made] == [[False] * 20, [False] * 20, []]


def test_the_halo_holds_the_far_end_of_the_longest_neighbour():
    lines = []
    for start, bases in ((1000, BASES), (1390, BASES), (1390, with_snp(BASES, 1440))):
        mate = line(start + 300, "150M", 16, mate=start, bases=bases)
        lines += [*amplicon_reads(start, start + 450, 10, bases), *[mate] * 10]
    reads = parsed(lines)
    seen = reads.take(reads.pos <= 1000 + reach(150))
    (made,) = without_primers([seen], [Amplified(None, 150, False)], GENOME)
    assert is_marked(made)[:10].all()
