import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpfdask.errors import InputError
from gpfdask.intervals.frames import overlaps_any

COLUMNS = ["chr", "start", "stop", "strand"]
ROWS = st.lists(
    st.builds(
        lambda name, start, length, strand: (name, start, start + length, strand),
        st.sampled_from("12"),
        st.integers(0, 30),
        st.sampled_from([0, 1, 2, 5, 10**9]),
        st.sampled_from("+-*."),
    ),
    max_size=20,
)


@given(ROWS, ROWS)
def test_overlaps_agree_with_a_double_loop(first, second):
    expected = [
        any(
            a[0] == b[0] and a[1] < b[2] and b[1] < a[2] and {a[3], b[3]} != {"+", "-"}
            for b in second
        )
        for a in first
    ]
    frames = (pd.DataFrame(rows, columns=COLUMNS) for rows in (first, second))
    assert overlaps_any(*frames).tolist() == expected


def test_names_may_be_numbers_and_strands_absent():
    first = pd.DataFrame({"chr": [1, 2], "start": [0, 0], "stop": [5, 5]})
    second = pd.DataFrame([("2", 4, 9, "-")], columns=COLUMNS)
    assert overlaps_any(first, second).tolist() == [False, True]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("1", 5, 4), "lies after"),
        (("1", -1, 4), "whole number"),
        (("1", 0.5, 4), "whole number"),
        (("1", 0, None), "whole number"),
        ((None, 0, 4), "not a name"),
    ],
)
def test_bad_rows_are_refused(row, message):
    frame = pd.DataFrame([row], columns=COLUMNS[:3])
    with pytest.raises(InputError, match=message):
        overlaps_any(frame, frame)
