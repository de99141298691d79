"""The attributes of GTF and GFF3, by their grammars."""

import csv
import io
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpfdask.regions as gl
from gpfdask.errors import InputError
from gpfdask.regions.data.columns import texts
from gpfdask.regions.storage.attributes import Attributes

COLUMNS = ["chr1", "HAVANA", "gene", "11", "20", ".", "-", "."]
GTF = 'gene_id "g1"; note "a; gene_id b"; tag "basic"; level 2; tag "CCDS"; name "";'
FIELDS = {"gene_id": "g1", "note": "a; gene_id b", "tag": "basic,CCDS", "level": "2", "name": ""}


def line(attributes):
    return "\t".join([*COLUMNS, attributes]) + "\n"


def by_csv(**dialect):
    csv.writer(text := io.StringIO(), "excel-tab", **dialect).writerow([*COLUMNS, GTF])
    return text.getvalue()


FORMS = {
    "a.gtf": line(GTF),
    "excel.gtf": by_csv(),
    "all quoted.gtf": by_csv(quoting=csv.QUOTE_ALL),
    "r.gtf": by_csv(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "comment.gtf": line(f'{GTF} # tag "no"'),
    "pasted.gtf": line(GTF.replace(" ", "\N{NO-BREAK SPACE}")),
    "tight.gtf": line(GTF.replace('"; ', '";').removesuffix(";")),
    "a.gff3": "##gff-version 3\n"
    + line("gene_id=g1;note=a%3B gene_id b;tag=basic,CCDS;level=2;name=")
    + "##FASTA\n>chr1\nACGT\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_has_all_its_values(name, tmp_path):
    (path := tmp_path / name).write_text(FORMS[name])
    (row,) = gl.load_from_file(path).materialize().regs.to_dict("records")
    assert dict(list(row.items())[8:]) == FIELDS and (row["start"], row["strand"]) == (10, "-")


def test_keys_that_come_late_are_not_lost(tmp_path):
    late = line('gene_id "g2"; ccdsid "c1"; ont "x"; ont "y";')
    (path := tmp_path / "a.gtf").write_text(line(GTF) * 5000 + late)
    others = gl.load_from_file(path).materialize().regs.other_attributes
    assert others.dropna().tolist() == ["ccdsid=c1;ont=x;ont=y"]


def test_one_value_of_a_repeated_key_selects(tmp_path):
    lines = [line(GTF), line('gene_id "g2"; tag "not_basic";'), line('gene_id "g3"'), line(".")]
    (path := tmp_path / "a.gtf").write_text("".join(lines))
    genes = gl.load_from_file(path)
    for tag in "basic", "CCDS":
        assert genes.reg_select(genes.tag.has(tag)).materialize().regs.gene_id.tolist() == ["g1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (line('gene_id "g1; level 2'), "quotes in pairs"),
        (line('"gene_id ""g1""; level 2'), "quotes in pairs"),
        (line(GTF).replace("\t", " "), r"parted by '\\t'"),
    ],
)
def test_broken_attributes_are_refused(text, cause, tmp_path):
    (path := tmp_path / "a.gtf").write_text(line(GTF) + text)
    with pytest.raises(InputError, match=f"line 2 .*{cause}"):
        gl.load_from_file(path).materialize()


pairs = st.tuples(st.sampled_from(["a", "ab", "b"]), st.text('ab ;="#%é'))
WRITERS = {
    "gtf": lambda key, value: '{} "{}"'.format(key, value.replace('"', '\\"')),
    "gff3": lambda key, value: f"{key}={quote(value)}",
}


@given(st.lists(st.lists(pairs, max_size=4), max_size=4), st.sampled_from(list(WRITERS)))
def test_what_is_written_is_read(rows, dialect):
    cells = ["; ".join(WRITERS[dialect](*pair) for pair in row) for row in rows]
    found = Attributes(texts(cells))
    for key in "a", "ab", "b":
        values = [[value for own, value in row if own == key] for row in rows]
        assert found[key].to_pylist() == [",".join(own) if own else None for own in values]
    assert found.broken_row is None
