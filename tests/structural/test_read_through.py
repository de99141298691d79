"""Libraries whose fragments are shorter than their reads, which then end in adapter."""

import numpy as np

import gpfdask as gpf
from gpfdask.reads.genome import Genome
from gpfdask.structural.evidence import Alignments
from gpfdask.structural.read_through import fragment_lengths
from gpfdask.workflows import simulation
from tests.caller.people import genome
from tests.sam import parse
from tests.structural.rearranged import Planted, copies, haplotype, matches, records, turned

ADAPTERS = b"AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", b"AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"
CHR1, FOREIGN = genome(5, chr1=18_000, foreign=3000).values()
SHORT = [Planted("INS", 500 * n, 500 * n, 2, FOREIGN[50 * n :][: 20 + n]) for n in range(1, 30, 2)]
LONG = [
    Planted("INS", 15_000, 15_000, 2, FOREIGN[2000:2400]),
    Planted("DEL", 16_000, 17_000, 2),
]


def pair(fragment):
    ends = zip((fragment, turned(fragment)), ADAPTERS, strict=True)
    return [(end + adapter).ljust(150, b"G")[:150] for end, adapter in ends]


def lengths_found(fragments):
    own, mates = np.array([[list(read) for read in pair(one)] for one in fragments], "u1").swapaxes(
        0, 1
    )
    return fragment_lengths(own, mates).tolist()


def test_mates_show_the_length_of_each_fragment_that_they_read_through():
    sizes = range(16, 200)
    assert lengths_found(CHR1[size : 2 * size] for size in sizes) == [n * (n <= 150) for n in sizes]


def test_a_tandem_repeat_does_not_move_a_fragments_end():
    fragments = [(CHR1[:30] + unit * 300)[:n] for unit in (b"A", b"CAG") for n in (100, 160, 300)]
    assert lengths_found(fragments) == [100, 0, 0] * 2


def test_pairs_of_one_name_each_lose_their_adapter():
    """Two runs of a library may both number their reads from 1."""
    lines = ["@SQ SN:chr1 LN:18000"]
    for start in 1000, 1500:
        # Thirty new bases follow seventy of the reference.
        first, second = pair(CHR1[start : start + 70] + FOREIGN[:30])
        sides = (99, "70M80S", 100, first), (147, "50S70M30S", -100, turned(second))
        lines += [
            f"1 {flag} chr1 {start + 1} 60 {text} = {start + 1} {size} {bases.decode()} *"
            for flag, text, size, bases in sides
        ]
    _, reads = parse("\n".join(lines))
    clips = Alignments(reads, np.zeros(4), ["chr1"]).evidence(Genome.of(CHR1.decode()))[0]
    assert clips.bases.lengths[clips.breakend < 0].tolist() == [30] * 4


def test_adapter_makes_no_event_of_a_short_insertion_and_hides_no_long_one(client, tmp_path):
    rng, bases = np.random.default_rng(0), haplotype(CHR1, SHORT + LONG)
    sizes = rng.normal(120, 30, 4000).clip(40).astype(int)
    fragments = [bases[start:][:n] for n in sizes for start in [rng.integers(len(bases) - n)]]
    pairs = [pair(turned(one) if rng.random() < 0.5 else one) for one in fragments]
    paths = [tmp_path / "1.fq", tmp_path / "2.fq"]
    for path, reads in zip(paths, zip(*pairs, strict=True), strict=True):
        entries = (b"@r%d\n%s\n+\n%s\n" % (n, read, b"F" * 150) for n, read in enumerate(reads))
        path.write_bytes(b"".join(entries))
    reference = simulation.write_fasta(tmp_path / "ref.fa", {"chr1": CHR1})
    gpf.germline(reference, *paths, output=tmp_path, skip=["quality"]).run(client)

    called = records(tmp_path / "structural.vcf.gz")
    assert len(called) == len(LONG) and all(map(matches, called, LONG))
    assert [(copies(record), *record.filter) for record in called] == [(2, "PASS")] * len(LONG)
    small = [r for r in records(tmp_path / "variants.vcf.gz") if "PASS" in r.filter]
    assert [(len(r.alts[0]) - len(r.ref), copies(r)) for r in small] == [
        (len(event.added), 2) for event in SHORT
    ]
