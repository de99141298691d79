"""An allele whose reads map poorly, or not at all, leaves the calls under them unsure."""

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.reads import flags
from tests.caller.assays import SITE, changed, reads, write_sam
from tests.caller.people import genome, records

CONTIGS = genome(9, c=900)
BASES, SURE, MAPPED = changed(CONTIGS["c"]), 20, 15
LEFT, RIGHT = SITE - 50, SITE + 200  # where the two reads of every pair start


def pair(name, is_lost, shift=0):
    """The left read is unmapped if it `is_lost`."""
    starts = LEFT + shift, RIGHT + shift
    left, right = ([BASES[start : start + 100].decode(), "F" * 100] for start in starts)
    low, high = (start + 1 for start in starts)
    if is_lost:
        return [
            [name, 101, "c", high, 0, "*", "=", high, 0, *left],
            [name, 153, "c", high, 60, "100M", "=", high, 0, *right],
        ]
    return [
        [name, 99, "c", low, 60, "100M", "=", high, 350, *left],
        [name, 147, "c", high, 60, "100M", "=", low, -350, *right],
    ]


def qualities(client, folder, rows):
    """The GQ of the SNP, and that of the reference beside it."""
    gpf.call(*write_sam(folder, CONTIGS, rows), folder / "calls.g.vcf", gvcf=True).run(client)
    found = records(folder / "calls.g.vcf")
    assert found["c", SITE].samples[0]["GT"] == (1, 1)
    return np.array([found["c", pos].samples[0]["GQ"] for pos in (SITE, SITE + 1)])


@pytest.mark.parametrize(
    ("lost", "is_stack", "is_sure"), [(1, True, True), (MAPPED, True, False), (MAPPED, False, True)]
)
def test_unmapped_mates_count_where_a_stack_shows_their_place(
    client, tmp_path, lost, is_stack, is_sure
):
    pairs = (
        pair(f"p{n}", n >= MAPPED, 0 if is_stack else n % MAPPED) for n in range(MAPPED + lost)
    )
    rows = [row for both in pairs for row in both]
    for row in rows[2:] if is_stack else []:
        row[1] |= flags.DUPLICATE
    assert list(qualities(client, tmp_path, rows) >= SURE) == [is_sure] * 2


@pytest.mark.parametrize(("poor", "is_sure"), [(1, True), (10, False)])
def test_a_stack_that_maps_too_poorly_to_be_used_counts(client, tmp_path, poor, is_sure):
    rows = reads("c", BASES, MAPPED) + reads("c", BASES, 1, mapq=0) * poor
    assert list(qualities(client, tmp_path, rows) >= SURE) == [is_sure] * 2
