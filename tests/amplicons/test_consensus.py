"""The consensus, against the truth, bcftools and iVar."""

import itertools
import random
import re

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.consensus.changes import Call, Change
from gpfdask.consensus.spelling import aligned, deep_enough, spelled
from gpfdask.errors import InputError
from gpfdask.reads.genome import Spans
from gpfdask.workflows.simulation import write_fasta
from gpfdask_widgets.figures.consensus import consensus as figure
from tests.amplicons.test_tiled import write_reads
from tests.amplicons.test_trimming import line, parsed
from tests.caller.assays import changed
from tests.caller.people import genome, records
from tests.support import cli, copy_reference, shared, tool

CONTIGS = genome(first=7000, second=1500, ring=1500, unread=130)
FIRST, SECOND, RING, _ = CONTIGS.values()
EDGE = 150  # of a linear contig, where few reads lie
# A SNP, an insertion, and deletions of 3, 200 and 1,500 bases, the last two across partitions.
STRAIN = b"".join(
    [
        changed(FIRST, 500)[:1000],
        b"GATTACA",
        FIRST[1000:1400],
        FIRST[1403:1900],
        FIRST[2100:3800],
        FIRST[5300:],
    ]
)


def sequences(path):
    with pysam.FastxFile(str(path)) as fasta:
        return {one.name: one.sequence for one in fasta}


def sheared(rng, bases, depth):
    sizes = [rng.randint(330, 470) for _ in range(depth * (len(bases) - 400) // 300)]
    return [bases[rng.randrange(len(bases) - size) :][:size].decode() for size in sizes]


def sheet_of(folder, **samples):
    write_fasta(folder / "ref.fa", CONTIGS)
    rows, rng = ["sample,fastq_1,fastq_2"], random.Random(0)
    for name, copies in samples.items():
        (folder / name).mkdir()
        fragments = [one for bases, depth in copies for one in sheared(rng, bases, depth)]
        write_reads(folder / name, rng, fragments, 150)
        rows.append(f"{name},{name}/1.fq,{name}/2.fq")
    (folder / "sheet.csv").write_text("\n".join(rows))
    return {"reference": folder / "ref.fa", "samplesheet": folder / "sheet.csv", "consensus": True}


def doubted(ours, truth):
    """The positions of the Ns, away from the ends. All other letters must be true."""
    assert len(ours) == len(truth)
    assert [
        at for at, (a, b) in enumerate(zip(ours, truth.decode(), strict=True)) if a not in ("N", b)
    ] == []
    return [
        found.start() for found in re.finditer("N", ours) if EDGE < found.start() < len(ours) - EDGE
    ]


@pytest.fixture(scope="module")
def haploids(client, tmp_path_factory):
    """A strain; and a sample without its variants, which has a gap and two mixed sites."""
    folder = tmp_path_factory.mktemp("haploids")
    strain = [(STRAIN, 40), (SECOND, 40), (changed(RING, 0, 1499) * 3, 20)]
    other = [(FIRST[:3000], 40), (FIRST[3400:], 40), (changed(SECOND, 500), 10)]
    other += [
        (changed(SECOND, 500, 900), 40),
        (changed(SECOND, 500), 30),
        (SECOND, 8),
        (RING * 3, 20),
    ]
    inputs = sheet_of(folder, strain=strain, other=other)
    settings = {"ploidy": 1, "circular": "ring", "partition_length": 1000, "skip": ["quality"]}
    record = gpf.germline(**inputs, output=folder / "out", **settings).run(client)
    return folder, inputs, record


def test_a_strain_is_spelled_out_with_its_indels_of_any_length(haploids):
    folder, _, record = haploids
    found = sequences(path := folder / "out/strain.consensus.fa")
    assert list(found) == list(CONTIGS)
    # The longest deletion is called two bases off, with an unsure SNP before it.
    assert doubted(found["first"], STRAIN) in ([], [3605])
    assert doubted(found["second"], SECOND) == []
    assert doubted(found["ring"], ring := changed(RING, 0, 1499)) == []
    assert (found["ring"][0], found["ring"][-1]) == (chr(ring[0]), chr(ring[-1]))
    assert path.read_text().endswith(f">unread sample=strain\n{'N' * 60}\n{'N' * 60}\n{'N' * 10}\n")
    whole = "".join(found.values())
    assert record.tables["consensus"].iloc[0].tolist() == ["strain", len(whole), whole.count("N")]
    assert f">{len(whole):,}<" in figure(record)[0]["html"]
    assert path in record.files and not list(folder.glob("out/*.g.vcf.gz"))


def test_haploids_are_aligned_to_the_reference_for_their_distances(haploids):
    strain, other = (sequences(haploids[0] / f"out/{x}.aligned.fa")[x] for x in ("strain", "other"))
    assert len(strain) == len(other) == sum(map(len, CONTIGS.values()))
    pairs = enumerate(zip(strain, other, strict=True))
    snps = [at for at, (a, b) in pairs if a != b and not {a, b} & set("N-")]
    assert snps == [500, 8500, 9999]
    assert other[7500] == "N"  # nine in ten of its reads have a SNP, which its consensus takes
    assert [len(gap) for gap in re.findall("-+", strain)] == [3, 200, 1500]


@pytest.mark.parametrize(
    ("depths", "letter"), [([4, 30], "T"), ([5, 30], "N"), ([30, 900], "N"), ([20, 900], "T")]
)
def test_an_allele_that_only_outnumbers_another_makes_no_distance(depths, letter):
    call = Call(["A", "T"], "PASS", [1], 99, depths, False)
    given = np.frombuffer(b"CAG", np.uint8), 0, Spans(*np.array([[0], [0], [3]]))
    changes = [Change(0, 1, 2, *call.carried(10), call.is_contested)]
    assert spelled(*given, changes).tobytes() == b"CTG"
    assert aligned(*given, changes).tobytes().decode() == f"C{letter}G"


def test_one_sequence_that_is_written_in_two_ways_shows_no_snp():
    bases, known = np.frombuffer(b"C" * 15 + b"TACG" + b"A" * 15, np.uint8), [[0], [0], [34]]
    as_gaps = [Change(0, 15, 18, "T"), Change(0, 18, 19, "GTT")]
    as_snps = [Change(0, 16 + at, 17 + at, base) for at, base in enumerate("GTT")]
    same, lined_up = (
        [spell(bases, 0, Spans(*np.array(known)), x).tobytes() for x in (as_gaps, as_snps)]
        for spell in (spelled, aligned)
    )
    assert same[0] == same[1] == lined_up[1]
    assert lined_up[0] == b"C" * 5 + b"N" * 11 + b"--" + b"N" * 11 + b"A" * 5


def test_each_sample_has_n_where_its_own_reads_cannot_tell(haploids):
    found = sequences(haploids[0] / "out/other.consensus.fa")
    unknown = set(doubted(found["first"], FIRST))
    assert set(range(3000, 3400)) <= unknown <= set(range(3000 - EDGE, 3400 + EDGE))
    assert doubted(found["second"], changed(SECOND, 500)) == [900]
    assert found["ring"] == RING.decode()


@pytest.mark.parametrize("settings", [{"low_fraction": True}, {"low_fraction": True, "ploidy": 1}])
def test_at_any_fraction_it_has_the_major_allele(client, tmp_path, settings):
    minor = changed(SECOND, 300, 900)[:1100] + SECOND[1104:]
    copies = [(minor, 20), (changed(SECOND, 600, 900), 80), (changed(SECOND, 600), 100)]
    inputs = sheet_of(tmp_path, s=copies)
    gpf.germline(**inputs, output=tmp_path / "out", skip=["quality"], **settings).run(client)
    assert len(records(tmp_path / "out/variants.vcf.gz")) >= 4
    found = sequences(tmp_path / "out/s.consensus.fa")["second"]
    assert doubted(found, changed(SECOND, 600)) == [900]


def test_a_diploid_agrees_with_bcftools_on_its_targets(client, tmp_path):
    both = changed(FIRST, 300)[:800] + FIRST[806:1200] + b"TTAG" + FIRST[1200:3000]
    one = changed(both, 500, 1500)
    inputs = sheet_of(tmp_path, s=[(both, 25), (one[:2200] + one[2203:], 25)])
    (bed := tmp_path / "targets.bed").write_text("first\t200\t2600\n")
    out = tmp_path / "out"
    gpf.germline(**inputs, output=out, intervals=bed, skip=["quality"]).run(client)
    ours = sequences(out / "s.consensus.fa")["first"]
    assert set(ours[:200] + ours[2598:]) == {"N"}
    assert set(ours[2190:2210]) - set("ACGT") == {"N"} and ours[200:2598].count("N") == 4

    # bcftools would apply the heterozygous deletion, which has no code.
    arguments = (
        "-s",
        "s",
        "-H",
        "I",
        "-e",
        "POS>2000",
        "-f",
        inputs["reference"],
        "-o",
        out / "b.fa",
    )
    tool("bcftools", "consensus", *arguments, out / "variants.vcf.gz")
    theirs = sequences(out / "b.fa")["first"]
    assert len(doubted(ours, theirs.encode())) == len(ours) - 2398 - 2 * EDGE - 1 + 4
    assert {ours[500], ours[1500]} <= set("RY")


@pytest.mark.full
def test_unlike_strains_in_one_run_are_each_spelled_in_full(client, tmp_path):
    """Together they have more SNPs than the search of one locus takes."""
    strains = {f"s{n}": changed(SECOND, *range(600 + n, 700, 8)) for n in range(4)}
    inputs = sheet_of(tmp_path, **{name: [(bases, 40)] for name, bases in strains.items()})
    gpf.germline(**inputs, output=tmp_path / "out", ploidy=1, skip=["quality"]).run(client)
    for name, bases in strains.items():
        assert doubted(sequences(tmp_path / f"out/{name}.consensus.fa")["second"], bases) == []


def test_it_needs_a_folder(tmp_path):
    with pytest.raises(InputError, match="only in an output folder"):
        gpf.germline(**sheet_of(tmp_path, s=[(SECOND, 1)]))


@pytest.mark.parametrize(
    ("verdict", "genotype", "quality", "depths", "is_fraction", "carried"),
    [
        ("PASS", [1], 20, [0, 10], False, ["T"]),
        ("PASS", [1], 19, [0, 10], False, None),
        ("PASS", [1], 99, [0, 9], False, None),
        ("PASS", [1], 99, [25, 75], False, ["T"]),
        ("PASS", [1], 99, [26, 74], False, None),
        ("StrandBias", [1, 1], 99, [0, 50], False, None),
        ("AlleleBalance", [0, 1], 99, [40, 10], False, None),
        ("AlleleBalance", [1, 1], 99, [0, 50], False, ["T"]),  # for the other samples
        ("WeakEvidence", [0, 1], 5, [75, 25], True, ["A"]),
        ("StrandBias", [0, 1], 99, [25, 75], True, None),
    ],
)
def test_which_alleles_a_record_gives(verdict, genotype, quality, depths, is_fraction, carried):
    assert Call(["A", "T"], verdict, genotype, quality, depths, is_fraction).carried(10) == carried


def test_a_base_needs_so_many_reads():
    reads = parsed([line(100 + 10 * number, "100M") for number in range(10)])
    assert np.column_stack(deep_enough(reads, 10)).tolist() == [[0, 190, 200]]
    assert not len(deep_enough(reads, 10.5).start)


def test_the_letters_are_the_same_however_they_are_cut():
    rng, bases = random.Random(0), np.frombuffer(SECOND[:200], np.uint8)
    for _ in range(30):
        known, changes, expected = (
            Spans(*np.array([[0], [20], [170]])),
            [],
            list(SECOND[:200].decode()),
        )
        expected[:20], expected[170:] = "N" * 20, "N" * 30
        for start in range(0, 200, 25):
            end, new = start + rng.randint(1, 25), rng.choice([None, "", "G", "TTTTACGT"])
            changes.append(Change(0, start, end, new))
            text = "N" * (end - start) if new is None else new
            expected[start:end] = [text] + [""] * (end - start - 1)
        cuts = [0, *sorted(rng.sample(range(1, 200), 9)), 200]
        parts = (spelled(bases[a:b], a, known, changes) for a, b in itertools.pairwise(cuts))
        assert b"".join(part.tobytes() for part in parts).decode() == "".join(expected)
        parts = (aligned(bases[a:b], a, known, changes) for a, b in itertools.pairwise(cuts))
        assert np.array_equal(np.concatenate(list(parts)), aligned(bases, 0, known, changes))


@pytest.mark.full
def test_real_amplicons_agree_with_ivar(tmp_path):
    data, reference = (
        shared("data/assays/amplicons"),
        copy_reference("data/assays/amplicons/ref.fa", tmp_path),
    )
    first, second, primers = (data / x for x in ("s1_1.fq.gz", "s1_2.fq.gz", "primers_v3.bed"))
    flags = "-r", reference, "-1", first, "-2", second, "--primers", primers, "--ploidy", 1
    cli("run", *flags, "--consensus", "--sample", "s1", "--cores", 1, "-o", out := tmp_path / "out")
    for program in ("bwa", "samtools", "ivar"):
        tool("which", program)
    script = f"""cd {tmp_path}; bwa index ref.fa
        bwa mem ref.fa {first} {second} | samtools sort -o raw.bam; samtools index raw.bam
        ivar trim -e -i raw.bam -b {primers} -p trimmed; samtools sort -o sorted.bam trimmed.bam
        samtools mpileup -aa -A -d 0 -B -Q 0 sorted.bam | ivar consensus -p ivar"""
    tool("bash", "-eo", "pipefail", "-c", script)
    (ours,), (theirs,) = (
        sequences(x).values() for x in (out / "s1.consensus.fa", tmp_path / "ivar.fa")
    )
    both = [(a, b) for a, b in zip(ours, theirs, strict=True) if "N" not in (a, b)]
    assert all(a == b for a, b in both)
    assert len(both) > 0.9 * (len(theirs) - theirs.count("N")) > 2500

    # iVar also lists A>T here. Those reads end beside the insertion, which explains them.
    assert "\t27317\tA\t+T\t" in (data / "s1.ivar_variants.tsv").read_text()
    deep = [x for x in records(out / "variants.vcf.gz").values() if x.info["DP"] >= 10]
    assert [(x.pos, x.alleles) for x in deep] == [(27317, ("A", "AT"))]
    assert "nCoV-2019_98" in (out / "report.html").read_text()
