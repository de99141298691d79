"""What a SAM header claims, and what gpfdask adds to it."""

import pickle

import pytest

from gpfdask.errors import InputError
from gpfdask.formats.alignments import AlignmentFile, headers
from gpfdask.formats.header import SamHeader

SORTED_BY_PICARD = SamHeader(("@HD\tVN:1.6\tSO:coordinate\tGO:query",))


def test_a_sort_by_position_outranks_the_grouping_that_an_aligner_noted():
    assert SamHeader(("@HD\tVN:1.6\tSO:unsorted\tGO:query",)).is_grouped_by_name
    assert not SORTED_BY_PICARD.is_grouped_by_name
    assert SORTED_BY_PICARD.with_sort_order("coordinate").lines == ("@HD\tVN:1.6\tSO:coordinate",)


def test_merged_programs_have_ids_of_their_own():
    ours = SamHeader(("@PG\tID:bwa\tCL:a",))
    theirs = SamHeader(("@PG\tID:bwa\tCL:b", "@PG\tID:bwa-1\tCL:c", "@PG\tID:sort\tPP:bwa"))
    programs = ours.merged(theirs).records("PG")
    assert len({program["ID"] for program in programs}) == 4
    assert programs[3]["PP"] == programs[1]["ID"]


@pytest.mark.parametrize("field", ["ID", "SM", "LB", "PU"])
def test_a_name_that_is_not_utf8_is_refused_at_once(tmp_path, field):
    group = {"ID": "x", field: "Ren\udce9"}
    line = "\t".join(["@RG", *map(":".join, group.items())])
    (tmp_path / "a.sam").write_bytes(headers.to_bytes(line))
    with pytest.raises(InputError, match=rf"a\.sam: .*{field}:Ren\\xe9 is not UTF-8"):
        AlignmentFile.open(tmp_path / "a.sam")
    with pytest.raises(InputError, match="not UTF-8"):
        SamHeader().with_records("RG", [group])


def test_other_text_that_is_not_utf8_is_passed_on(tmp_path):
    text = b"@RG\tID:x\tDS:\xe9\tSM:s\n@PG\tID:p\tCL:\xe9\n@CO\t\xe9\n"
    (tmp_path / "a.sam").write_bytes(text)
    header = AlignmentFile.open(tmp_path / "a.sam").header
    assert headers.to_bytes(header.with_sample("René")) == text.replace(b":s", ":René".encode())
    with pytest.raises(InputError, match="not UTF-8"):
        header.with_sample("Ren\udce9")


def test_the_headers_of_many_samples_share_their_contigs_also_when_sent():
    text = "@HD\tVN:1.6\n" + "".join(f"@SQ\tSN:scaffold_{n}\tLN:500\n" for n in range(1000))
    headers = [SamHeader.parse(f"{text}@RG\tID:{n}\tSM:{n}\n") for n in range(20)]
    assert headers[0].contigs is headers[-1].contigs
    assert len(pickle.dumps(headers)) < 1.1 * len(pickle.dumps(headers[0]))
    odd = [SamHeader(), SamHeader(("@SQ\tSN:a\tLN:1", "@CO\tbetween", "@SQ\tSN:b\tLN:2"))]
    assert pickle.loads(pickle.dumps(headers + odd)) == headers + odd
    assert odd[1].contigs.names == ("a", "b")
