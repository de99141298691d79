"""Each kind of variant, and each option, from reads to records."""

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.haplotypes.events import Event, left_aligned
from gpfdask.reads.genome import COMPLEMENT
from gpfdask.workflows import simulation
from gpfdask.workflows.simulation import Variant
from tests.caller.people import alleles, call, genome, records, sequence, snp, without_phase
from tests.sam import random_bases
from tests.support import tool

BASES = genome(c=24_000)["c"]
CONTIGS = {"c": BASES[:9000] + b"G" + b"CA" * 14 + b"T" + BASES[9030:]}


def indel(start, deleted=0, inserted=b"", genotype=(0, 1)):
    event = left_aligned(Event(start, start + deleted, inserted), memoryview(CONTIGS["c"]), 1)
    return Variant("c", event, genotype)


def novel(length):
    return random_bases(np.random.default_rng(length), length).encode()


LONG = [
    indel(1000, inserted=novel(70)),
    indel(2000, deleted=90),
    indel(3000, inserted=CONTIGS["c"][2960:3000]),
    indel(4000, inserted=novel(160), genotype=(1, 1)),
]
CODON = [snp(CONTIGS, "c", 5000), snp(CONTIGS, "c", 5002), snp(CONTIGS, "c", 5010, (1, 0))]
TWO_ALTS = [snp(CONTIGS, "c", 6000, (0, 1)), snp(CONTIGS, "c", 6000, (1, 0), step=2)]
OVERLAPPED = [indel(7000, deleted=8), snp(CONTIGS, "c", 7004, (1, 0))]
DENSE = [snp(CONTIGS, "c", pos, (0, 1) if pos % 3 else (1, 1)) for pos in range(8000, 8400, 23)]
REPEAT = [indel(9001, deleted=4), indel(9001, inserted=b"CACACA", genotype=(1, 0))]
EVERY = LONG + CODON + TWO_ALTS + OVERLAPPED + DENSE + REPEAT


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return sequence(tmp_path_factory.mktemp("person"), CONTIGS, EVERY, depth=40)


@pytest.fixture(scope="module")
def calls(client, files):
    return call(client, *files)


@pytest.mark.parametrize("variant", LONG + CODON + DENSE)
def test_finds_the_variant_with_its_genotype(calls, variant):
    _, pos, ref, alt = variant.record(CONTIGS)
    assert alleles(calls["c", pos - 1]) == sorted([ref, alt][copy] for copy in variant.genotype)


def test_finds_nothing_else(calls):
    assert {pos for _, pos in calls} == {variant.event.anchor for variant in EVERY}


def test_alleles_at_one_position_share_a_record(calls):
    assert alleles(calls["c", 6000]) == sorted(v.event.bases.decode() for v in TWO_ALTS)
    assert calls["c", 9000].alleles == ("GCACA", "G", "GCACACACACA")
    assert calls["c", 9000].info["AC"] == (1, 1)


def test_a_site_under_a_deletion_has_the_star_allele(calls):
    assert alleles(calls["c", 7004]) == ["*", OVERLAPPED[1].event.bases.decode()]


def test_close_sites_are_phased(calls):
    found = [calls["c", variant.event.start].samples[0] for variant in CODON]
    assert [(sample["GT"], sample.phased, sample["PS"]) for sample in found] == [
        ((0, 1), True, 5001),
        ((0, 1), True, 5001),
        ((1, 0), True, 5001),
    ]


def test_depths_are_those_of_the_pile_up(client, files):
    record = call(client, *files, keep="bam")["c", 6000]
    options = "-A", "-B", "-x", "-Q", "0", "--no-output-ends", "-r", "c:6001-6001"
    pile = tool("samtools", "mpileup", *options, files[0].parent / "out/person.bam").split()[4]
    expected = [pile.upper().count(allele) for allele in record.alleles]
    assert record.samples[0]["AD"] == pytest.approx(expected, abs=1)
    assert record.info["QD"] == pytest.approx(record.qual / record.samples[0]["DP"], abs=0.01)
    assert record.info["MQ"] == pytest.approx(60, abs=1)


def test_known_sites_name_the_records_of_their_own_alleles_only(client, files, calls, tmp_path):
    known = [LONG[1], CODON[0], snp(CONTIGS, "c", 5002, step=2), snp(CONTIGS, "c", 12_000)]
    path = simulation.write_vcf(tmp_path / "known.vcf", CONTIGS, known)
    found = call(client, *files, known_sites=path, skip=["realign", "recalibrate"])
    named = {pos: record.id for (_, pos), record in found.items() if record.id}
    assert named == {LONG[1].event.anchor: "sim1", 5000: "sim2"}
    plain = call(client, *files, skip=["realign", "recalibrate"])
    assert [r.qual for r in found.values()] == [r.qual for r in plain.values()]


def test_intervals_limit_the_calls_without_changing_them(client, files, calls, tmp_path):
    (bed := tmp_path / "targets.bed").write_text("c\t5002\t5010\nc\t6000\t6001\n")
    found = call(client, *files, intervals=bed)
    assert {pos: without_phase(record) for (_, pos), record in found.items()} == {
        pos: without_phase(calls["c", pos]) for pos in (5002, 6000)
    }
    padded = call(client, *files, intervals=bed, padding=2)
    assert [pos for _, pos in padded] == [5000, 5002, 5010, 6000]


def test_hard_filters_are_those_that_bcftools_applies(client, tmp_path):
    variants = [snp(CONTIGS, "c", pos) for pos in range(500, 23_000, 200)]
    found = call(client, *sequence(tmp_path, CONTIGS, variants, depth=6), hard_filters=True)
    rules = "QD<2|QUAL<30|FS>60|MQ<40|SOR>3|MQRankSum<-12.5|ReadPosRankSum<-8"
    failing = tool(
        "bcftools", "query", "-i", rules, "-f", "%POS0\n", tmp_path / "out/variants.vcf.gz"
    )
    failed = [str(pos) for (_, pos), record in found.items() if list(record.filter) != ["PASS"]]
    assert failed == failing.split() != []


def test_ploidy_by_region(client, tmp_path):
    variants = [snp(CONTIGS, "c", pos, (1, 1)) for pos in (1000, 3000, 5000, 7000)]
    files = sequence(tmp_path, CONTIGS, [*variants, snp(CONTIGS, "c", 9500)], depth=80)
    (bed := tmp_path / "ploidy.bed").write_text("c 2000 4000 1\nc 4000 6000 0\nc 6000 8000 3\n")
    found = call(client, *files, ploidy=4, ploidy_regions=bed)
    assert {pos: record.samples[0]["GT"] for (_, pos), record in found.items()} == {
        1000: (1, 1, 1, 1),
        3000: (1,),
        7000: (1, 1, 1),
        9500: (0, 0, 1, 1),
    }


def write_pairs(folder, fragments, adapters=(b"", b"")):
    simulation.write_fasta(folder / "ref.fa", CONTIGS)
    for side, adapter in enumerate(adapters):
        with (folder / f"{side + 1}.fq").open("wb") as fastq:
            for number, fragment in enumerate(fragments):
                turned = COMPLEMENT[np.frombuffer(fragment, np.uint8)][::-1].tobytes()
                read = ((turned if (side + number) % 2 else fragment) + adapter)[:150]
                fastq.write(b"@r%d\n%s\n+\n5%s\n" % (number, read, b"F" * (len(read) - 1)))
    return folder / "ref.fa", folder / "1.fq", folder / "2.fq"


def test_amplicons_keep_their_evidence(client, tmp_path):
    variants = [snp(CONTIGS, "c", pos) for pos in (1100, 2100, 3100)]
    changed = bytearray(CONTIGS["c"])
    for variant in variants:
        changed[variant.event.start] = variant.event.bases[0]
    copies = [CONTIGS["c"]] * 200 + [bytes(changed)] * 200
    files = write_pairs(tmp_path, [c[at : at + 260] for at in (1000, 2000, 3000) for c in copies])
    record = gpf.germline(*files, output=tmp_path).run(client)
    found = records(tmp_path / "variants.vcf.gz")
    assert [(r.start, r.samples[0]["GT"]) for r in found.values()] == [
        (variant.event.start, (0, 1)) for variant in variants
    ]
    assert all(min(r.samples[0]["AD"]) > 100 for r in found.values())
    assert any("amplicons" in note for note in record.notes)


def test_adapters_are_no_evidence(client, tmp_path):
    # An adapter that goes on as the reference does, but for one base, gets aligned.
    lookalike = bytearray(CONTIGS["c"][2100:2160])
    lookalike[10] = snp(CONTIGS, "c", 2110).event.bases[0]
    fragments = [CONTIGS["c"][start:2100] for start in range(1985, 2000) for _ in range(2)]
    assert call(client, *write_pairs(tmp_path, fragments, [bytes(lookalike)] * 2)) == {}


def test_the_table_has_typed_columns(client, files, calls):
    pipeline = gpf.germline(*files)
    pipeline.run(client)
    table = pipeline["variants"].to_pandas()
    assert table.pos.tolist() == [record.pos for record in calls.values()]
    assert table.DP.tolist() == [record.info["DP"] for record in calls.values()]
    likelihoods = [",".join(map(str, record.samples[0]["PL"])) for record in calls.values()]
    assert table["person.PL"].tolist() == likelihoods
    assert table["person.PS"].count() == sum("PS" in r.format for r in calls.values())
    assert pipeline["variants"].to_dask().qual.max().compute() == table.qual.max()
