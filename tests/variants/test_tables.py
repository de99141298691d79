"""The table of variants, against htslib, and on its way through text and frames."""

import dataclasses

import numpy as np
import pandas as pd
import pysam
import pytest

import gpfdask as gpf
from gpfdask.formats import vcf, vcf_parser
from gpfdask.variants import frames, genotypes, schema
from tests.support import shared
from tests.variants.tables import HEADER, RECORDS, parsed, text_of

TABLE = parsed(RECORDS, HEADER)


def plain(value):
    """As the table holds what pysam reads."""
    if value == ".":
        return None
    if isinstance(value, tuple):
        return None if value in ((), (None,)) else list(map(plain, value))
    return pytest.approx(value, rel=1e-6) if isinstance(value, float) else value


@pytest.mark.parametrize("name", ["gatk.joint.vcf.gz", "NA12878.gatk.g.vcf.gz"])
def test_gatks_files_are_parsed_as_by_htslib_and_written_so_again(name, tmp_path):
    with pysam.TabixFile(str(path := shared(f"data/real/trio/{name}"))) as file:
        header = vcf_parser.parse_header(list(file.header))
        table = parsed("\n".join(list(file.fetch())[:1500]), header)
    (copy := tmp_path / "copy.vcf").write_text(str(header) + text_of(table, header))
    for source in path, copy:
        with pysam.VariantFile(str(source)) as file:
            records = list(file)[:1500]
        assert schema.ends(table).tolist() == [record.stop for record in records]
        for row, record in zip(table.to_pylist(), records, strict=True):
            assert (row["pos"], row["ref"], *row["alt"]) == (record.start, *record.alleles)
            assert row["qual"] == plain(record.qual)
            assert all(row[f"INFO/{key}"] == plain(value) for key, value in record.info.items())
            for key in set(record.format) - {"GT"}:
                assert row[f"FORMAT/{key}"] == [plain(own[key]) for own in record.samples.values()]


@pytest.mark.parametrize("lists", [False, True])
def test_odd_records_come_back_through_text_and_through_a_frame(lists):
    assert text_of(TABLE, HEADER) == RECORDS
    frame = frames.to_frame(TABLE, HEADER, lists=lists)
    assert frame["Zoë.AD"][0] == ([3, 4, 0] if lists else "3,4,0")
    assert frame.pos.tolist() == [1, 9, 20, 100] and frame.DB.tolist() == [True, *[False] * 3]
    table, header = frames.from_frame(frame[::-1], HEADER)
    assert table == TABLE and str(header) == str(HEADER)
    assert frames.from_frame(frame[:0], HEADER)[0] == schema.empty_table(HEADER)


def test_genotypes_of_any_ploidy_are_numbers():
    alleles = genotypes.to_alleles(schema.of_samples(TABLE, "GT", np.array([1])))
    assert alleles.tolist() == [[2, 2, -2], [-1, -2, -2], [0, 0, 0], [-1, -2, -2]]


def test_new_columns_become_fields_and_dropped_ones_go():
    frame = frames.to_frame(TABLE, HEADER).drop(columns=["DP", "INFO/pos", "Zoë.GL", ".b.1.GL"])
    new = {"GENE": ["x y", None, None, None], "LOW": frame.pos < 5, "Zoë.VAF": frame.pos / 3}
    table, header = frames.from_frame(frame.assign(**new), HEADER)
    assert text_of(table, header).splitlines()[0].split("\t")[7:] == [
        "AF=0.5,5e-05;DB;GENE=x y;LOW",
        "GT:AD:PS:VAF",
        "0|1:3,4,0:1:0.3333333333333333",
        "2/2:.,1,2:.:.",
    ]
    assert "<ID=LOW,Number=0,Type=Flag," in str(header) and "<ID=GL," not in str(header)
    sites, header = frames.from_frame(frame[list(frames.FIXED)], HEADER)
    assert str(header).endswith("\tINFO\n") and text_of(sites, header).count("\t") == 7 * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"chrom": "chr1"}, "chrom 'chr1', which its header lacks"),
        ({"pos": 0}, "z:0: it lies outside"),
        ({"pos": 101}, "z:101: it lies outside"),
        ({"pos": None}, "without a pos"),
        ({"ref": None}, "ref is not made of bases"),
        ({"DP": 0.5}, "'DP' should hold int64"),
        ({"alt": "C"}, "AF does not have one value for each allele"),
        ({"Zoë.GT": "0/3"}, "allele that alt does not list"),
        ({"Zoë.GT": "het"}, "no genotype"),
        ({"Zoë.PS": 1 << 31}, "should hold int32"),
        ({"NOTE": "a;b"}, "INFO/NOTE holds a character"),
        ({"filter": "a\tb"}, "filter holds a character"),
        ({"filter": "QD<2"}, "filter holds a character"),
        ({"filter": "a;"}, "filter holds a character"),
        ({"DP": 1 << 31}, "INFO/DP is too large"),
        ({"Zoe.GT": "0/1"}, "'Zoe.GT' is of no sample that the header has"),
        ({"my note": 1}, "cannot be a field"),
    ],
)
def test_a_bad_frame_is_refused(change, message):
    with pytest.raises(gpf.InputError, match=message):
        frames.from_frame(frames.to_frame(TABLE, HEADER).assign(**change), HEADER)


def test_ten_thousand_samples_take_no_more_columns_than_one(monkeypatch):
    monkeypatch.setattr(vcf, "SLICE_GENOTYPES", 20_000)
    header = dataclasses.replace(HEADER, samples=tuple(map(str, range(10_000))))
    cells = "".join(f"\t0/1:{number},1" for number in range(10_000))
    text = "".join(f"z\t{pos}\t.\tA\tC\t.\t.\t.\tGT:AD{cells}\n" for pos in (1, 2, 3))
    table = parsed(text, header)
    assert table.schema == TABLE.schema
    assert text_of(table, header) == text
    expected = pd.DataFrame({"9999.AD": ["9999,1"] * 3, "pos": [1, 2, 3]})
    pd.testing.assert_frame_equal(frames.to_frame(table, header, ["9999.AD", "pos"]), expected)
