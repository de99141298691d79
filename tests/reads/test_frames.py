"""Reads as a pandas frame: against SAM's text, and bit for bit on the way back."""

import struct

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpfdask as gpf
from gpfdask.formats.alignments import AlignmentFile
from gpfdask.formats.header import Contigs
from gpfdask.reads import tag_text
from gpfdask.reads.frames import ReadFrames, tag_types
from gpfdask.reads.ragged import Ragged

CONTIGS = Contigs(("z", "a"), np.array([100, 50]))
FRAMES = ReadFrames(CONTIGS, ("g", "h"), tag_types(["NM", "XF:f", "MD"]))
HEAD = "@SQ SN:z LN:100\n@SQ SN:a LN:50\n@RG ID:g SM:s\n@RG ID:h SM:s\n".replace(" ", "\t")
LINES = """\
one 99 a 5 60 2S3M1D1M z 9 0 ACGTNA !#II~5 NM:i:300 RG:Z:h XF:f:0.1 XB:B:s,-1,2 XA:A:q MD:Z:3^A1
two 4 * 0 0 * * 0 0 ACG * XH:H:1AE3 XI:i:-70000
three 256 z 100 0 1M * 0 0 * * RG:Z:g NM:i:0
""".replace(" ", "\t").splitlines()


@pytest.fixture(scope="module")
def reads(tmp_path_factory):
    (path := tmp_path_factory.mktemp("sam") / "a.sam").write_text(HEAD + "\n".join([*LINES, ""]))
    file = AlignmentFile.open(path)
    return file.read(*file.split(1 << 20), path.parent)


def frame_of(reads):
    return FRAMES.to_frame(reads, FRAMES.columns)


def test_the_columns_are_sams_and_come_back(reads):
    frame = frame_of(reads)
    columns = [
        "name",
        "flag",
        "contig",
        "pos",
        "mapq",
        "cigar",
        "mate_contig",
        "mate_pos",
        "tlen",
        "seq",
        "qual",
        "tags",
    ]
    shown = frame.assign(pos=frame.pos + 1, mate_pos=frame.mate_pos + 1)[columns].fillna("*")
    assert ["\t".join(map(str, row)) for row in shown.itertuples(index=False)] == LINES
    assert frame.end.tolist() == [9, 0, 100] and frame.NM.tolist() == [300, pd.NA, 0]
    assert frame.read_group.fillna("").tolist() == ["h", "", "g"]
    assert FRAMES.from_frame(frame, "").to_arrow() == reads.to_arrow()
    assert FRAMES.from_frame(frame[:0], "").size == 0


def test_qualities_that_sam_cannot_spell_come_back(reads):
    values = reads.qual.values.copy()
    values[:6] = 0, 93, 94, 222, 254, 255
    odd = reads._replace(qual=Ragged(values, reads.qual.offsets))
    assert FRAMES.from_frame(frame_of(odd), "").to_arrow() == odd.to_arrow()


def test_columns_change_their_tags_in_place(reads):
    changes = {"NM": [1, 2, None], "XN": ["x", None, None], "read_group": ["g", "g", None]}
    frame = frame_of(reads).assign(**changes).astype({"NM": "Int64"})
    assert frame_of(FRAMES.from_frame(frame, "")).tags.str.replace("\t", " ").tolist() == [
        "NM:i:1 RG:Z:g XF:f:0.1 XB:B:s,-1,2 XA:A:q MD:Z:3^A1 XN:Z:x",
        "XH:H:1AE3 XI:i:-70000 NM:i:2 RG:Z:g",
        "",
    ]


def numbers(kind):
    return st.binary(min_size=(size := struct.calcsize(tag_text.FORMATS[kind])), max_size=size)


def arrays(kind):
    head = f"B{kind}".encode()
    return st.lists(numbers(kind)).map(lambda x: head + struct.pack("<I", len(x)) + b"".join(x))


CONTENTS = st.one_of(
    *(numbers(kind).map(kind.encode().__add__) for kind in "cCsSiIf"),
    *map(arrays, "cIf"),
    st.binary(min_size=1, max_size=1).map(b"A".__add__),
    st.binary().map(lambda text: b"Z" + text.replace(b"\0", b"\t") + b"\0"),
)
FIELDS = st.builds(bytes.__add__, st.sampled_from([b"NM", b"x1", b"1:", b"\xff\t"]), CONTENTS)


@given(st.lists(st.lists(FIELDS).map(b"".join)))
def test_any_tags_come_back_from_their_text(rows):
    back = tag_text.from_text(tag_text.to_text(Ragged.of(rows)))
    assert back.to_binary().to_pylist() == rows


def test_a_tag_of_another_type_says_how_to_ask_for_it(reads):
    with pytest.raises(gpf.InputError, match="ask for it as 'XI:i'"):
        ReadFrames(CONTIGS, (), tag_types("XI")).to_frame(reads, ["XI"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"contig": "chr1"}, "contig 'chr1', which the header lacks"),
        ({"read_group": "k"}, "read_group 'k', which the header lacks"),
        ({"mapq": 256}, "'mapq' cannot be read"),
        ({"pos": np.nan}, "'pos' has missing values"),
        ({"pos": 100}, "past the end of the contig"),
        ({"name": None}, "name, '', is missing"),
        ({"cigar": "6"}, "cigar, '6', is not one"),
        ({"cigar": "7M"}, "CIGAR does not fit"),
        ({"seq": "acgtna"}, "upper-case"),
        ({"qual": "II"}, "not as many qualities"),
        ({"qual": "I IIII"}, "not text of Phred values"),
        ({"tags": "NM:i:x"}, "'NM:i:x' is not a tag"),
        ({"tags": "??:?:4e4d5a41"}, "is not a tag"),
        ({"NM": 1 << 32}, "is not a tag"),
        ({"MD": "a\tb"}, "is not a tag"),
        ({"depth": 1}, "no place for the column 'depth'"),
    ],
)
def test_a_bad_frame_is_refused(reads, change, message):
    with pytest.raises(gpf.InputError, match=message):
        FRAMES.from_frame(frame_of(reads).assign(**change), "mine")
