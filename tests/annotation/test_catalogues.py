"""Catalogues as they are published: by chromosome, for another assembly, or with an old index."""

import random

import pysam
import pytest

import gpfdask as gpf
from gpfdask.errors import InputError
from gpfdask.formats.indexed_records import IndexedFile
from gpfdask_widgets import ResultsView
from tests.annotation.files import annotate, bases, declare, infos, write_fasta, write_vcf

CONTIGS = dict.fromkeys("abcd", "ACGT" * 50)
AF = ['##INFO=<ID=AF,Number=A,Type=Float,Description="Alternate allele frequency">']


def published(path, records, contigs=CONTIGS):
    write_vcf(path, contigs, records, AF)
    return pysam.tabix_index(str(path), preset="vcf", force=True)


def test_files_by_chromosome_fill_one_field(client, tmp_path):
    reference = write_fasta(tmp_path / "ref.fa", CONTIGS)
    given = write_vcf(tmp_path / "in.vcf", CONTIGS, [f"{name} 5 A C" for name in CONTIGS])
    sources = [
        published(tmp_path / f"{kind}.{name}.vcf", [f"{name} 5 A C AF=0.{digit}{ord(name)}"])
        for digit, kind in enumerate(["exomes", "genomes"])
        for name in "abc"
    ]
    requests = [f"{source}:AF" for source in sources]
    output, notes = annotate(client, reference, given, annotate=requests, partition_length=400)
    wanted = [{"AF": f"0.0{code}", "genomes_AF": f"0.1{code}"} for code in b"abc"]
    assert infos(output) == [*wanted, {}]
    assert "no variant on d gets AF, genomes_AF" in notes


def test_a_common_allele_is_not_rare_under_another_name_or_beside_a_star(client, tmp_path):
    reference = write_fasta(tmp_path / "ref.fa", CONTIGS)
    alts = ["C", "C,*", "<NON_REF>,C", "C,G", "G", "*"]
    records = [f"a {4 * at + 1} A {alt}" for at, alt in enumerate(alts)]
    given = write_vcf(tmp_path / "in.vcf", CONTIGS, records)
    source = published(tmp_path / "s.vcf", [f"a {pos} A C AF=0.5" for pos in range(1, 40, 4)])
    output = tmp_path / "out.vcf.gz"
    (pipeline := gpf.annotate(reference, given, output, annotate=f"{source}:x=AF,y=AF")).run(client)
    frame = pipeline["variants"].to_pandas()
    assert frame.x.fillna(0).tolist() == frame.y.fillna(0).tolist() == [0.5] * 3 + [0] * 3
    (view := ResultsView(output)).set("frequency", 0.01)
    assert view.selection().alt.tolist() == alts[3:]

    (view := ResultsView(source)).set("frequency", 0.01)
    with pytest.raises(InputError, match="have no frequency"):
        view.selection()


def test_counts_of_genotypes_are_those_of_the_allele(client, tmp_path):
    reference = write_fasta(tmp_path / "ref.fa", CONTIGS)
    listed, declared = (
        ["a 5 A C,G GC=0,1,2,3,4,5", "b 5 A C GC=7,8"],
        [declare("GC", "G", "Integer")],
    )
    source = write_vcf(tmp_path / "s.vcf", CONTIGS, listed, declared)
    given = write_vcf(tmp_path / "in.vcf", CONTIGS, ["a 5 A C", "a 5 A G", "a 5 A G,T", "b 5 A C"])
    output, _ = annotate(client, reference, given, annotate=f"{source}:GC")
    assert [one.get("GC") for one in infos(output)] == ["0,1,2", "0,3,5", None, "7,8"]


def test_an_assembly_that_starts_alike_is_refused(client, tmp_path):
    ours = bases(random.Random(1), 4000)
    theirs = ours[:1500] + ours[1501:]
    reference = write_fasta(tmp_path / "ref.fa", {"a": ours})
    records = [f"a {at + 1} {base} N AF=0.5;X={'x' * 2000}" for at, base in enumerate(theirs)]
    given = write_vcf(tmp_path / "in.vcf", {}, [f"a 1 {ours[0]} N"])
    source = published(tmp_path / "s.vcf", records, {})
    with pytest.raises(InputError, match=r"another reference .* REF differs"):
        annotate(client, reference, given, annotate=f"{source}:AF")


@pytest.mark.parametrize("now", [9, 11])
def test_an_index_from_before_a_small_change_is_refused(tmp_path, now):
    path, index = tmp_path / "s.vcf", tmp_path / "old.tbi"
    records = [f"a {pos} A C AF=0.5" for pos in range(1, 60, 4)]
    file = IndexedFile(published(path, records[:10]), index)
    (tmp_path / "s.vcf.gz.tbi").rename(index)
    assert file.head().endswith(b"INFO\n")
    published(path, records[:now])
    with pytest.raises(InputError, match="not the file that its index was made for"):
        file.head()
