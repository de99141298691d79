"""The counts of reads in bins and on targets, against a plain count."""

import functools
import itertools
import operator
from collections import Counter

import numpy as np
import pytest

from gpfdask.reads.genome import Spans
from gpfdask.structural.depth import Grid, counting
from gpfdask.structural.depth.library import Library
from tests.sam import parse

LENGTHS = 5500, 700, 9000
TARGETS = [(0, 100, 110), (0, 400, 600), (0, 650, 700), (2, 1000, 3400)]
PIECES = [*TARGETS[:3], (2, 1000, 1800), (2, 1800, 2600), (2, 2600, 3400)]


def reads_of(rows):
    """From sorted rows of contig, position, length, flag and MAPQ."""
    lines = [f"@SQ SN:c{number} LN:{length}" for number, length in enumerate(LENGTHS)]
    lines += [f"r {flag} c{c} {pos + 1} {q} 5S{n}M * 0 0 * *" for c, pos, n, flag, q in rows]
    return parse("\n".join(lines))


def plain_count(rows):
    bins = [(c, start) for c, length in enumerate(LENGTHS) for start in range(0, length, 1000)]
    table = np.zeros((len(bins) + len(PIECES), 3), int)
    for contig, pos, length, flag, mapq in rows:
        if flag & 0xB04:
            continue
        kind = 2 if flag & 0x400 else int(mapq < 20)
        table[bins.index((contig, (pos + length // 2) // 1000 * 1000)), kind] += 1
        shared = [(min(b, pos + length) - max(a, pos)) * (c == contig) for c, a, b in PIECES]
        _, start, end = PIECES[best := int(np.argmax(shared))]
        table[len(bins) + best, kind] += shared[best] >= min(20, end - start)
    return table


@pytest.mark.parametrize("held", [3, counting.HELD_ROWS])
def test_any_partitions_add_up_to_the_plain_count(tmp_path, monkeypatch, held):
    monkeypatch.setattr(counting, "HELD_ROWS", held)
    rng, flags = np.random.default_rng(1), [0, 0, 0, 16, 4, 0x100, 0x200, 0x400, 0x800]
    rows = sorted(
        (c, rng.integers(LENGTHS[c] - n), n, rng.choice(flags), rng.choice([0, 19, 20, 60]))
        for c, n in zip(rng.integers(3, size=3000), rng.integers(30, 150, 3000), strict=True)
    )
    header, reads = reads_of(rows)
    grid, tables = Grid.of(header.contigs, tmp_path, Spans(*np.array(TARGETS).T)), []
    for length in (1000, 4000, 10_000):
        parts = Counter((contig, pos // length) for contig, pos, *_ in rows).values()
        counts = [
            grid.count(reads.slice(*cut)) for cut in itertools.pairwise(np.cumsum([0, *parts]))
        ]
        total = functools.reduce(operator.add, reversed(counts))
        assert len(total.rows) <= held
        tables.append(total.table(0, grid.bin_count + len(PIECES)))
    assert (tables[0] == tables).all() and (tables[0][:, :3] == plain_count(rows)).all()


@pytest.mark.parametrize("step", [1, 300])
def test_evenly_deep_amplicons_are_told_from_shotgun_reads_without_their_flags(tmp_path, step):
    starts = np.sort(np.random.default_rng(1).integers(8800, size=6000)) // step * step
    header, reads = reads_of([(2, start, 150, 0, 60) for start in starts])
    grid = Grid.of(header.contigs, tmp_path)
    library = Library.of(grid.count(reads).table(0, grid.bin_count))
    assert (library.is_shotgun, library.is_amplified) == (step == 1, step > 1)
