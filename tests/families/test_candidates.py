"""De novo variants and modes of inheritance, on made-up genotypes."""

import itertools

import fsspec
import pytest

import gpfdask as gpf
from gpfdask.errors import InputError
from tests.families.vcfs import DAUGHTER, HEADER, SON, TRIO, candidates, record, write

X, PAR, Y, M = (
    {"chrom": "chrX"},
    {"chrom": "chrX", "pos": 20_000},
    {"chrom": "chrY"},
    {"chrom": "chrM", "pos": 99},
)
TWO = {"alleles": "A C,G"}
DE_NOVO = {
    "plain": ("0/0 0/0 0/1", {}, SON, True),
    "phased": ("0|0 0|0 1|0", {}, SON, True),
    "inherited": ("0/1 0/0 0/1", {}, SON, False),
    "12 reads of a parent": ("0/0:12,0:36 0/0 0/1", {}, SON, True),
    "11 reads of a parent": ("0/0:11,0:33 0/0 0/1", {}, SON, False),
    "a parent's GQ of 20": ("0/0 0/0::20 0/1", {}, SON, True),
    "a parent's GQ of 19": ("0/0 0/0::19 0/1", {}, SON, False),
    "a missing parent": ("./.:30,0 0/0 0/1", {}, SON, False),
    "half a parent": ("0/.:30,0 0/0 0/1", {}, SON, False),
    "a parent without AD": ("0/0:. 0/0 0/1", {}, SON, False),
    "an error in a parent": ("0/0:29,1:55 0/0 0/1", {}, SON, True),
    "two reads in a parent": ("0/0:28,2:25 0/0 0/1", {}, SON, False),
    "errors in deep parents": ("0/0:298,2 0/0:299,1 0/1:150,150", {}, SON, True),
    "a deep mosaic parent": ("0/0:291,9 0/0:300,0 0/1:150,150", {}, SON, False),
    "a quarter of the child's reads": ("0/0 0/0 0/1:22,8", {}, SON, True),
    "a sixth of them": ("0/0 0/0 0/1:25,5", {}, SON, False),
    "an unsure child": ("0/0 0/0 0/1::15", {}, SON, False),
    "a filter": ("0/0 0/0 0/1", {"verdict": "StrandBias"}, SON, False),
    "an MQ of 20": ("0/0 0/0 0/1", {"info": "MQ=20"}, SON, True),
    "an MQ of 19": ("0/0 0/0 0/1", {"info": "MQ=19"}, SON, False),
    "two mutations": ("0/0 0/0 1/1", {}, SON, False),
    "two new alleles": ("0/0 0/0 1/2", TWO, SON, False),
    "a deletion in a parent": ("0/1 0/0:15,0:45 1/1", {}, SON, False),
    "a spanning deletion": ("0/0 0/0 0/1", {"alleles": "A *"}, SON, False),
    "a second ALT": ("1/1 0/0 1/2", TWO, SON, True),
    "a son's X, whatever the father's": ("1 0/0 1", X, SON, True),
    "a son's X from a carrier": ("0 0/1 1", X, SON, False),
    "a son's X, called as two": ("./. 0/0 1/1:0,15", X, SON, True),
    "a son's heterozygous X": ("0/0 0/0 0/1", X, SON, False),
    "a son's X, without his sex": ("1 0/0 1", X, SON.replace("mum 1 2", "mum 0 2"), True),
    "a son's PAR": ("0/0 0/0 0/1", PAR, SON, True),
    "a son's PAR from his father": ("0/1 0/0 0/1", PAR, SON, False),
    "a daughter's X": ("0:8,0 0/0 0/1", X, DAUGHTER, True),
    "a daughter's X from her father": ("1 0/0 0/1", X, DAUGHTER, False),
    "Y": ("0 .:.:. 1", Y, SON, True),
    "stray reads on a daughter's Y": ("0/0 ./. 1/1", Y, DAUGHTER, False),
    "Y from the father": ("1 .:.:. 1", Y, SON, False),
    "a mitochondrion, whatever the father's": ("1 0 1", M, DAUGHTER, True),
    "a heteroplasmic mother": ("0 0:950,50 1:0,1000", M, DAUGHTER, False),
    "tetraploids": ("0/0/0/0 0/0/0/0 0/0/0/1", {}, SON, False),
}


@pytest.mark.parametrize("case", DE_NOVO)
def test_what_is_de_novo(tmp_path, case):
    genotypes, where, pedigree, is_new = DE_NOVO[case]
    found = candidates(tmp_path, [record(genotypes, **where)], pedigree, modes="de_novo")
    assert found["sample"].tolist() == ["kid"] * is_new


@pytest.mark.parametrize(("distance", "is_new"), [(25, False), (26, True)])
def test_a_parents_indel_close_by_may_be_the_same_allele(tmp_path, distance, is_new):
    records = [
        record("0/0 0/0 0/1", pos=100),
        record("0/1 0/0 0/0", pos=100 + distance, alleles="A AC"),
    ]
    assert len(candidates(tmp_path, records, modes="de_novo")) == is_new


def test_a_duo_has_de_novo_variants_only_where_the_other_parent_gives_nothing(tmp_path, caplog):
    records = [record("0/0 0/1"), record("0/0 1", **X), record(".:.:. 1", **Y), record("0 1", **M)]
    found = candidates(tmp_path, records, samples=TRIO[1:], modes="de_novo")
    assert found.chrom.tolist() == ["chrX", "chrM"] and "lack a parent of kid" in caplog.text


def test_generations_siblings_and_families_are_each_judged(tmp_path):
    pedigree = SON + "f sis dad mum 2 1\nf baby kid wife 1 1\ng c a b 1 2"
    samples = *TRIO, "sis", "wife", "baby", "a", "b", "c"
    carriers = [{"kid", "baby"}, {"baby"}, {"kid", "sis"}, {"c", "dad"}]
    rows = (" ".join("0/1" if name in own else "0/0" for name in samples) for own in carriers)
    records = [record(row, pos=100 * number) for number, row in enumerate(rows, 1)]
    found = candidates(tmp_path, records, pedigree, samples)
    assert found[["pos", "mode", "sample"]].to_numpy().tolist() == [
        [100, "de_novo", "kid"],
        [200, "de_novo", "baby"],
        [300, "de_novo", "kid"],
        [300, "de_novo", "sis"],
        [400, "de_novo", "c"],
        [400, "dominant", "c"],
    ]


@pytest.mark.parametrize(("spacing", "is_father"), [(5000, False), (50, True)])
def test_a_wrong_father_is_told_from_one_with_a_deletion(tmp_path, caplog, spacing, is_father):
    rows = ["0/0 0/1 1/1", "1/1 1/1 1/1", "0/0 0/0 0/1"] * 8
    records = [record(row, pos=1 + spacing * number) for number, row in enumerate(rows)]
    assert len(candidates(tmp_path, records, modes="de_novo")) == 8 * is_father
    assert ("dad is not taken for a parent of kid" in caplog.text) != is_father


@pytest.mark.parametrize("pedigree", ["f kid mum dad 1 2", "f kid dad mum 1 2"])
def test_a_father_and_a_mother_who_were_exchanged_are_told_by_their_x(tmp_path, caplog, pedigree):
    rows = ["1/1 0/1 1/1", "0/0 0/1 1/1"] * 4 + ["1/1 0/0 1/1"]
    records = [record(row, "chrX", 5_000_000 + 5000 * at) for at, row in enumerate(rows)]
    records += [record("1 .:.:. 1", **Y), record("0 1 1", **M)]
    assert candidates(tmp_path, records, pedigree, modes="de_novo").pos.tolist() == [5_040_000]
    assert ("dad is taken for the father of kid" in caplog.text) == ("mum dad" in pedigree)


@pytest.mark.parametrize("sites", [3, 4])
def test_a_daughter_who_is_listed_as_a_son_keeps_her_x(tmp_path, caplog, sites):
    records = [record("0 0/0 0/1", "chrX", 5_000_000 + 5000 * at) for at in range(sites)]
    assert len(candidates(tmp_path, records, modes="de_novo")) == 4 * (sites == 4)
    assert ("kid is given as male" in caplog.text) == (sites == 4)


def test_x_after_ix_is_a_numeral(tmp_path):
    header = HEADER.replace("chrY", "chrIX").replace("156040895", "9000000")
    found = candidates(tmp_path, [record("0/1 0/1 1/1", **X)], header=header)
    assert found["mode"].tolist() == ["recessive"]


def plain_modes(copies, affected):
    """The modes of the child at an autosomal site, from everybody's copies of ALT."""
    (dad, mum, kid, _), pairs = copies, list(zip(copies, affected, strict=True))
    if kid == 1 and not dad and not mum:
        yield "de_novo"
    if dad and mum and all((own == 2) == ill for own, ill in pairs if ill is not None):
        yield "recessive"
    if kid == 1 and all((own > 0) == ill for own, ill in pairs if ill is not None):
        yield "dominant"


@pytest.mark.parametrize("statuses", ["1121", "1122", "2121", "2120", "0020"])
def test_modes_are_those_of_the_plain_rules_for_all_genotypes(tmp_path, statuses):
    pedigree = "f dad 0 0 1 {}\nf mum 0 0 2 {}\nf kid dad mum 1 {}\nf sis dad mum 2 {}".format(
        *statuses
    )
    every = list(itertools.product(range(3), repeat=4))
    rows = (" ".join(["0/0", "0/1", "1/1"][own] for own in copies) for copies in every)
    records = [record(row, pos=pos) for pos, row in enumerate(rows, 1)]
    found = candidates(tmp_path, records, pedigree, (*TRIO, "sis")).query("sample == 'kid'")
    affected = [{"1": False, "2": True}.get(status) for status in statuses]
    assert list(zip(found.pos, found["mode"], strict=True)) == [
        (pos, mode) for pos, copies in enumerate(every, 1) for mode in plain_modes(copies, affected)
    ]


@pytest.mark.parametrize(
    ("genotypes", "where", "pedigree", "modes"),
    [
        ("0 0/1 1", X, SON, {"x_linked": True}),
        ("0/0 0/1 1/1", X, SON, {"x_linked": True}),
        ("1 0/1 1", X, SON, {}),
        ("0 1/1 1", X, SON, {}),
        ("0 0/1 0/1", X, DAUGHTER, {}),
        ("0/1 0/1 1/1", PAR, SON, {"recessive": True}),
        (".:.:. 0/1 1", X, SON, {"x_linked": False}),
        ("./. 0/1 1/1", {}, SON, {"recessive": False}),
        ("0/0::19 0/1 1/1", {}, SON, {"recessive": False}),
        ("./. 0/0 0/1", {}, SON, {"de_novo": False, "dominant": False}),
        ("0/0:9,0:27 0/0 0/1", {}, SON, {"de_novo": False, "dominant": False}),
        ("0/1 0/1 ./.", {}, SON, {}),
        ("0/0:15,0:45 0/1 1/1", {}, SON, {"recessive": False}),  # over the father's deletion
        ("0 0/1 1/1", X, DAUGHTER, {"x_linked": False}),
        ("0/2 1/2 2/2", TWO, SON, {"recessive": True}),
        ("0/1 0/2 2/2", TWO, SON, {}),
        ("0/1 0/1 7/7", {}, SON, {}),
    ],
)
def test_sex_and_unsure_genotypes(tmp_path, genotypes, where, pedigree, modes):
    records = [record(genotypes, **where)]
    found = candidates(tmp_path, records, pedigree, unsure=True)
    assert dict(zip(found["mode"], found.is_sure, strict=True)) == modes
    assert candidates(tmp_path, records, pedigree)["mode"].tolist() == [
        x for x in modes if modes[x]
    ]


HIGH = "gene=A;severity=HIGH"


@pytest.mark.parametrize(
    ("first", "second", "info", "is_sure"),
    [
        ("0/1 0/0 0/1", "0/0 0/1 0/1", HIGH, True),
        ("0/1 0/0 0/1", "0/0 0/1 0/1", "gene=A;severity=MODERATE", True),
        ("0/1 0/0 0/1", "0/0 0/1 0/1", "gene=A;severity=LOW", None),
        ("0/1 0/0 0/1", "0/0 0/1 0/1", "gene=B;severity=HIGH", None),
        ("0/1 0/0 0/1", "0/0 0/1 0/1", f"{HIGH};AF=0.2", None),
        ("0/1 0/0 0/1", "0/1 0/0 0/1", HIGH, None),
        ("1/1 0/0 0/1", "0/0 0/1 0/1", HIGH, None),
        ("0/1 0/0 0/1", "0/1 0/1 0/1", HIGH, None),
        ("0/1 ./. 0/1", "./. 0/1 0/1", HIGH, False),
        ("0/1 0/0 0/1", "0/0 0/0 0/1", HIGH, False),
        ("0/1 0/0 0|1:::100", "0/0 0/0 1|0:::100", HIGH, True),
        ("0/1 0/0 0|1:::100", "0/0 0/0 0|1:::100", HIGH, None),
        ("0/1 0/0 0|1:::100", "0/0 0/0 1|0:::200", HIGH, False),
        ("0/1 0/0 0|1", "0/0 0/0 1|0", HIGH, False),
    ],
)
def test_which_pairs_are_compound(tmp_path, first, second, info, is_sure):
    records = [record(first, pos=100, info=HIGH), record(second, pos=200, info=info)]
    options = {"modes": "compound_heterozygous", "where": lambda v: v.AF.fillna(0) < 0.01}
    found = candidates(tmp_path, records, unsure=True, **options)
    assert found.is_sure.tolist() == [is_sure] * 2 * (is_sure is not None)


def changes(pos, *entries):
    """INFO for entries such as "missense A C": a consequence, its gene, and the ALT that has it."""
    parts = map(str.split, entries)
    texts = (f"{term}|{gene}|t|protein_coding|+|1K>1Q|{pos}A>{alt}" for term, gene, alt in parts)
    return f"gene={entries[0].split()[1]};severity=HIGH;BCSQ={','.join(texts)}"


@pytest.mark.parametrize(
    ("genotypes", "entries", "is_pair"),
    [
        ("0/0 0/1 0/1", ["stop_gained B C", "missense A C"], True),
        ("0/0 0/1 0/1", ["stop_gained B C", "synonymous A C"], False),
        ("0/2 0/1 0/1", ["stop_gained A C", "synonymous A G"], True),
        ("0/0 1/2 0/2", ["stop_gained A C", "synonymous A G"], False),
    ],
    ids=["overlapping genes", "one is unharmed", "the harmful ALT", "the harmless ALT"],
)
def test_a_half_counts_for_each_gene_that_its_allele_changes(tmp_path, genotypes, entries, is_pair):
    alleles = TWO if "2" in genotypes else {}
    records = [
        record("0/1 0/0 0/1", pos=100, info=changes(100, "stop_gained A C")),
        record(genotypes, pos=200, info=changes(200, *entries), **alleles),
    ]
    found = candidates(tmp_path, records, modes="compound_heterozygous")
    assert found.pos.tolist() == [100, 200] * is_pair


def test_the_files_may_be_at_urls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = write(tmp_path, [record("0/0 0/0 0/1")])
    urls = [f"memory://{tmp_path.name}/{path.name}" for path in files]
    for url, path in zip(urls, files, strict=True):
        fsspec.filesystem("memory").pipe(url, path.read_bytes())
        path.unlink()
    assert len(gpf.family_candidates(*urls, "de_novo")) == 1 and not list(tmp_path.iterdir())


def test_families_of_several_sizes_are_paired_apart(tmp_path):
    pedigree = f"g lone 0 0 1 2\n{SON}h ill 0 0 1 2\nh well 0 0 1 1\n"
    genotypes = {5: "0|1:::5 0/1 0/0 0/1 0|1:::5 0/1", 9: "1|0:::5 0/0 0/1 0/1 1|0:::5 0/1"}
    records = [record(own, pos=pos, info=HIGH) for pos, own in genotypes.items()]
    samples = "lone", *TRIO, "ill", "well"
    found = candidates(tmp_path, records, pedigree, samples, modes="compound_heterozygous")
    assert found["sample"].tolist() == ["lone", "kid"] * 2


def test_reads_or_two_alts_make_a_pair_without_parents(tmp_path):
    records = [
        record(own, pos=pos, info=HIGH)
        for pos, own in [(5, "0|1:::5"), (9, "1|0:::5"), (50, "0/1")]
    ]
    records.append(record("1/2", pos=99, info="gene=B;severity=HIGH", **TWO))
    found = candidates(tmp_path, records, samples=["kid"], modes="compound_heterozygous")
    assert found.pos.tolist() == [5, 9, 99]


def test_a_file_of_bare_genotypes_or_of_no_records_can_be_asked(tmp_path):
    header = "".join(
        line
        for line in HEADER.splitlines(True)
        if "=<" not in line or "GT" in line or "chr" in line
    )
    bare = [f"chr1\t9\t.\tA\tC\t.\t.\t.\tGT\t{row}" for row in ("0/1\t0/1\t1/1", "0/0\t0/0\t0/1")]
    assert candidates(tmp_path, bare, header=header)["mode"].tolist() == ["recessive"]
    assert "kid.GT" in (none := candidates(tmp_path, [])) and none.empty


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"modes": "codominant"}, "'codominant' is no mode"),
        ({"modes": "recessive", "pedigree": "f kid dad mum 1 1"}, "has no sample as affected"),
        ({"modes": "compound_heterozygous", "header": HEADER.replace("=gene", "=G")}, "no genes"),
        ({"pedigree": "f other 0 0 1 2"}, "lists none of the samples"),
        ({"header": HEADER.replace("=GT", "=G")}, "has no genotypes"),
    ],
)
def test_a_question_without_an_answer_is_refused(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        candidates(tmp_path, [record("0/0 0/0 0/1")], **options)


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("Number=1", "Number=."),
        ("Type=Integer", "Type=String"),
        ("GQ,Number=1,Type=Integer", "GQ,Number=1,Type=Float"),
    ],
)
def test_fields_may_be_declared_in_other_ways(tmp_path, usual, odd):
    found = candidates(tmp_path, [record("0/0 0/0 0/1")], header=HEADER.replace(usual, odd))
    assert "de_novo" in found["mode"].tolist()
