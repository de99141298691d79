"""Structural variants, as callers spell them, and against a plain version of the rules."""

import gzip
import random

import pandas as pd
import pytest

import gpfdask as gpf
from gpfdask.formats.structural_alleles import parse_allele, parse_info
from gpfdask_widgets import add_comparison_report
from tests.comparison.plain import compared, compared_lines, write_fasta, write_vcf
from tests.support import shared

BASES = "".join(random.Random(1).choices("ACGT", k=300_000))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("structural") / "ref.fa"
    return write_fasta(path, {"chr1": BASES, "chr2": BASES[:20_000], "HLA:1": BASES[:5000]})


def record(pos, alt, info=".", genotype="0/1", filters="PASS", qual="."):
    """On chr1, unless `pos` names a contig. ALT may be -N or +N, for bases deleted or inserted."""
    contig, _, pos = str(pos).rpartition(":")
    ref = BASES[int(pos) - 1 : int(pos) + (-int(alt) if alt[0] == "-" else 0)]
    alt = {"-": ref[0], "+": ref + "T" * int(alt[1:]) if alt[0] == "+" else ""}.get(alt[0], alt)
    return f"{contig or 'chr1'} {pos} v{pos} {ref} {alt} {qual} {filters} {info} GT {genotype}"


@pytest.fixture
def compare(client, reference, tmp_path):
    """Takes each side as "POS ALT [INFO [GT [FILTER [QUAL]]]] / ...", and BED as text."""

    def run(truth, calls, regions=None, **settings):
        sides = (
            [record(*one.split()) for one in side.split(" / ") if one] for side in (truth, calls)
        )
        return compared_lines(client, reference, tmp_path, *sides, regions, **settings)

    return run


def counts(comparison):
    return tuple(comparison.structural_summary.query("type == 'all'")[["tp", "fp", "fn"]].sum())


DEL, INV, DUP = (f"5000 <{kind}> END=6000" for kind in ("DEL", "INV", "DUP"))
JOINED = "5000 N[chr2:9001[ / chr2:9001 ]chr1:5000]N"
FOUND, MISSED, NEITHER = (1, 0, 0), (0, 0, 1), (0, 1, 1)
CASES = {
    "spelled out": (DEL, "5000 -1000", FOUND),
    "SVLEN of either sign": ("5000 <DEL> SVLEN=-1000", "5000 <DEL> SVLEN=1000", FOUND),
    "subtypes": (f"{DEL} / 9000 <DUP:TANDEM> END=9900", "5000 <CN0> END=6000", (1, 0, 1)),
    "copy number": (DUP, "5000 <CNV> SVTYPE=DUP;END=6000", FOUND),
    "another type": (DEL, INV, NEITHER),
    "a gap of 500": (DEL, "6500 <DEL> END=7500", FOUND),
    "a gap of 501": (DEL, "3499 <DEL> END=4499", NEITHER),
    "70% of the size": (DEL, "5000 <DEL> END=5700", FOUND),
    "under 70%": (DEL, "5000 <DEL> END=5699", NEITHER),
    "one to one": (DEL, f"{DEL} / 5010 <DEL> END=6010", (1, 1, 0)),
    "a short call may match": ("5000 -50", "5000 -35", FOUND),
    "but is not false": ("5000 -49", "7000 -49 / 8000 -50", (0, 1, 0)),
    "a duplication as an insertion": (DUP, "6000 +1000", FOUND),
    "an insertion of unknown length": ("5000 +300", "5020 <INS> END=5020", FOUND),
    "which is no duplication": (DUP, "5000 <INS>", NEITHER),
    "a mobile element": ("5000 +300", "4990 <INS:ME:ALU> SVLEN=281", FOUND),
    "the second of two alleles": (DEL, "5000 <DEL>,<DEL> SVLEN=100,1000;END=6000 0/2", FOUND),
    "a deletion as breakends": (DEL, "5000 N[chr1:6001[ / 6001 ]chr1:5000]N", FOUND),
    "a duplication as breakends": (DUP, "5001 ]chr1:6000]N / 6000 N[chr1:5001[", FOUND),
    "the one is not the other": (DUP, "5000 N[chr1:6001[ / 6001 ]chr1:5000]N", NEITHER),
    "an insertion as breakends": ("5000 +80", f"5000 N{'T' * 80}[chr1:5001[", FOUND),
    "an inversion as four breakends": (
        INV,
        "5000 N]chr1:6000] / 5001 [chr1:6001[N / 6000 N]chr1:5000] / 6001 [chr1:5001[N",
        FOUND,
    ),
    "as delly's two records": (INV, f"{INV};CT=3to3 / 5003 <INV> END=6003;CT=5to5", FOUND),
    "as Manta's, and false": ("", f"{INV};INV3 / {INV};INV5", (0, 1, 0)),
    "one junction twice": (INV, f"{INV};INV3 / 5003 <INV> END=6003;INV3", (1, 1, 0)),
    "a translocation from one end": (JOINED, "chr2:9001 ]1:5000]N", FOUND),
    "as <TRA>": (JOINED, "chr2:9000 <TRA> CHR2=chr1;END=5000;CT=5to3", FOUND),
    "joined another way": (JOINED, "5000 N]chr2:9000]", NEITHER),
    "an end 199 away": (JOINED, "5000 N[chr2:9200[", FOUND),
    "an end 200 away": (JOINED, "5000 N[chr2:9201[", NEITHER),
    "within its interval": (JOINED, "5300 N[chr2:9001[ CIPOS=-150,150", FOUND),
    "a reciprocal one is two": (f"{JOINED} / 5001 ]chr2:9000]N", JOINED, (1, 0, 1)),
    "a contig with a colon": ("5000 N[HLA:1:901[", "HLA:1:901 ]chr1:5000]N", FOUND),
    "no match across contigs": ("299900 <DEL> END=300000", "chr2:1 <DEL> END=101", NEITHER),
    "filtered": (f"{DEL} / {DUP} 0/1 Bad", f"{DEL} 0/1 LowQual", MISSED),
    "not in this sample": (DEL, f"{DEL} 0/0", MISSED),
    "not genotyped": (DEL, f"{DEL} ./.", FOUND),
}


@pytest.mark.parametrize(("truth", "calls", "expected"), CASES.values(), ids=CASES)
def test_true_false_and_missed(truth, calls, expected, compare):
    assert counts(compare(truth, calls)) == expected


def test_the_tables_and_the_report(client, reference, tmp_path):
    truth = "1000 -60 . 1/1 / 5000 <DEL> END=6000 / 9000 <INV> END=9300 / 12000 N[chr2:501["
    calls = "1002 -60 . 0/1 PASS 9 / 5000 <DEL> END=6000 1/1 Low / 9000 <INV> END=9310 1|0"
    calls += " / 100000 <DUP> END=200000 / 30 <CNV> END=900 / 40 <DEL> END=69 / 50 N[chr9:1["
    paths = [
        write_vcf(tmp_path / name, [record(*one.split()) for one in side.split(" / ")])
        for name, side in (("truth.vcf", truth), ("calls.vcf", calls))
    ]
    (start := tmp_path / "start.bed").write_text("chr1\t0\t2000\n")
    pipeline = gpf.compare(reference, *paths, out := tmp_path / "out", strata=start)
    add_comparison_report(pipeline, out / "report.html").run(client)
    assert (out / "structural_events.tsv").read_text().replace("\t", ",").splitlines()[1:] == [
        "chr1,1000,chr1,1060,DEL,60,tp,genotype,v1000,v1002,1/1,0/1,9.0,2",
        "chr1,5000,chr1,6000,DEL,1000,fn,filtered,v5000,v5000,0/1,1/1,,0",
        "chr1,9000,chr1,9300,INV,300,tp,,v9000,v9000,0/1,0/1,,10",
        "chr1,12000,chr2,500,BND,,fn,missed,v12000,,0/1,,,",
        "chr1,100000,chr1,200000,DUP,100000,fp,false,,v100000,,0/1,,",
    ]
    scores = pd.read_table(out / "structural.tsv").fillna({"stratum": ""})
    rows = scores.query("type == 'all'")[["stratum", "size", "tp", "fp", "fn", "wrong_genotype"]]
    assert rows.to_numpy().tolist() == [
        ["", "all", 2, 1, 2, 1],
        ["", "50-299", 1, 0, 0, 1],
        ["", "300-999", 1, 0, 0, 0],
        ["", "1-10 kb", 0, 0, 1, 0],
        ["", "100 kb+", 0, 1, 0, 0],
        ["start", "all", 1, 0, 0, 1],
    ]
    comparison = pipeline["comparison"].value
    total = comparison.structural_summary.iloc[-1]
    assert (total.precision, total.recall, total.concordance) == (2 / 3, 0.5, 0.5)
    assert " INV " in repr(comparison) and "indel" in repr(comparison)
    remarks = " ".join(comparison.notes())
    assert all(f"{end}: 1" in remarks for end in ("unclear", "30 bases left out", "their contig"))
    assert "66.666%" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("event", "spans"),
    [
        (DEL, [("chr1", 5000, 6000)]),
        ("5000 <INS> SVLEN=90", [("chr1", 4999, 5001)]),
        (JOINED, [("chr1", 4999, 5001), ("chr2", 8999, 9001)]),
    ],
)
def test_an_event_counts_if_the_regions_hold_it(event, spans, compare):
    def bed(before=0, after=0):
        *others, (contig, start, end) = spans
        rows = [*others, (contig, start + before, end - after)]
        return "".join("{}\t{}\t{}\n".format(*row) for row in rows)

    assert counts(compare(event, "", bed())) == MISSED
    for regions in bed(before=1), bed(after=1):
        found = compare(event, "", regions)
        assert "in the truth, structural variants outside the regions: 1" in found.notes()
        assert found.structural.empty


def test_only_the_chosen_samples_events_count(client, reference, tmp_path):
    genotypes = {1000: "0/1 0/0", 3000: "./. 1/1", 5000: "1 0/1"}
    lines = [record(pos, "<DEL>", "SVLEN=-99", both) for pos, both in genotypes.items()]
    both = write_vcf(tmp_path / "both.vcf", lines, "a b")
    found = compared(client, reference, both, both, truth_sample="a", sample="b")
    assert found.structural_events.cause.tolist() == ["missed", "false", "genotype"]
    assert "snp" not in repr(found)


def test_mantas_somatic_calls_as_they_are(client, tmp_path):
    """Two samples without genotypes, and mates that do not quite name each other's positions."""
    text = gzip.decompress(shared("data/assays/translocations/manta_calls.vcf.gz").read_bytes())
    text = text.replace(b"107653", b"3").replace(b"949", b"1")  # onto short contigs
    lines = [line for line in text.splitlines(True) if not line.startswith(b"##contig")]
    (calls := tmp_path / "manta.vcf").write_bytes(b"".join(lines))
    reference = write_fasta(tmp_path / "ref.fa", {"chr8": BASES[:9000], "chr11": BASES})
    events = ("chr8:3411 ]chr11:187872]N", "chr8:3520 N]chr11:175747]", "chr11:9 <DEL> END=99")
    truth = write_vcf(tmp_path / "truth.vcf", [record(*one.split()) for one in events])
    rows = compared(client, reference, truth, calls).structural_summary
    assert rows[["type", "tp", "fp", "fn"]].to_numpy().tolist()[:3] == [
        ["DEL", 0, 0, 1],
        ["INV", 0, 1, 0],
        ["BND", 2, 0, 0],
    ]


def test_a_spelled_allele_is_trimmed():
    allele = parse_allele("c", 10, "ACGGT" + "A" * 60 + "TT", "ACGCTT", parse_info("SVLEN=-61"))
    assert allele[:6] == ("DEL", "c", 12, "c", 74, 61)


def plainly_matched(truth, calls):
    """Events are (position, type, size). Try all pairs, and take the most similar first."""
    pairs = []
    for one in truth:
        for other in calls:
            (_, kind, size), (_, other_kind, other_size) = one, other
            a, b = (range(pos, pos + size * (kind != "INS")) for pos, kind, size in (one, other))
            ratio = min(size, other_size) / max(size, other_size)
            is_type = kind == other_kind or {kind, other_kind} == {"DUP", "INS"}
            if is_type and ratio >= 0.7 and a.start - 500 <= b.stop and b.start - 500 <= a.stop:
                apart = abs(a.start - b.start) + abs(a.stop - b.stop)
                a, b = (
                    set(span or range(pos - size // 2, pos + size // 2))
                    for span, (pos, _, size) in ((a, one), (b, other))
                )
                pairs.append((-ratio - len(a & b) / max(len(a), len(b)), apart, other, one))
    matched = {}
    for *_, other, one in sorted(pairs):
        if one not in matched and other not in matched.values():
            matched[one] = other
    return {(f"v{one[0]}", f"v{other[0]}") for one, other in matched.items()}


@pytest.mark.parametrize("seed", range(3))
def test_crowded_events_are_paired_as_a_plain_version_does(seed, compare):
    rng = random.Random(seed)
    sides = [
        [
            (pos, rng.choice(("DEL", "DUP", "INS", "INV")), int(50 * 60 ** rng.random()))
            for pos in rng.sample(range(1000, 20_000), 250)
        ]
        for _ in range(2)
    ]
    texts = (" / ".join(f"{p} <{kind}> SVLEN={size}" for p, kind, size in own) for own in sides)
    found = compare(*texts).structural_events.query("verdict == 'tp'")
    assert set(zip(found.truth_id, found.calls_id, strict=True)) == plainly_matched(*sides)
    assert len(found) > 100
