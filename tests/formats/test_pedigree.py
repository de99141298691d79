import gzip
import re

import pytest

from gpfdask.errors import InputError
from gpfdask.formats.pedigree import Person, read_pedigree

PLAIN = "f\tdad\t0\t0\t1\t0\nf\tmum\t0\t0\t2\t0\nf\t007\tdad\tmum\t0\t2\n"
TRIO = {
    "dad": Person("f", "dad", None, None, "XY"),
    "mum": Person("f", "mum", None, None, "XX"),
    "007": Person("f", "007", "dad", "mum", None, True),
}
FORMS = {
    "plain": PLAIN,
    "spaces": PLAIN.replace("\t", "   "),
    "tabs and spaces": PLAIN.replace("f\t", " f ").replace("\t0\t0", "\t0 0"),
    "from Windows": "\ufeff" + PLAIN.replace("\n", "\r\n") + "\t\t\t\r\n",
    "from an old Mac": PLAIN.replace("\n", "\r"),
    "commas": "Family ID,Individual ID,Paternal ID,Maternal ID,Sex\n" + PLAIN.replace("\t", ","),
    "semicolons": PLAIN.replace("\t", ";").replace(";0;0;", ";;;"),
    "remarks": "# our trio: father, mother, child\n#FID IID PAT MAT SEX PHENO\n\n"
    + PLAIN
    + "# end",
    "words": "f dad . NA Male\nf mum -9 - F\nf 007 dad mum unknown",
    "from R": '"fid" "id" "dad" "mom" "sex"\n'
    + re.sub(r"([a-z]+|007)", r'"\1"', PLAIN).expandtabs(),
    "from pandas": "f,dad,,,1.0\nf,mum,,,2.0\nf,007,dad,mum,\n",
    "genotypes": PLAIN.replace("\n", "\tA C G G\n"),
    "other order": "sample sex mother father family\ndad 1 0 0 f\nmum 2 0 0 f\n007 0 mum dad f",
    "a row twice": PLAIN + PLAIN,
}


def read(folder, text):
    (path := folder / "family.ped").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_pedigree(path)


@pytest.mark.parametrize("form", FORMS)
def test_each_way_to_save_a_trio_gives_the_trio(tmp_path, form):
    people = read(tmp_path, FORMS[form])
    has_status = form not in ("words", "from pandas", "other order", "commas", "from R")
    assert people["007"].is_affected == (has_status or None)
    assert people | {"007": people["007"]._replace(is_affected=True)} == TRIO


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        ("f a 0 0 1 2\nf b 0 0 1 1\nf c 0 0 1 -9\nf d 0 0 1", [True, False, None, None]),
        ("f,a,,,1,2.0\nf,b,,,1,1.0\nf,c,,,1,\nf,d,,,1,1.75", [True, False, None, None]),
        ("f a 0 0 1 Y\nf b 0 0 2 N\nf c 0 0 2 Healthy", [True, False, False]),
        ("id;Affected;father;mother;sex\na;Yes;;;M\nb;unaffected;;;F", [True, False]),
        ("fid iid pat mat sex batch\nf a 0 0 1 2", [None]),
    ],
)
def test_who_is_affected(tmp_path, text, statuses):
    assert [person.is_affected for person in read(tmp_path, text).values()] == statuses


def test_it_may_be_compressed(tmp_path):
    assert read(tmp_path, gzip.compress(PLAIN.encode())) == TRIO


def test_a_row_is_no_heading_for_the_names_in_it(tmp_path):
    people = read(tmp_path, "family sample father mother 1 2\nfamily father 0 0 1 1")
    assert people["sample"] == Person("family", "sample", "father", "mother", "XY", True)


def test_a_plant_may_be_both_parents_and_names_may_have_spaces(tmp_path):
    assert read(tmp_path, "f\tS 1\tCol 0\tCol 0\t0")["S 1"][2:4] == ("Col 0", "Col 0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "lists nobody"),
        ("f a 0 0\nf b 0", r"(?s)line 1: a row needs.*line 2: a row needs"),
        ("f a 0 0 dad", "the sex must be 1 .* not 'dad'"),
        ("f a 0 0 1\ng a 0 0 2", "line 2: a has an earlier row"),
        ("f\t\t0\t0\t1", "has no name"),
        (PLAIN.replace("dad\tmum", "mum\tdad"), "mum is female, but the father of 007"),
        ("f a b 0 1\nf b a 0 1", "among their own ancestors"),
        (PLAIN.encode("utf-16"), "UTF-16"),
        ("f J\xfcrgen 0 0 1".encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
