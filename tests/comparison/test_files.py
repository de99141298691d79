"""The conventions, on VCFs as callers write them."""

import gzip
import re

import pandas as pd
import pytest

import gpfdask as gpf
from gpfdask_widgets import add_comparison_report
from tests import scorer
from tests.comparison.plain import compared, compared_lines, counts, line, write_fasta, write_vcf
from tests.qc.libraries import Library
from tests.support import ROOT, cli, copy_reference, shared, tool

#                    1         2         3         4
#           1234567890123456789012345678901234567890
SEQUENCE = "GATCCGTTTTTTAAAAACGACACACGTCAGGCTANCGATC"
REST = "GTCATGCA" * 300


@pytest.fixture
def reference(tmp_path):
    return write_fasta(tmp_path / "ref.fa", {"chr1": SEQUENCE + REST, "chr2": "AACGT"})


@pytest.fixture
def compare(client, reference, tmp_path):
    """Takes each side as "POS REF ALT GT [QUAL [FILTER]]; ..." on chr1, and BED as text."""

    def run(truth, calls, regions=None, **settings):
        sides = (
            [line("chr1", *one.split()) for one in side.split(";") if one]
            for side in (truth, calls)
        )
        return compared_lines(client, reference, tmp_path, *sides, regions, **settings)

    return run


CASES = {
    "no records": ("", "", (0, 0, 0)),
    "no calls": ("3 T C 0/1", "", (0, 0, 1)),
    "a wrong genotype": ("3 T C 0/1", "3 T C 1/1", (0, 1, 1)),
    "one of two alleles": ("3 T C,G 1/2", "3 T A,G 1/2", (1, 1, 1)),
    "split alleles": ("6 GTT G,GT 1/2", "6 GTT G 1/0;6 GTT GT ./1", (2, 0, 0)),
    "an MNP with one wrong base": ("2 A C 0/1;3 T G 0/1", "2 AT CC 0/1", (1, 1, 1)),
    "one SNP in two alleles": ("2 A C 1/1;3 T G 0/1", "2 AT CT,CG 1/2", (2, 0, 0)),
    "a complex allele": ("2 A C 0/1;3 TC T 0/1", "2 ATC CT 0/1", (2, 0, 0)),
    "that beside a false call": ("2 A C 0/1;3 TC T 0/1", "2 ATC CT 0/1;6 G A 0/1", (2, 1, 0)),
    "a SNP as two indels": ("13 A T 1/1", "6 G GT 0/1;12 TA T 0/1;13 A T 0/1", (1, 0, 0)),
    "an insertion and a SNP as one": ("2 A AG 1/1;3 T G 1/1;6 G C 1/1", "2 AT AGG 1/1", (2, 0, 1)),
    "two indels as one": ("6 GT G 1/1;10 TT T 1/1", "6 GTT G 1/1", (1, 0, 0)),
    "two alleles are not one haplotype": ("3 T GA 0/1", "3 T G,TA 1/2", (0, 2, 1)),
    "nor are two lengths of a repeat": ("6 GT G 0/1", "6 GTT G 1/0;6 G GT 0/1", (0, 2, 1)),
    "a SNP on the padding base": ("13 AA C 1/1", "13 A C 1/1;13 AA A 1/1", (1, 0, 0)),
    "records that contradict": ("2 ATC A 1/1;3 T G 1/1", "2 ATC A 1/1;3 T G 1/1", (2, 0, 0)),
    "a spanning deletion": ("2 ATC A 0/1;3 T G 0/1", "2 ATC A 0/1;3 T G,* 1/2", (2, 0, 0)),
    "haploid for homozygous": ("3 T C 1;5 C G 1", "3 T C 1/1;5 C G 0/1", (1, 1, 1)),
    "tetraploid": ("3 T C 0/0/1/1;5 C G 0/0/0/1", "3 T C 1/0/1/0;5 C G 0/1/1/1", (1, 1, 1)),
    "half calls": ("3 T C 0/1;5 C G 1/1", "3 T C ./1;5 C G 1|.", (1, 1, 1)),
    "no genotype": ("3 T C 0/1;5 C G 0/1", "3 T C ./.;5 C G .;6 G A 0/0;7 T . 0/0", (0, 0, 2)),
    "a gVCF": ("3 T C 0/1", "1 G <NON_REF> 0/0;3 T C,<NON_REF> 0/1;4 C <*> 0/0", (1, 0, 0)),
    "filters": ("3 T C 0/1 . .;5 C G 0/1 . Bad", "3 T C 0/1 9 Low;6 G A 0/1 9 Low", (0, 0, 1)),
    "an ambiguous base": ("35 A C 0/1", "35 n c 0/1", (1, 0, 0)),
    "a record twice": ("3 T C 0/1", "3 T C 0/1;3 T C 0/1", (1, 0, 0)),
    "a record for each copy": ("3 T C 1/1", "3 T C 0|1;3 T C 1|0", (1, 0, 0)),
}


@pytest.mark.parametrize(("truth", "calls", "expected"), CASES.values(), ids=CASES)
def test_true_false_and_missed(truth, calls, expected, compare):
    assert counts(compare(truth, calls)) == expected


def test_each_error_is_listed_with_its_cause(compare, tmp_path):
    truth = "1 GA A 1/1;3 T C 0/1;5 C G 0/1;23 CAC C 0/1"
    found = compare(truth, "3 T C 1/1 30;5 C G 0/1 2.5 Low;11 T TT 1 7", output=tmp_path / "out")
    assert (tmp_path / "out/errors.tsv").read_text().replace("\t", ",").splitlines() == [
        "contig,pos,ref,alt,type,error,cause,truth_gt,calls_gt,qual,record_pos,unsure",
        "chr1,1,GA,A,indel,fn,missed,1/1,,,1,False",
        "chr1,3,T,C,snp,fn,genotype,0/1,1/1,30.0,3,False",
        "chr1,3,T,C,snp,fp,genotype,0/1,1/1,30.0,3,False",
        "chr1,5,C,G,snp,fn,filtered,0/1,,2.5,5,False",
        "chr1,6,G,GT,indel,fp,false,,1,7.0,11,False",
        "chr1,19,GAC,G,indel,fn,missed,0/1,,,23,False",
    ]
    assert found.summary.wrong_genotype.tolist() == [1, 0]


def test_what_is_left_out_is_counted(compare):
    long = "A" * 1000
    calls = [
        "2 A <DEL> 0/1 9;3 T T[chr2:1[ 0/1 9;4 C C. 0/1 9;5 C G,<NON_REF> 1/2;6 G A ./.",
        f"7 T A ./1 9;7 T A ./1 9;8 T A 0/1 9 Low;30 G G{long} 0/1 9;31 G GA{long} 0/1 9",
    ]
    found = compare("100 A G 0/1", ";".join(calls), regions="chr1\t0\t40\n")
    assert counts(found) == (0, 3, 0)
    assert found.notes() == [
        "in the truth, variants outside the regions: 1",
        "in the calls, alleles left out, since they are filtered: 1",
        "in the calls, symbolic alleles and breakends left out, since their type or extent is"
        " unclear: 3",
        "in the calls, alleles of over 1,000 bases left out of the small variants: 1",
        "in the calls, alleles left out, since they repeat an earlier record: 1",
        "in the calls, structural variants outside the regions: 1",
        "in the calls, records whose genotype is missing: 1",
        "in the calls, half calls, whose missing copies count as the reference: 2",
        "in the calls, alleles without QUAL, which pass any threshold: 1",
        "the truth has no variant in the regions; is it the right file and sample?",
    ]


def test_an_indel_matches_from_one_end_of_a_long_repeat_to_the_other(compare):
    unit = REST[:8]
    found = compare(f"48 A A{unit} 0/1", f"2048 A A{unit} 0/1", partition_length=500)
    assert counts(found) == (1, 0, 0)


@pytest.mark.parametrize(
    ("record", "span"),
    [("3 T C", (2, 3)), ("3 TCC T", (3, 5)), ("3 T TG", (2, 4)), ("11 TT T", (6, 7))],
)
def test_a_variant_counts_if_the_regions_hold_all_that_it_changes(record, span, compare):
    start, end = span
    pieces = "".join(f"1\t{at}\t{at + 1}\n" for at in range(start, end))
    assert counts(compare("", f"{record} 0/1", pieces)) == (0, 1, 0)
    for regions in f"chr1\t0\t{end - 1}\n", f"chr1\t{start + 1}\t40\n":
        assert counts(compare("", f"{record} 0/1", regions)) == (0, 0, 0)


def test_matches_cross_the_edges_of_the_regions(compare):
    snp, indels = "13 A T 1/1", "6 G GT 1/1;16 AA A 1/1"
    assert counts(compare(snp, indels, "chr1\t0\t10\n")) == (0, 0, 0)
    assert counts(compare(indels, snp, "chr1\t0\t10\n")) == (1, 0, 0)


def test_strata_are_files_and_lengths(compare, tmp_path):
    (tmp_path / "=start.bed.gz").write_bytes(gzip.compress(b"chr1\t0\t4\n"))
    insertions = [f"{n * 80} A A{'C' * size} 0/1" for n, size in enumerate((5, 6, 15, 16), 1)]
    truth = ";".join(["3 T C 0/1;5 C G 0/1;6 GTTTTTT G 0/1", *insertions])
    settings = {"strata": tmp_path / "=start.bed.gz", "output": tmp_path / "out"}
    compare(truth, "3 T C 0/1;2 A G 0/1;1 G C 0/1;28 CA T 0/1", "chr1\t1\t999\n", **settings)
    strata = pd.read_csv(tmp_path / "out/strata.tsv", sep="\t")
    assert strata[["stratum", "type", "tp", "fp", "fn"]].to_numpy().tolist() == [
        ["deletion 1-5", "indel", 0, 0, 0],
        ["deletion 6-15", "indel", 0, 0, 1],
        ["deletion 16+", "indel", 0, 0, 0],
        ["insertion 1-5", "indel", 0, 0, 1],
        ["insertion 6-15", "indel", 0, 0, 2],
        ["insertion 16+", "indel", 0, 0, 1],
        ["complex", "indel", 0, 1, 0],
        ["'=start", "snp", 1, 1, 0],
        ["'=start", "indel", 0, 0, 0],
    ]
    assert strata.precision[7] == 0.5 and strata.recall[7] == 1 and strata.recall.isna()[8]


def test_the_curve_is_what_each_threshold_gives(compare):
    truth = "3 T C 0/1;13 A T 1/1;28 C G 0/1;30 G A 0/1"
    calls = "3 T C 0/1 129.9;6 G GT 1/1 20;16 AA A 1/1 50;28 C G 0/1 .;32 C G 0/1 3.5"
    curve = compare(truth, calls).curve.query("type == 'snp'")
    assert curve.min_qual.tolist() == [0, 3, 20, 120]
    assert (curve.tp.tolist(), curve.fp.tolist()) == ([3, 3, 3, 2], [1, 1, 0, 0])
    for point in curve.itertuples():
        snps = compare(truth, calls, min_qual=point.min_qual).summary.iloc[0]
        assert (snps.tp, snps.fp, snps.fn) == (point.tp, point.fp, point.fn)


def test_filtered_calls_count_on_request(compare):
    truth = "3 T C 0/1;5 C G 0/1 . Bad"
    assert counts(compare(truth, "3 T C 0/1 9 Low", keep_filtered=True)) == (1, 0, 0)


@pytest.mark.parametrize(("samples", "rest"), [("", ""), ("tumour", " DP 30")])
def test_without_genotypes_alleles_are_compared(samples, rest, client, reference, tmp_path):
    truth = [line("chr1", *one.split()) for one in ("2 A C 0/1", "3 TC T 0/1", "30 G A 1/1")]
    calls = [f"chr1 {site} . . .{rest}" for site in ("2 . ATC CT", "30 . G A,T", "31 . G .")]
    paths = write_vcf(tmp_path / "t.vcf", truth), write_vcf(tmp_path / "c.vcf", calls, samples)
    found = compared(client, reference, *paths)
    assert counts(found) == (3, 1, 0)
    assert "in the calls, alleles without GT, which match any genotype: 3" in found.notes()


def test_samples_are_chosen_by_name(client, reference, tmp_path):
    trio = write_vcf(tmp_path / "trio.vcf", [line("chr1", 3, "T", "C", "0/0 1/1 0/1")], "a b c")
    one, other = (
        write_vcf(tmp_path / f"{name}.vcf", [line("chr1", 3, "T", "C", "0/1")], name)
        for name in "cx"
    )
    assert counts(compared(client, reference, one, trio)) == (1, 0, 0)
    assert counts(compared(client, reference, other, trio, sample="b")) == (0, 1, 1)
    assert counts(compared(client, reference, trio, trio, sample="b")) == (1, 0, 0)
    assert counts(compared(client, reference, trio, other, truth_sample="a")) == (0, 1, 0)
    with pytest.raises(gpf.InputError, match="samples 'a', 'b', 'c'; choose one with --sample"):
        compared(client, reference, other, trio)
    with pytest.raises(gpf.InputError, match="choose one with --truth-sample"):
        compared(client, reference, trio, trio)
    with pytest.raises(gpf.InputError, match=r"no sample 'b' \(--sample\), but 'c'"):
        compared(client, reference, trio, one, sample="b")


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("3 TCA T 0/1", r"line 3 .*REF differs from the reference, which has C at 5"),
        ("9999 A T 0/1", "outside its contig"),
        ("0 G T 0/1", "outside its contig"),
        ("3 - T 0/1", "REF is not made of bases"),
        ("3 T - 0/1", "ALT is neither bases"),
        ("3 T C 0/2", "GT names an allele that ALT does not have"),
        ("3 T C het", "GT is not a genotype"),
        ("3 T C 0/1 3,5", "QUAL is no number"),
    ],
)
def test_a_faulty_record_is_named_and_nothing_is_written(record, message, compare, tmp_path):
    with pytest.raises(gpf.InputError, match=rf"calls\.vcf.*{message}"):
        compare("", record, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_contigs_that_the_reference_lacks(client, reference, tmp_path):
    known, decoy = line("2", 1, "AA", "A", "1/1"), line("decoy", 3, "T", "C", "0/1")
    both = write_vcf(tmp_path / "both.vcf", [known, decoy])
    found = compared(client, reference, write_vcf(tmp_path / "truth.vcf", [known]), both)
    assert counts(found) == (1, 0, 0)
    assert (
        "in the calls, alleles left out, since the reference lacks their contig: 1" in found.notes()
    )
    with pytest.raises(gpf.InputError, match="the reference has no contig 'decoy'"):
        compared(client, reference, both, write_vcf(tmp_path / "decoy.vcf", [decoy]))
    longer = write_vcf(tmp_path / "longer.vcf", [known], header=["##contig=<ID=2,length=6>"])
    with pytest.raises(gpf.InputError, match="another reference"):
        compared(client, reference, both, longer)


def test_regions_may_be_of_more_contigs_than_the_reference_and_strata_empty(compare, tmp_path):
    (none := tmp_path / "none.bed").touch()
    (other := tmp_path / "other.bed").write_text("chr7\t0\t9\n")
    truth, regions = "3 T C 0/1;5 C G 0/1", "chr1\t0\t4\nchr7\t0\t9\n"
    found = compare(truth, truth, regions, strata=[none, other])
    assert counts(found) == (1, 0, 0)
    assert found.strata.set_index("stratum").tp[["none", "other"]].tolist() == [0] * 4
    with pytest.raises(gpf.InputError, match="no interval on a contig"):
        compare(truth, truth, "chr7\t0\t9\n")


def test_blocks_without_a_genotype_are_no_remark(client, reference, tmp_path):
    block = "chr1\t1\t.\tG\t<*>\t0\t.\tEND=9\tGQ:DP\t90:30"  # as freebayes writes them
    calls = write_vcf(tmp_path / "calls.vcf", [block])
    assert compared(client, reference, calls, calls).remarks.empty


def test_the_results_of_a_run_are_spared(client, compare, tmp_path):
    (tmp_path / "run").mkdir()
    library = Library(tmp_path / "run", {"a": 1500})
    library.add("a", 0, 1500, depth=1)
    library.written().check(client, tmp_path / "run")
    with pytest.raises(gpf.InputError, match="holds the results of a run"):
        compare("", "", output=tmp_path / "run", force=True)


def test_a_folder_holds_one_comparison_and_the_users_files_stay(client, reference, tmp_path):
    truth = write_vcf(tmp_path / "truth.vcf", [line("chr1", 3, "T", "C", "0/1")])
    calls, folder = write_vcf(tmp_path / "calls.vcf", []), tmp_path / "out"
    report = folder / "report.html"
    add_comparison_report(gpf.compare(reference, truth, calls, folder), report).run(client)
    compared(client, reference, truth, calls, folder, min_qual=20)
    assert not report.exists()

    report.write_text("mine")
    other = write_vcf(tmp_path / "other.vcf", [line("chr1", 3, "T", "C", "0/1")])
    with pytest.raises(gpf.InputError, match="results of other inputs"):
        gpf.compare(reference, truth, other, folder)
    compared(client, reference, truth, other, folder, force=True)
    with pytest.raises(gpf.InputError, match="in the way"):
        add_comparison_report(gpf.compare(reference, truth, other, folder), report).run(client)
    assert report.read_text() == "mine" and "snp\t1\t0\t0" in (folder / "summary.tsv").read_text()


@pytest.mark.parametrize("person", ["NA12878", "NA12877", "NA12882"])
def test_real_calls_get_the_counts_of_an_independent_scorer(person, client, tmp_path):
    """GATK's gVCFs, as BCF, against the mother's truth."""
    trio, reference = shared("data/real/trio"), copy_reference("data/real/trio/ref.fa", tmp_path)
    truth, regions = trio / "NA12878.truth.vcf.gz", trio / "confident.bed"
    tool(
        "bcftools",
        "view",
        "-Ob",
        "-o",
        calls := tmp_path / "a.bcf",
        trio / f"{person}.gatk.g.vcf.gz",
    )
    expected = scorer.scores(reference, truth, regions, calls)
    for row in compared(client, reference, truth, calls, regions=regions).summary.itertuples():
        assert (row.tp, row.fp, row.fn) == tuple(expected[row.type][n] for n in ("tp", "fp", "fn"))


def test_the_python_of_the_docs_runs(client, reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_vcf(tmp_path / "truth.vcf.gz", [line("chr1", 3, "T", "C", "0/1")])
    write_vcf(tmp_path / "calls.vcf.gz", [line("chr1", 5, "C", "G", "0/1")])
    (tmp_path / "confident.bed").write_text("chr1\t0\t40\n")
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/comparing.md").read_text(), re.S)
    with client.as_current():
        exec(code, names := {})
    assert names["missed"].pos.tolist() == [3]


def test_the_command_writes_tables_and_a_report(reference, tmp_path):
    name = "<script>alert(1)</script>"
    write_vcf(
        tmp_path / "truth.vcf", [line("1", 3, "T", "C", "0/1"), line("1", 5, "C", "G", "0/1")]
    )
    write_vcf(tmp_path / "calls.vcf", [line("chr1", 3, "T", "C", "0/1", 40)], name)
    for bed in "a.bed", "b.bed":
        (tmp_path / bed).write_text("chr1\t0\t40\n")
    flags = "--regions", "a.bed", "-o", "out", "--cores", 1, "--strata", "a.bed", "b.bed"
    done = cli("compare", "-r", reference, *flags, "truth.vcf", "calls.vcf", cwd=tmp_path)
    assert "\nb\tsnp\t1\t0\t1\t" in (tmp_path / "out/strata.tsv").read_text()
    assert done.stdout.splitlines()[1].split()[:4] == ["snp", "1", "0", "1"]
    assert "'1' as 'chr1'" in done.stderr
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        *(f"{table}.tsv" for table in ("summary", "strata", "curve", "errors", "remarks")),
        *(
            "structural.tsv",
            "structural_events.tsv",
            "report.html",
            "run.json",
            "run.tasks.parquet",
        ),
    }
    summary = (tmp_path / "out/summary.tsv").read_text().splitlines()
    assert summary[0].startswith("type\ttp\tfp\tfn\tprecision\trecall\t")
    assert summary[1].startswith("snp\t1\t0\t1\t1.0\t0.5\t")
    report = (tmp_path / "out/report.html").read_text()
    assert "QUAL 40 or more: 0 false, 1 missed" in report and "50.000%" in report
    assert "alert(1)" in report and name not in report
