import re
from typing import NamedTuple

import numpy as np
import pysam
import pytest

from gpfdask.cleaner.realignment import reach, realign
from gpfdask.cleaner.realignment.consensus import Consensuses
from gpfdask.cleaner.realignment.limits import MAX_MOVE, MAX_READS
from gpfdask.cleaner.realignment.mismatches import Letters
from gpfdask.cleaner.realignment.pile import Pile
from gpfdask.cleaner.realignment.search import NOWHERE, fit
from gpfdask.reads import cigar
from gpfdask.reads.genome import Genome, Sites
from gpfdask.reads.ragged import Ragged
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import text_values
from tests.sam import load, load_genome, parse, random_bases
from tests.support import shared, tool

REFERENCE = random_bases(np.random.default_rng(1), 300) + "GCATTAGGCCTAGTCAAGCTGACTTCGA"
REFERENCE += random_bases(np.random.default_rng(2), 5000)
DELETED = REFERENCE[:303] + REFERENCE[307:]  # lacks TTAG
INSERTED = REFERENCE[:303] + "CGCCG" + REFERENCE[303:]


def sites_of(*records):
    """Known sites, from (contig, start, REF, ALT)."""
    contig, start, ref, alt = zip(*records, strict=True)
    start, ref = np.array(start), Ragged.of(ref)
    names = Ragged.of(["."] * len(start))
    unknown = np.full(len(start), np.nan)
    return Sites(np.array(contig), start, start + ref.lengths, ref, Ragged.of(alt), names, unknown)


KNOWN_DELETION = sites_of((0, 302, "ATTAG", "A"))


def line(name, pos, text, seq, flag=0, mapq=60, mate="* 0 0", tags="", qual=None):
    return f"{name} {flag} c {pos + 1} {mapq} {text} {mate} {seq} {qual or 'I' * len(seq)} {tags}"


def overhanging(name="r", **fields):
    """A read whose last seven bases lie beyond the deletion, and were aligned without it."""
    return line(name, 250, "60M", DELETED[250:310], **fields)


def run(*lines, sites=KNOWN_DELETION, reference=REFERENCE):
    header = [f"@SQ SN:c LN:{len(reference)}", "@SQ SN:d LN:100", "@RG ID:a", "@RG ID:b"]
    _, reads = parse("\n".join([*header, *lines]))
    return realign(reads.sorted(), Genome.of(reference, "A" * 100), sites)


def cigars(reads):
    return cigar.to_text(reads.cigar).to_strings().to_pylist()


def tags_of(reads):
    """Text tags and whole numbers, read without the product's help."""
    field = re.compile(rb"(..)(?:Z([^\0]*)\0|[Cc](.)|[Ss](..)|[Ii](....))", re.DOTALL)
    return [
        {
            name.decode(): text.decode() or int.from_bytes(b"".join(number), "little")
            for name, text, *number in field.findall(row)
        }
        for row in reads.tags.to_binary().to_pylist()
    ]


def write_sam(path, header, reads):
    names, table = [*header.contigs.names, "*"], reads.to_arrow().to_pylist()
    with path.open("w") as file:
        file.write(str(header.with_sort_order("unsorted")))
        for row, text, tags in zip(table, cigars(reads), tags_of(reads), strict=True):
            place = names[row["contig"]], row["pos"] + 1, row["mapq"], text or "*"
            mate = names[row["mate_contig"]], row["mate_pos"] + 1, row["tlen"]
            qual = bytes(quality + 33 for quality in row["qual"]).decode()
            extra = (f"{k}:{'Z' if isinstance(v, str) else 'i'}:{v}" for k, v in tags.items())
            fields = row["name"], row["flag"], *place, *mate, row["seq"], qual, *extra
            print(*fields, sep="\t", file=file)
    return path


def test_gatks_example():
    folder = shared("data/vectors/indel_realigner")
    _, reads = load(folder / "artificial.sam")
    _, expected = load(folder / "artificial.realigned.sam")
    found = realign(reads, load_genome(folder / "artificial.fa"), Sites.empty())
    assert found.changed.sum() == 2
    result = found.reads.sorted()
    fields = ["name", "flag", "pos", "mapq", "cigar"]
    assert result.to_arrow().select(fields) == expected.to_arrow().select(fields)
    # The input's mate fields are all wrong. GATK mends them even where nothing moves.
    moved = np.isin(result.name.to_strings(), ["read2", "read4"])
    result, expected = result.take(moved), expected.take(moved)
    assert np.array_equal([result.mate_pos, result.tlen], [expected.mate_pos, expected.tlen])
    for ours, theirs in zip(tags_of(result), tags_of(expected), strict=True):
        assert all(ours.get(name) == theirs.get(name) for name in ("OC", "OP", "NM", "MQ"))


def test_a_known_indel_is_used():
    assert not run(overhanging(), sites=Sites.empty()).changed.any()
    reads = run(overhanging(tags="NM:i:5 MD:Z:60 UQ:i:200 OP:i:9")).reads
    assert (cigars(reads), reads.pos[0], reads.mapq[0]) == (["53M4D7M"], 250, 70)
    assert tags_of(reads) == [{"NM": 4, "MD": "53^TTAG7", "UQ": 0, "OC": "60M"}]


@pytest.mark.parametrize(
    ("ref", "alt", "is_used"),
    [
        ("attag", "a", True),
        ("ATTAG", "GTTAG,<DEL>,A", True),
        ("ATTAG", "C", False),
        ("ATTAG", ".", False),
        ("ATTAG", "*", False),
        ("ATTAG", "", False),
        ("A", "A[d:5[", False),
    ],
)
def test_known_alleles(ref, alt, is_used):
    assert run(overhanging(), sites=sites_of((0, 302, ref, alt))).changed[0] == is_used


def test_an_observed_indel_is_used_and_clips_stay():
    witness = line("w", 273, "30M4D30M", DELETED[273:333])
    clipped = line("r", 301, "2H3S50M1S", "AAA" + DELETED[297:347] + "A")
    reads, changed, _ = run(witness, clipped, sites=Sites.empty())
    assert cigars(reads) == ["30M4D30M", "2H3S6M4D44M1S"]
    assert list(changed) == [False, True]
    assert (reads.pos[1], tags_of(reads)[1]) == (297, {"OC": "2H3S50M1S", "OP": 302})


def test_a_dense_catalogue_does_not_hide_an_observed_indel():
    starts = range(10, 1500, 25)
    plain = [line(f"p{at}", at, "60M", REFERENCE[at : at + 60]) for at in starts if at > 320]
    known = sites_of(*((0, at, REFERENCE[at : at + 2], REFERENCE[at]) for at in starts))
    witness = line("w", 273, "30M4D30M", DELETED[273:333])
    assert cigars(run(overhanging(), witness, *plain, sites=known).reads)[0] == "53M4D7M"


def test_reads_may_begin_or_end_in_an_insertion():
    lines = line("a", 247, "60M", INSERTED[247:307]), line("b", 299, "60M", INSERTED[304:364])
    reads = run(*lines, sites=sites_of((0, 302, "A", "ACGCCG"))).reads
    assert (cigars(reads), list(reads.pos)) == (["56M4I", "4I56M"], [247, 303])


def test_indels_are_left_aligned():
    reference = REFERENCE[:300] + "GCACACACAT" + REFERENCE[310:]
    read = line("r", 280, "25M2D25M", reference[280:305] + reference[307:332])
    assert cigars(run(read, sites=Sites.empty(), reference=reference).reads) == ["21M2D29M"]


@pytest.mark.parametrize(("before", "after"), [(1, 11), (250, 254), (255, 255)])
def test_mapping_quality_rises(before, after):
    assert run(overhanging(mapq=before)).reads.mapq[0] == after


@pytest.mark.parametrize(
    "read",
    [
        *(overhanging(flag=flag) for flag in (0x4, 0x100, 0x200, 0x400, 0x800)),
        overhanging(mapq=0),
        overhanging(qual="*"),
        overhanging(qual="%" * 60),
        overhanging(tags="SA:Z:d,1,+,60M,60,0;"),
        overhanging(flag=0x41, mate="d 1 0"),
        overhanging(flag=0x49, mate="* 0 0"),
        overhanging(flag=0x41, mate="= 400 3001"),
        overhanging(flag=0x41, mate="= 4000 0"),
        line("r", 250, "60M", "*", qual="*"),
        line("r", 240, "10M10N50M", DELETED[240:250] + DELETED[260:310]),
        line("r", 250, "10M2P50M", DELETED[250:310]),
        line("r", 250, "10M2S50M", DELETED[250:260] + "AA" + DELETED[260:310]),
        line("r", 303, "4S", "ACGT"),
        line("r", 303, "4I", "ACGT"),
        line("r", 303, "2S4D2S", "ACGT"),
    ],
    ids=range(20),
)
def test_left_alone(read):
    assert not run(read).changed.any()


def test_unchanged_reads_are_the_same_object():
    _, reads = parse(f"@SQ SN:c LN:5328\n{line('r', 280, '60M', REFERENCE[280:340])}")
    for batch in (reads, Reads.empty()):
        assert realign(batch, Genome.of(REFERENCE), KNOWN_DELETION).reads is batch


def test_a_duplicate_moves_with_the_others():
    assert run(overhanging(), overhanging("copy", flag=0x400)).changed.all()


def test_moves_that_leave_as_many_bad_columns_are_refused():
    """The first read's mismatches are better explained by the variants that the others share."""
    others = [line(f"o{n}", 270, "80M", DELETED[:310][270:] + REFERENCE[310:350]) for n in range(3)]
    assert not run(overhanging(), *others).changed.any()


def test_an_unmapped_mate_follows_and_a_namesake_does_not():
    moving = line("p", 301, "50M", DELETED[297:347], 0x49, mate="= 302 0", tags="RG:Z:a")
    mates = [line("p", 301, "*", "ACGT", 0x85, 0, "= 302 0", f"RG:Z:{group}") for group in "ab"]
    reads = run(moving, *mates).reads
    assert list(reads.pos) == list(reads.mate_pos) == [297, 297, 301]


def test_a_long_mate_pins_a_read():
    mate = line("r", 400, "2M2000N2M", "ACGT", 0x81, mate="= 251 0")
    assert not run(overhanging(flag=0x41, mate="= 401 0"), mate).changed.any()


@pytest.mark.parametrize(("tags", "moves"), [("", True), ("SA:Z:d,1,+,4M,60,0;", False)])
def test_a_split_mate_pins_a_read(tags, moves):
    mate = line("r", 400, "4M", REFERENCE[400:404], 0x81, mate="= 251 0", tags=tags)
    assert run(overhanging(flag=0x41, mate="= 401 0"), mate).changed.any() == moves


def test_indels_at_the_ends_of_contigs():
    reference = REFERENCE[295:330]
    read = line("r", 0, "35M", INSERTED[295:330]), line("w", 0, "8M5I27M", INSERTED[295:335])
    sites = sites_of((0, 30, reference[30:], reference[30]), (1, 98, "AAAAAA", "A"))
    assert cigars(run(*read, sites=sites, reference=reference).reads) == ["8M5I22M", "8M5I27M"]


def test_the_best_supported_of_many_consensuses_are_tried():
    noise = [
        line(f"n{at}", 230, f"{at - 230}M9D70M", REFERENCE[230:at] + REFERENCE[at + 9 : at + 79])
        for at in range(240, 300)
    ]
    witnesses = [line(f"w{n}", 273, "30M4D90M", DELETED[273:393]) for n in range(12)]
    reads = run(*noise, *witnesses, overhanging(), sites=Sites.empty()).reads
    assert "53M4D7M" in cigars(reads)


def test_a_deep_target_is_abandoned():
    _, one = parse(f"@SQ SN:c LN:5328\n{overhanging()}")
    genome, copies = Genome.of(REFERENCE), one.take(np.zeros(MAX_READS, np.int64))
    assert realign(copies.slice(1, MAX_READS), genome, KNOWN_DELETION).changed.all()
    _, changed, abandoned = realign(copies, genome, KNOWN_DELETION)
    assert not changed.any()
    assert np.array_equal(abandoned, [[0], [303], [307]])


@pytest.mark.parametrize("seed", range(40))
def test_the_search_equals_a_plain_one(seed):
    rng = np.random.default_rng(seed)
    letters = rng.choice(list(b"AAAAAAAACN" if seed % 2 else b"ACGT"), 700).astype(np.uint8)
    length, start = rng.integers(1, 80), rng.integers(0, 600)
    bases = np.where(rng.random(length) < 0.1, ord("G"), letters[start:][:length]).astype(np.uint8)
    qualities = rng.choice([0, 20, 40], length).astype(np.uint8)
    offset, limit = max(start + rng.choice([0, 0, 3, -190, 230]), 0), rng.integers(0, 300)

    def cost(at):
        pairs = zip(bases.tobytes(), letters[at:].tobytes(), qualities.tolist(), strict=False)
        return sum(quality for a, b, quality in pairs if a != b and ord("N") not in (a, b))

    near = range(max(offset - MAX_MOVE, 0), min(offset + MAX_MOVE, 700 - length) + 1)
    best = min(near, key=lambda at: (cost(at), at != offset), default=NOWHERE)
    pile = Pile(*(np.array([value]) for value in (0, 0, offset, 0, length, True, 1000, limit)))
    consensus = Consensuses(*np.zeros((4, 1), np.int64), Ragged.of([letters.tobytes()]))
    fits, gains = fit(Letters(bases, qualities, letters), pile, consensus)
    expected = (best, 1000 - cost(best)) if near and cost(best) <= limit else (NOWHERE, 0)
    assert (fits.offset[0], gains[0]) == expected


class Sample(NamedTuple):
    folder: object
    header: object
    reads: Reads
    genome: Genome
    sites: Sites


def mutate(rng, reference):
    """A haplotype with indels close enough to form chains, and their (start, REF, ALT)."""
    pieces, indels, at = [], [], 0
    while (start := at + rng.choice([15, 60, 90, 90, 250]) + rng.integers(10)) < len(
        reference
    ) - 99:
        size = rng.integers(1, 9)
        ref, alt = reference[start : start + size + 1], reference[start]
        if rng.random() < 0.5:
            ref, alt = alt, alt + random_bases(rng, size)
        pieces += [reference[at:start], alt]
        indels.append((start, ref, alt))
        at = start + len(ref)
    return "".join(pieces) + reference[at:], indels


def sequence_pairs(rng, haplotype, count):
    for _ in range(count):
        size = rng.choice([250, 400, 2950]) + rng.integers(100)
        start = rng.integers(len(haplotype) - size)
        ends = haplotype[start:][:100], pysam.reverse_complement(haplotype[: start + size][-100:])
        yield ends if rng.random() < 0.97 else (ends[0], random_bases(rng, 100))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Error-free pairs, some far apart and some half unmappable, as bwa aligns them."""
    folder, rng = tmp_path_factory.mktemp("sample"), np.random.default_rng(7)
    contigs = [random_bases(rng, length) for length in (40_000, 5000)]
    pairs, known = [], []
    for number, contig in enumerate(contigs):
        haplotype, indels = mutate(rng, contig)
        known += [(number, *indel) for indel in indels[::2]]
        pairs += sequence_pairs(rng, haplotype, len(contig) // 10)
    (folder / "ref.fa").write_text("".join(f">c{n}\n{text}\n" for n, text in enumerate(contigs)))
    records = (f"@p{n}\n{end}\n+\n{'?' * 100}\n" for n, ends in enumerate(pairs) for end in ends)
    (folder / "reads.fq").write_text("".join(records))
    tool("bwa", "index", folder / "ref.fa")
    tool("bwa", "mem", "-p", "-o", folder / "bwa.sam", folder / "ref.fa", folder / "reads.fq")
    tool("samtools", "fixmate", "-p", folder / "bwa.sam", folder / "in.sam")
    header, reads = load(folder / "in.sam")
    return Sample(folder, header, reads.sorted(), Genome.of(*contigs), sites_of(*known))


def test_mismatches_around_true_indels_fall(sample):
    def mismatches(reads):
        descriptions = text_values(reads.tags, "MD").to_strings().to_pylist()
        return np.array([len(re.findall(r"\d[ACGT]", text)) for text in descriptions])

    before = mismatches(sample.reads)
    reads, changed, _ = realign(sample.reads, sample.genome, sample.sites)
    assert changed.sum() > 50
    assert mismatches(reads).sum() < 0.8 * before.sum()
    assert (mismatches(reads) <= before).all()


def test_mate_fields_and_edits_agree_with_samtools(sample):
    reads, *_ = realign(sample.reads, sample.genome, sample.sites)
    reads = reads.take(np.argsort(reads.order))
    folder = sample.folder
    ours = write_sam(folder / "ours.sam", sample.header, reads)
    tool("samtools", "fixmate", "-p", ours, folder / "fixed.sam")
    (folder / "theirs.sam").write_text(
        tool("samtools", "calmd", "-Q", folder / "fixed.sam", folder / "ref.fa")
    )
    _, theirs = load(folder / "theirs.sam")
    for field in ("flag", "pos", "mate_pos", "tlen"):
        assert np.array_equal(getattr(reads, field), getattr(theirs, field)), field
    for mine, other in zip(tags_of(reads), tags_of(theirs), strict=True):
        assert all(mine.get(name) == other.get(name) for name in ("MC", "MQ", "NM", "MD"))


def overlapping(reads, start, end):
    ends = reads.pos + np.maximum(cigar.reference_lengths(reads.cigar), 1)
    return reads.take((reads.contig == 0) & (reads.pos < end) & (ends > start))


def test_a_stretch_with_its_halo_gives_the_whole_answer(sample):
    rng, whole = np.random.default_rng(3), realign(*sample[2:]).reads
    halo = reach(cigar.reference_lengths(sample.reads.cigar).max())
    assert halo < 4000
    for start in rng.integers(0, 40_000, 150):
        end = start + rng.integers(1, 600)
        reads = overlapping(sample.reads, start - halo, end + halo)
        reads = reads.take(np.lexsort((rng.random(reads.size), reads.pos)))
        near = np.flatnonzero((sample.sites.start < end + halo) & (sample.sites.end > start - halo))
        part = realign(reads, sample.genome, Sites._make(each.take(near) for each in sample.sites))
        found, expected = (overlapping(each, start, end).sorted() for each in (part.reads, whole))
        assert found.to_arrow() == expected.to_arrow()


def test_the_halo_reaches_the_end_of_a_chain_beyond_a_distant_mate():
    def deleting(name, at):
        bases = REFERENCE[at - 50 : at] + REFERENCE[at + 4 : at + 64]
        return line(name, at - 50, "50M4D60M", bases)

    near = line("p", 250, "60M", REFERENCE[250:310], 0x41, mate="= 3251 0")
    far = line("p", 3250, "110M", REFERENCE[3250:3350] + REFERENCE[3354:3364], 0x81, mate="= 251 0")
    chain = [deleting(f"w{at}", at) for at in range(3350, 3910, 55)]
    _, reads = parse("\n".join([f"@SQ SN:c LN:{len(REFERENCE)}", near, far, *chain]))

    def changes(halo):
        part = overlapping(reads, 250 - halo, 251 + halo)
        return realign(part, Genome.of(REFERENCE), Sites.empty()).changed.any()

    assert not changes(10_000)  # the chain is too long for a target
    assert not changes(reach(114))
    assert changes(reach(114) - 400)
