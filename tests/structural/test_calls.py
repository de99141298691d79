"""One family with events of every kind, from FASTQ to both VCFs."""

import itertools

import pytest

import gpfdask as gpf
from gpfdask.workflows import simulation
from tests.caller.assays import changed
from tests.caller.people import callable_in, genome
from tests.structural.rearranged import (
    Planted,
    copies,
    haplotype,
    matches,
    passing,
    records,
    sequence,
    sheet,
    turned,
)
from tests.support import cli, tool, vcf_records

PARTS = genome(1, chr1=96_000, chr2=16_000, new=1200)
NEW = PARTS.pop("new")
ELEMENT, REPEAT = PARTS["chr2"][3000:3300], PARTS["chr1"][60_000:60_200]
CHR1 = PARTS["chr1"][:62_500] + REPEAT + PARTS["chr1"][62_700:]
CONTIGS = {"chr1": CHR1, "chr2": PARTS["chr2"]}

HETEROZYGOUS = Planted("DEL", 10_000, 14_000)
EXACT = [
    Planted("DEL", 2000, 7000, 2),
    HETEROZYGOUS,
    Planted("DEL", 17_000, 17_250, 1, NEW[:11]),
    Planted("DUP", 20_000, 25_000),
    Planted("DUP", 28_000, 28_900, 2, NEW[20:27]),
    Planted("INV", 32_000, 35_000),
    Planted("INV", 38_000, 38_150, 2),
]
NOVEL = Planted("INS", 41_000, 41_000, 1, NEW[100:1100])
MOBILE = Planted("INS", 44_000, 44_000, 1, turned(ELEMENT + b"A" * 20) + CHR1[43_986:44_000])
BETWEEN_REPEATS = Planted("DEL", 60_000, 62_500)
SIZES = 50, 120, 300, 301, 400
LADDER = [
    Planted(kind, start, start + size * (kind != "INS"), 1, NEW[-size:] * (kind == "INS"))
    for start, (kind, size) in zip(
        itertools.count(65_000, 1700), itertools.product(("DEL", "DUP", "INS"), SIZES)
    )
]
EVENTS = [*EXACT, NOVEL, MOBILE, BETWEEN_REPEATS, *LADDER]
CUT, OTHER_CUT = 93_000, 10_000  # of a balanced translocation
UNDER_DELETION, ELSEWHERE = 12_000, 50_000  # SNPs


@pytest.fixture(scope="module")
def run(client, tmp_path_factory):
    """The folder of a run on a carrier of all the events, and on somebody with none."""
    folder = tmp_path_factory.mktemp("family")
    reference, chr2 = simulation.write_fasta(folder / "ref.fa", CONTIGS), CONTIGS["chr2"]
    one = haplotype(CHR1[:CUT], EVENTS)
    other = haplotype(changed(CHR1, UNDER_DELETION, ELSEWHERE), EVENTS, 1)
    swapped = one + chr2[OTHER_CUT:], chr2[:OTHER_CUT] + CHR1[CUT:]
    sequence(folder, "carrier", [*swapped, other, chr2], 18)
    sequence(folder, "plain", CONTIGS.values(), 20)
    samples, out = sheet(folder, carrier=0, plain=0), folder / "out"
    pipeline = gpf.germline(reference, samplesheet=samples, output=out, keep="bam", gvcf=True)
    pipeline.run(client)
    with client.as_current():
        assert pipeline["structural"].to_pandas().id.tolist() == [
            record.id for record in records(out / "structural.vcf.gz")
        ]
    return out


def found(run, event, slack=30):
    (record,) = (r for r in passing(run / "structural.vcf.gz") if matches(r, event, slack))
    assert (copies(record), record.samples["plain"]["GT"]) == (event.copies, (0, 0))
    return record


@pytest.mark.parametrize("event", EXACT, ids=lambda event: f"{event.kind}{event.start}")
def test_an_event_is_assembled_to_the_base(run, event):
    record = found(run, event)
    added = record.info.get("SVINSSEQ", "").encode()
    called = Planted(event.kind, record.pos, record.stop, 1, added)
    assert haplotype(CHR1, [called]) == haplotype(CHR1, [event])
    assert abs(record.info["SVLEN"]) == record.stop - record.pos
    assert record.ref.encode() == CHR1[record.start : record.pos] and "IMPRECISE" not in record.info
    if step := {"DEL": -1, "DUP": 1}.get(event.kind):
        assert [sample["CN"] for sample in record.samples.values()] == [2 + step * event.copies, 2]
    assert record.samples["carrier"]["SR"][1] >= 5 and record.samples["plain"]["SR"][1] == 0


def test_a_long_insertion_has_its_two_ends(run):
    record = found(run, NOVEL)
    left, right = (record.info[f"{side}_SVINSSEQ"].encode() for side in ("LEFT", "RIGHT"))
    whole = haplotype(CHR1, [NOVEL])
    assert whole[record.pos :].startswith(left[:50]) and len(left) >= 50 <= len(right)
    assert whole[: record.pos + len(NOVEL.added)].endswith(right[-50:])


def test_a_mobile_element_is_one_insertion_and_no_translocation(run):
    assert "LEFT_SVINSSEQ" in found(run, MOBILE).info
    assert not [
        r for r in records(run / "structural.vcf.gz") if r.contig == "chr2" and r.pos < 9000
    ]


def test_a_deletion_between_repeats_has_their_length_as_its_interval(run):
    record = found(run, BETWEEN_REPEATS, 250)
    low, high = record.info["CIPOS"]
    assert record.pos + low <= 60_100 <= record.pos + high
    assert record.info["SVLEN"] == pytest.approx(-2500, abs=80)


def test_a_translocation_is_two_pairs_of_breakends(run):
    ends = {r.id: r for r in passing(run / "structural.vcf.gz") if r.info["SVTYPE"] == "BND"}
    assert sorted((r.contig, r.alts[0][0] in "ACGT") for r in ends.values()) == list(
        itertools.product(CONTIGS, (False, True))
    )
    for record in ends.values():
        mate = ends[record.info["MATEID"]]
        assert f"{mate.contig}:{mate.pos}" in record.alts[0] and copies(record) == 1
        assert abs(record.pos - (CUT if record.contig == "chr1" else OTHER_CUT)) <= 5


def test_each_size_passes_in_just_one_file_and_nothing_else_does(run):
    small, large = (passing(run / f"{name}.vcf.gz") for name in ("variants", "structural"))
    for event in LADDER:
        growth = len(event.spelled(CHR1)) - (event.end - event.start)
        lengths = [len(r.alts[0]) - len(r.ref) for r in small if abs(r.pos - event.start) < 500]
        lengths += [r.info.get("SVLEN", growth) for r in large if matches(r, event)]
        assert lengths == [growth], event
    snps = [record.start for record in small if len(record.ref) == len(record.alts[0])]
    assert snps == [UNDER_DELETION, ELSEWHERE]
    assert len(small) + len(records(run / "structural.vcf.gz")) == len(snps) + len(EVENTS) + 4


def test_nothing_is_sure_inside_a_heterozygous_deletion(run):
    inside = slice(HETEROZYGOUS.start, HETEROZYGOUS.end)
    qualities = {r.start: r.samples["carrier"]["GQ"] for r in records(run / "variants.vcf.gz")}
    assert qualities[UNDER_DELETION] < 20 <= qualities[ELSEWHERE]
    is_callable = callable_in(run, CONTIGS)["chr1"]
    assert not is_callable[inside].any() and is_callable[14_200:16_000].mean() > 0.9
    carrier, plain = (
        [
            record.samples[0]["GQ"]
            for record in records(run / f"{name}.g.vcf.gz")
            if record.contig == "chr1" and record.stop > inside.start and record.start < inside.stop
        ]
        for name in ("carrier", "plain")
    )
    assert max(carrier) < 20 <= max(plain)


def test_bcftools_reads_it_by_its_index(run):
    path = run / "structural.vcf.gz"
    assert (
        tool("bcftools", "query", "-r", "chr1:12000", "-f", "%SVTYPE[ %CN]", path).strip()
        == "DEL 1 2"
    )
    tool(
        "bcftools",
        "norm",
        "--check-ref",
        "e",
        "-f",
        run.parent / "ref.fa",
        "-Ou",
        "-o",
        run.parent / "checked.bcf",
        path,
    )


@pytest.mark.parametrize(("length", "fuse"), [(3000, True), (40_000, False)])
def test_the_records_do_not_depend_on_the_partitions(run, client, tmp_path, length, fuse):
    paths = {name: tmp_path / f"{name}.vcf.gz" for name in ("variants", "structural")}
    reads = [run / "carrier.bam", run / "plain.bam"]
    options = {"structural": paths["structural"], "partition_length": length}
    pipeline = gpf.call(run.parent / "ref.fa", reads, paths["variants"], **options)
    assert (pipeline.run(client, fuse=fuse).plan.shuffles == 1) == fuse
    for path in paths.values():
        assert vcf_records(path) == vcf_records(run / path.name)


def test_intervals_keep_the_events_that_touch_them(run, client, tmp_path):
    (tmp_path / "genes.bed").write_text("chr1\t12000\t12100\nchr2\t9950\t10050\n")
    options = {"structural": (path := tmp_path / "s.vcf"), "intervals": tmp_path / "genes.bed"}
    gpf.call(run.parent / "ref.fa", run / "carrier.bam", **options).run(client)
    assert [record.info["SVTYPE"] for record in records(path)] == ["DEL", *["BND"] * 4]


def test_alignments_of_bwa_without_mate_tags_give_the_same_events(run, tmp_path):
    reference = simulation.write_fasta(tmp_path / "ref.fa", CONTIGS)
    tool("bwa", "index", reference)
    reads, group = sorted(run.parent.glob("carrier_?.fq")), r"@RG\tID:a\tSM:carrier"
    tool("bwa", "mem", "-R", group, "-o", tmp_path / "all.sam", reference, *reads)
    tool("samtools", "view", "-x", "MC", "-x", "MQ", "-o", tmp_path / "a.bam", tmp_path / "all.sam")
    cli("call", "-r", reference, "a.bam", "-o", "v.vcf", "--structural", "s.vcf", cwd=tmp_path)
    called = passing(tmp_path / "s.vcf")
    for event in *EXACT, NOVEL, MOBILE, BETWEEN_REPEATS:
        assert [copies(r) for r in called if matches(r, event, 250)] == [event.copies], event
    assert sum(record.info["SVTYPE"] == "BND" for record in called) == 4


def test_it_can_be_skipped(sample, tmp_path):
    reads = sample.reference, sample.first, sample.second
    usual, skipped = (gpf.germline(*reads, output=tmp_path, skip=x) for x in ([], ["structural"]))
    assert "write structural" in usual.processes
    assert not [name for name in skipped.processes if "structural" in name]
