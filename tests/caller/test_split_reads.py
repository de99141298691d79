"""One read across a junction makes no call, but leaves both of the junction's ends unsure."""

import pytest

import gpfdask as gpf
from tests.caller.assays import write_sam
from tests.caller.people import genome, masks, records

CLIP, SURE = 500, 20
BASES = genome(13, c=1000)["c"].decode()
SHIFTS = {"duplication": -300, "deletion": 120, "too_far": 301, "deep": 120}  # to where it goes on
CONTIGS = {f"{name}_{side}": BASES.encode() for name in SHIFTS for side in ("start", "end")}


def read(contig, start, cigar, seq):
    return [0, contig, start + 1, 60, cigar, "*", 0, 0, seq, "F" * 100]


@pytest.fixture(scope="module")
def is_sure(client, tmp_path_factory):
    rows = [read(c, at, "100M", BASES[at : at + 100]) for c in CONTIGS for at in range(0, 900, 7)]
    rows += 5 * [row for row in rows if row[1].startswith("deep")]
    for name, shift in SHIFTS.items():
        far = CLIP + shift
        seq = BASES[far - 30 : far] + BASES[CLIP : CLIP + 70]
        rows.append(read(f"{name}_start", CLIP, "30S70M", seq))
        seq = BASES[CLIP - 70 : CLIP] + BASES[far : far + 30]
        rows.append(read(f"{name}_end", CLIP - 70, "70M30S", seq))
    folder = tmp_path_factory.mktemp("split")
    gpf.call(*write_sam(folder, CONTIGS, rows), folder / "calls.g.vcf", gvcf=True).run(client)
    blocks = records(folder / "calls.g.vcf").values()
    return masks(
        [(b.contig, b.start, b.stop) for b in blocks if b.samples[0]["GQ"] >= SURE], CONTIGS
    )


@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("name", SHIFTS)
def test_both_ends_are_unsure_unless_far_apart_or_deeply_read(is_sure, name, side):
    own, shift = is_sure[f"{name}_{side}"], SHIFTS[name]
    assert [own[CLIP], own[CLIP + shift]] == [name in ("too_far", "deep")] * 2
    assert own[CLIP + shift // 2]
