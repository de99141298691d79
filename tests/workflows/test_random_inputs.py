"""Random genomes and rough reads through the whole pipeline. Try it with NUMBA_BOUNDSCHECK=1."""

from random import Random

import pytest

import gpfdask as gpf
from gpfdask.workflows import simulation
from tests.support import bam_records, vcf_records

COMPLEMENT = str.maketrans("ACGT", "TGCA")


def random_contig(rng):
    """Plain stretches, repeats, gaps and ambiguous bases; perhaps shorter than any read."""
    stretches = [
        lambda: "".join(rng.choices("ACGT", k=rng.randint(50, 1500))),
        lambda: "".join(rng.choices("ACGT", k=rng.randint(1, 6))) * rng.randint(4, 60),
        lambda: rng.choice("NNRY") * rng.choice([1, 1, 200]),
    ]
    bases = "".join(make() for make in rng.choices(stretches, [6, 3, 1], k=rng.randint(2, 12)))
    return bases[: rng.choice([1, 40, 1000, 2001, None, None, None, None])]


def random_reference(folder, count, rng):
    contigs = {f"c{number}": random_contig(rng) for number in range(count)}
    encoded = {name: bases.encode() for name, bases in contigs.items()}
    return contigs, simulation.write_fasta(folder / "ref.fa", encoded)


def varied(bases, rng, spacing):
    """With changes of any size, anywhere: the contig's ends are not spared."""
    letters = list(bases)
    for _ in range(len(bases) // spacing + 1):
        at = rng.choice([0, len(letters) - 1, *rng.choices(range(len(letters)), k=8)])
        gone, new = rng.choice([(1, 1), (1, 1), (1, 1), (0, 2), (3, 0), (0, 40), (60, 0), (9, 5)])
        letters[at : at + gone] = rng.choices("ACGT", k=new) or ["A"]
    return "".join(letters)


def random_pairs(contigs, rng):
    """The copies are joined in a ring, so that reads hang over the contigs' ends."""
    length, spacing = rng.choice([36, 100, 150, 300, 1000]), rng.choice([40, 300])
    ring = "".join(varied(bases, rng, spacing) for bases in contigs * 2)
    rings = ring * (2000 // len(ring) + 2)
    for _ in range(len(ring) * rng.choice([1, 6]) // length + 1):
        start = rng.randrange(len(ring))
        fragment = rings[start : start + rng.randint(20, 3 * length)]
        ends = fragment, fragment[::-1].translate(COMPLEMENT)
        pair = [end[: rng.choice([length] * 9 + [rng.randrange(length)])] for end in ends]
        yield from [rng.sample(pair, 2)] * rng.choice([1] * 9 + [3])


def write_fastq(path, reads, rng):
    with path.open("w") as file:
        for number, bases in enumerate(reads):
            qualities = "".join(rng.choices("!#5I~", [1, 2, 9, 60, 1], k=len(bases)))
            file.write(f"@r{number}\n{bases}\n+\n{qualities}\n")
    return path


def write_sites(path, contigs, rng):
    lines = ["#CHROM\tPOS\tID\tREF\tALT"]
    for name, bases in contigs.items():
        for at in {0, len(bases) - 1, *rng.choices(range(len(bases)), k=9)}:
            ref, alt = bases[at : at + rng.choice([1, 4])], bases[at] + rng.choice(["", "TT"])
            lines.append(f"{name}\t{at + 1}\t.\t{ref}\t{alt}")
    path.write_text("\n".join(lines))
    return path


def results(client, folder, length, *files, **settings):
    """The records of the BAM, the VCF and the gVCF, with partitions and chunks of this length."""
    out = folder / str(length)
    options = {"output": out, "keep": "bam", "partition_length": length, "chunk_bases": length}
    gpf.germline(*files, **options, **settings).run(client)
    calls, blocks = (vcf_records(out / name) for name in ("variants.vcf.gz", "s.g.vcf.gz"))
    return bam_records(out / "s.bam"), calls, blocks


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(3, 12))]
)
def test_no_read_is_lost_and_partitions_change_nothing(seed, client, tmp_path):
    rng = Random(seed)
    contigs, reference = random_reference(tmp_path, rng.randint(1, 5), rng)
    sides = list(zip(*random_pairs(list(contigs.values()), rng), strict=True))
    sides = sides[: rng.choice([1, 2, 2])]
    files = [write_fastq(tmp_path / f"s_{n}.fq", reads, rng) for n, reads in enumerate(sides, 1)]
    sites = write_sites(tmp_path / "sites.vcf", contigs, rng)
    settings = {"known_sites": sites, "ploidy": rng.choice([1, 2, 2, 4]), "gvcf": True}
    records, calls, _ = whole = results(client, tmp_path, 1_000_000, reference, *files, **settings)
    length = rng.randint(1000, 3000)
    assert results(client, tmp_path, length, reference, *files, **settings) == whole

    rows = [record.split("\t") for record in records]
    lengths = [len(row[9].strip("*")) for row in rows if not int(row[1]) & 0x900]
    assert sorted(lengths) == sorted(len(read) for reads in sides for read in reads)
    for contig, pos, _, ref, *_ in (call.split("\t") for call in calls):
        bases = contigs[contig][int(pos) - 1 :][: len(ref)]
        assert ref == bases.replace("R", "N").replace("Y", "N")


def odd_record(number, name, bases, rng):
    """Valid SAM that no aligner would write, or None if it runs past the contig."""
    start = at = rng.choice([0, rng.randrange(len(bases)), max(len(bases) - 60, 0)])
    cigar = seq = ""
    for kind in rng.choices("MMMMM=XIDNPSH", k=rng.choice([1, 1, 3, 6])):
        size = rng.choice([0, 1, 2, 30, 60, 60, 150 if kind in "MIS" else 700])
        size = min(size, 150) if kind in "=X" else size
        cigar += f"{size}{kind}"
        seq += bases[at : at + size] if kind in "M=" else ""
        seq += "".join(rng.choices("ACGTN=", k=size)) if kind in "XIS" else ""
        at += size * (kind in "M=XDN")
    qual = "".join(rng.choices("!5I~", [1, 2, 30, 1], k=len(seq)))
    cigar, seq, qual = rng.choice(
        [(cigar, seq, qual)] * 20 + [("*", seq, qual), (cigar, "", ""), (cigar, seq, "")]
    )
    flag = rng.choice([0, 16, 99, 147, 83, 163, 73, 4, 256, 2064, rng.randrange(4096)])
    mate = rng.choice([start + 1, 1, 2**31 - 1]), rng.choice([0, 20, -20, 300, 2**31 - 1])
    fields = f"r{number}", flag, name, start + 1, rng.choice([0, 60, 60, 255]), cigar, "=", *mate
    return "\t".join(map(str, [*fields, seq or "*", qual or "*"])) if at <= len(bases) else None


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 6))]
)
def test_odd_alignments_pass_all_stages(seed, client, tmp_path):
    rng = Random(seed)
    contigs, reference = random_reference(tmp_path, 3, rng)
    places = enumerate(rng.choices(list(contigs.items()), k=3000))
    records = list(filter(None, (odd_record(number, *place, rng) for number, place in places)))
    header = [f"@SQ\tSN:{name}\tLN:{len(bases)}" for name, bases in contigs.items()]
    (sam := tmp_path / "odd.sam").write_text("\n".join([*header, *records, ""]))
    sites = write_sites(tmp_path / "sites.vcf", contigs, rng)
    settings = {"bam": sam, "sample": "s", "known_sites": sites, "gvcf": True}
    whole = results(client, tmp_path, 1_000_000, reference, **settings)
    assert results(client, tmp_path, 1000, reference, **settings) == whole
    assert len(whole[0]) == len(records)
