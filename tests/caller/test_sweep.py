"""A slice of benchmarks/sweep.py, and the scorer that it rests on."""

import pytest

from tests.support import ROOT

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    import sweep
    from sweep_sample import Setup
    from sweep_score import RIGHT, UNSURE, WRONG, Edit, is_true, judge, read_calls, read_deletions

#            0         1         2         3
#            1234567890123456789012345678901234567890
REFERENCE = "GATTCGCTAGCACACACATGGTCAAGCTTGACCGTATGCA"
HEADER = """##fileformat=VCFv4.2
##contig=<ID=c>
##FILTER=<ID=Bad,Description="">
##INFO=<ID=END,Number=1,Type=Integer,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">
##FORMAT=<ID=PS,Number=1,Type=Integer,Description="">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts
"""
SNP, MNP, LOST_UNIT = [[Edit(4, 5, "T")], []], [[Edit(4, 6, "TA")], []], [[Edit(14, 16, "")], []]
MNP_AND_SNP = [[Edit(4, 6, "TA"), Edit(11, 12, "T")], []]
MNP_AS_INDELS = ["4 T TTA PASS 0|1:99:4", "4 TCG T PASS 0|1:99:4"]
TWO_GAINS = [[Edit(10, 10, "CA")], [Edit(10, 10, "CACA")]]


def outcomes(folder, truth, records, doubted=None):
    """Records are "POS REF ALT FILTER GT:GQ:PS". Blocks are sure, but at the POS `doubted`."""
    blocks = [f"{n} N <NON_REF> . 0/0:{19 if n == doubted else 20}" for n in range(1, 41)]
    calls = []
    for name, lines in (("vcf", records), ("g.vcf", blocks)):
        rows = ("c\t{}\t.\t{}\t{}\t.\t{}\t.\tGT:GQ:PS\t{}\n".format(*x.split()) for x in lines)
        (path := folder / f"calls.{name}").write_text(HEADER + "".join(rows))
        calls.append(read_calls(path)["c"])
    return [verdict.outcome for verdict in judge(REFERENCE, truth, *calls)]


@pytest.mark.parametrize(
    ("truth", "records", "doubted", "expected"),
    [
        (SNP, ["5 C T PASS 0/1:20"], None, [RIGHT]),
        (SNP, ["5 C T PASS 0/1:19"], None, [UNSURE]),
        (SNP, ["5 C T Bad 1/1:99"], None, [UNSURE]),
        (SNP, ["5 C T PASS 1/1:20"], None, [WRONG]),
        (SNP, ["5 C G PASS 0/1:99"], 5, [WRONG]),
        (SNP, [], None, [WRONG]),
        (SNP, [], 5, [UNSURE]),
        (SNP, [], 6, [WRONG]),
        (SNP, ["5 C T PASS 0/1:99", "35 T A PASS 0/1:99"], None, [RIGHT, WRONG]),
        (MNP, ["5 CG TA PASS 0/1:99"], None, [RIGHT]),
        (MNP, ["5 C T PASS 0|1:99:5", "6 G A PASS 0|1:99:5"], None, [RIGHT]),
        (MNP, ["5 C T PASS 0|1:99:5", "6 G A PASS 1|0:99:5"], None, [WRONG]),
        (MNP, ["5 C T PASS 0/1:99"], None, [WRONG]),
        (MNP, ["5 C T PASS 0/1:99"], 6, [UNSURE]),
        (MNP_AND_SNP, MNP_AS_INDELS, 12, [UNSURE]),
        (MNP_AND_SNP, MNP_AS_INDELS, None, [WRONG]),
        (LOST_UNIT, ["10 GCA G PASS 0/1:99"], None, [RIGHT]),
        (LOST_UNIT, ["15 CACAT CAT PASS 1/0:99"], None, [RIGHT]),
        (LOST_UNIT, ["10 GCACA G PASS 0/1:99"], 16, [WRONG]),
        (LOST_UNIT, [], 10, [UNSURE]),
        (LOST_UNIT, [], 14, [WRONG]),
        (TWO_GAINS, ["10 G GCACA,GCA PASS 1/2:99"], None, [RIGHT]),
        (TWO_GAINS, ["10 G GCA PASS 1/1:99", "18 A ACA PASS 0/1:99"], None, [RIGHT]),
        (TWO_GAINS, ["10 G GCA PASS 1/1:99"], None, [WRONG]),
        (TWO_GAINS, ["10 G GCA PASS 0/1:99"], None, [WRONG]),
    ],
)
def test_the_scorer_judges_what_is_spelled(tmp_path, truth, records, doubted, expected):
    assert outcomes(tmp_path, truth, records, doubted) == expected


def test_a_precise_structural_deletion_is_spelled(tmp_path):
    fields = [("SVTYPE", 1, "String"), ("SVINSSEQ", 1, "String"), ("IMPRECISE", 0, "Flag")]
    lines = ('##INFO=<ID={},Number={},Type={},Description="">\n'.format(*own) for own in fields)
    row = "c\t4\t.\tT\t<DEL>\t.\tPASS\tSVTYPE=DEL;END=30;{}\tGT:GQ\t0/1:{}\n"
    rows = [row.format(*own) for own in [("SVINSSEQ=A", 20), ("SVINSSEQ=A", 19), ("IMPRECISE", 99)]]
    header = HEADER.replace("#CHROM", "".join(lines) + "#CHROM")
    (path := tmp_path / "structural.vcf").write_text(header + "".join(rows))
    (call,) = read_deletions(path)["c"]
    carrier = [Edit(4, 29, ""), Edit(29, 30, "A")]
    assert is_true(REFERENCE, [carrier, carrier[1:]], call)
    assert not is_true(REFERENCE, [carrier, carrier], call)
    assert not is_true(REFERENCE, [carrier[:1], []], call)


SLICE = [
    (Setup(), 100),
    (Setup(read_length=75, ploidy=1), 30),
    (Setup(library="short insert", divergence=0.01), 30),
    (Setup(library="amplicon", depth=200, ploidy=4), 30),
    (Setup(library="RAD", depth=10, read_length=250), 30),
]


@pytest.fixture(scope="module")
def results(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    runs = (sweep.run(client, folder / sweep.name_of(s), s, count, seed=1) for s, count in SLICE)
    return [result for run in runs for result in run]


def share(results, outcome):
    return sum(result.verdict.outcome == outcome for result in results) / len(results)


def test_few_planted_variants_are_confidently_wrong(results):
    assert share(results, WRONG) <= 0.005


def test_from_30x_most_that_a_read_spans_are_right(results):
    assert share([r for r in results if r.is_spanned and r.setup.depth >= 30], RIGHT) >= 0.99


def test_nothing_is_confidently_wrong_elsewhere(results):
    assert [v for result in results for v in result.elsewhere if v.outcome == WRONG] == []
