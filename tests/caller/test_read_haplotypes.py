"""An allele that the alignments spell wrongly is taken from the reads that span it."""

from gpfdask.haplotypes.events import Event, spell, trimmed
from tests.caller.assays import call_rows
from tests.caller.people import genome

LEFT, RIGHT = genome(10, left=300, right=300).values()
CONTIGS = {"c": LEFT + b"G" + b"CCA" * 16 + b"T" + RIGHT}
TRUE = spell([Event(325, 329, b"TGTG")], memoryview(CONTIGS["c"]), 0, len(CONTIGS["c"]))


def test_a_change_inside_a_repeat_is_spelled_as_the_reads_have_it(client, tmp_path):
    """Each read has an alignment of its own, so that no gap or mismatch is frequent in them."""
    rows = []
    for number in range(20):
        start, gap = 240 + number, 3 * (1 + number % 4)
        cigar = f"{301 - start}M{gap}I24M{gap}D{150 - 24 - gap - 301 + start}M"
        seq = TRUE[start : start + 150].decode()
        rows.append([16 * (number % 2), "c", start + 1, 60, cigar, "*", 0, 0, seq, "F" * 150])
    found = call_rows(client, tmp_path, CONTIGS, rows, ploidy=1).values()
    events = [trimmed(r.start, r.ref.encode(), r.samples[0].alleles[0].encode()) for r in found]
    assert spell(events, memoryview(CONTIGS["c"]), 0, len(CONTIGS["c"])) == TRUE
