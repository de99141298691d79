"""Alleles at any fraction, with --low-fraction and in mitochondria."""

import itertools

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.haplotypes.substitution_errors import OPPOSITE, changes_of
from gpfdask.reads.genome import BASE_CODES, COMPLEMENT
from tests.caller import assays
from tests.caller.assays import SITE, call_rows, write_sam
from tests.caller.molecules import other_base, pairs, passing
from tests.caller.people import callable_in, genome, records
from tests.support import copy_reference, shared, vcf_records


def test_a_change_is_the_same_on_either_strand():
    bases = np.frombuffer(genome(x=500)["x"], np.uint8)
    places, mirrored = np.arange(1, 499), COMPLEMENT[bases][::-1]
    alts = (BASE_CODES[bases[places]] + 1 + places % 3) % 4
    forward, flipped = changes_of(places << 2 | alts, bases)
    assert (changes_of((499 - places) << 2 | 3 - alts, mirrored)[0] == flipped).all()
    assert (OPPOSITE[flipped] == forward).all()


def test_half_a_percent_is_found_among_errors_that_the_qualities_hide(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr("gpfdask.partitions.downsampling.MOST_STARTS", 10_000)
    contigs, shares = genome(virus=2000), dict.fromkeys(range(400, 1600, 100), 0.005)
    shares |= {450: 0.3, 550: 1.0}
    rows = pairs("virus", contigs["virus"], 5000, shares, quality=60, hidden=3e-4)
    found = passing(call_rows(client, tmp_path, contigs, rows, low_fraction=True, ploidy=1))
    assert {pos for _, pos in found} == set(shares)
    for (_, pos), record in found.items():
        call, share = record.samples[0], shares[pos]
        assert record.alts == (other_base(contigs["virus"], pos),)
        assert call["GT"] == ((1,) if share == 1 else (0, 1))
        assert call["AF"][0] == pytest.approx(share, abs=0.003 + share / 20)
        assert call["DP"] == sum(call["AD"]) > 4500


def test_damage_is_learnt_and_true_alleles_of_its_kind_are_kept(client, tmp_path):
    bases = (contigs := genome(1, x=4000))["x"]
    shares = {bases.index(b"C", start): 0.06 for start in range(500, 3500, 500)}
    rows = pairs("x", bases, 400, shares, damage=0.03)
    found = passing(call_rows(client, tmp_path, contigs, rows, low_fraction=True))
    assert {pos for _, pos in found} == set(shares)


@pytest.mark.parametrize(
    ("alts", "verdict"),
    [
        ({}, "PASS"),
        ({"strands": [assays.FORWARD]}, "StrandBias"),
        ({"mapq": 29}, "LowMapQ"),
        ({"mapq": 30}, "PASS"),
    ],
)
def test_an_artifact_is_named(client, tmp_path, alts, verdict):
    bases = (contigs := genome(2, x=700))["x"]
    rows = assays.reads("x", bases, 200) + assays.reads("x", assays.changed(bases), 20, **alts)
    (record,) = call_rows(client, tmp_path, contigs, rows, low_fraction=True).values()
    assert (record.start, *assays.outcome(record)) == (SITE, (0, 1), verdict)


def test_a_strand_that_is_misread_in_poor_bases_is_named(client, tmp_path):
    bases, forward = (contigs := genome(2, x=700))["x"], [assays.FORWARD]
    rows = assays.reads("x", bases, 40) + assays.reads("x", assays.changed(bases), 3, forward)
    rows += assays.reads("x", assays.changed(bases), 4, forward, quality=12)
    (record,) = call_rows(client, tmp_path, contigs, rows, low_fraction=True).values()
    assert "PoorBases" in record.filter


def test_samples_are_called_jointly_within_intervals_in_any_partitions(client, tmp_path):
    bases = (contigs := genome(3, x=5000))["x"]
    shares = {"a": {999: 0.05, 2500: 0.1, 4000: 0.5}, "b": {2000: 0.05, 2500: 1.0}}
    for seed, (name, own) in enumerate(shares.items()):
        reference, _ = write_sam(tmp_path, contigs, pairs("x", bases, 300, own, seed), name)
    (bed := tmp_path / "targets.bed").write_text("x\t500\t3000\n")
    reads, outputs = [tmp_path / "a.sam", tmp_path / "b.sam"], []
    for length in (1000, None):
        outputs.append(tmp_path / f"{length}.vcf")
        settings = {"low_fraction": True, "intervals": bed, "partition_length": length}
        gpf.call(reference, reads, outputs[-1], **settings).run(client)
    assert vcf_records(outputs[0]) == vcf_records(outputs[1])
    found = passing(records(outputs[0]))
    assert {pos: [c["GT"] for c in r.samples.values()] for (_, pos), r in found.items()} == {
        999: [(0, 1), (0, 0)],
        2000: [(0, 0), (0, 1)],
        2500: [(0, 1), (1, 1)],
    }
    with pytest.raises(gpf.InputError, match="--low-fraction writes no gVCF"):
        gpf.call(reference, reads[0], low_fraction=True, gvcf=True)


@pytest.mark.parametrize("ploidy", [1, None])
def test_heteroplasmy_is_the_same_in_every_output(client, tmp_path, ploidy):
    contigs, numt = genome(4, chr1=2000, chrM=4000), (3000, 3010, 3020, 3030, 3040)
    shares = {"a": {500: 0.05, 1000: 0.6, 1500: 1.0, numt: 0.05}, "b": {1500: 0.2, 2000: 1.0}}
    for seed, (name, own) in enumerate(shares.items()):
        rows = pairs("chr1", contigs["chr1"], 30, {900: 1.0}, seed)
        rows += pairs("chrM", contigs["chrM"], 400, own, seed)
        reference, _ = write_sam(tmp_path, contigs, rows, name)
    reads, out = [tmp_path / "a.sam", tmp_path / "b.sam"], tmp_path / "out"
    run = gpf.germline(reference, bam=reads, output=out, gvcf=True, ploidy=ploidy)
    run.run(client)
    gpf.genotype(reference, sorted(out.glob("*.g.vcf.gz")), tmp_path / "joined.vcf").run(client)
    ref, alt = [(allele,) * (ploidy or 2) for allele in (0, 1)]
    expected = {500: [(0, 1), ref], 1000: [(0, 1), ref], 1500: [alt, (0, 1)], 2000: [ref, alt]}
    for path in (out / "variants.vcf.gz", tmp_path / "joined.vcf"):
        found = passing(records(path))
        assert "AF" not in found.pop(("chr1", 900)).format
        calls = {pos: record.samples.values() for (_, pos), record in found.items()}
        assert {pos: [call["GT"] for call in own] for pos, own in calls.items()} == expected
        assert calls[1000][0]["AF"][0] == pytest.approx(0.6, abs=0.07)
    filtered = records(out / "variants.vcf.gz")
    assert all(list(filtered["chrM", pos].filter) == ["ForeignReads"] for pos in numt)
    assert callable_in(out, contigs)["chrM"][400:3600].all()
    frame = run["variants"].to_pandas()
    assert len(frame) == len(filtered) and frame["a.AF"].notna().sum() == len(filtered) - 1


def test_a_pool_keeps_a_strain_whose_alleles_share_their_reads(client, tmp_path):
    contigs, strain = genome(6, virus=1200), (400, 401, 405, 412, 420, 431, 433, 450, 470, 482)
    shares = {strain: 0.1, 403: 0.5, 425: 0.03, 451: 0.9}
    rows = pairs("virus", contigs["virus"], 800, shares)
    found = passing(call_rows(client, tmp_path, contigs, rows, low_fraction=True))
    fractions = {pos: record.samples[0]["AF"][0] for (_, pos), record in found.items()}
    expected = dict.fromkeys(strain, shares.pop(strain)) | shares
    assert fractions == pytest.approx(expected, abs=0.04)


def test_in_a_diploid_linked_rare_alleles_are_a_paralogs(client, tmp_path):
    contigs, paralog = genome(6, window=4000), (3400, 3412, 3431, 3450)
    own = dict.fromkeys(range(400, 2800, 300), 0.5) | {3000: 0.1}
    rows = pairs("window", contigs["window"], 150, own | {paralog: 0.1})
    found = call_rows(client, tmp_path, contigs, rows, low_fraction=True)
    assert {pos for _, pos in passing(found)} == own.keys()
    assert all("ForeignReads" in found["window", pos].filter for pos in paralog)


@pytest.mark.full
def test_the_real_mitochondrion_has_its_heteroplasmy_and_joins_alike(client, tmp_path):
    data = shared("data/assays/mitochondrion")
    reference = copy_reference(data / "ref.fa", tmp_path)
    reads, out = [data / f"reads_{side}.fq.gz" for side in (1, 2)], tmp_path / "out"
    gpf.germline(reference, *reads, output=out, gvcf=True, ploidy=1).run(client)
    gpf.genotype(reference, out / "reads.g.vcf.gz", tmp_path / "joined.vcf").run(client)
    called = [line for line in vcf_records(out / "variants.vcf.gz") if "\tPASS\t" in line]
    assert called == vcf_records(tmp_path / "joined.vcf")
    call = records(out / "variants.vcf.gz")["chrM", 16_023].samples[0]
    assert call["GT"] == (0, 1) and 0.5 < call["AF"][0] < 0.7


def test_a_filtered_record_stays_beside_a_sample_without_reads_there(client, tmp_path):
    bases, other = (contigs := genome(2, x=700, y=700)).values()
    alts = assays.reads("x", assays.changed(bases), 80, [assays.FORWARD])
    reference, carrier = write_sam(tmp_path, contigs, assays.reads("x", bases, 400) + alts)
    _, control = write_sam(tmp_path, contigs, assays.reads("y", other, 2), "control")
    gpf.call(reference, [carrier, control], tmp_path / "out.vcf", low_fraction=True).run(client)
    assert assays.outcome(records(tmp_path / "out.vcf")["x", SITE]) == ((0, 1), "StrandBias")


def test_a_common_ref_is_listed_though_its_reads_begin_beside_it(client, tmp_path):
    bases = (contigs := genome(2, x=700))["x"]
    rows = assays.reads("x", assays.changed(bases), 14)
    for flag, start in itertools.product(
        (assays.FORWARD, assays.REVERSE), range(SITE - 13, SITE - 1)
    ):
        rows.append(
            [flag, "x", start + 1, 60, "100M", "*", 0, 0, bases[start:][:100].decode(), "F" * 100]
        )
    (record,) = call_rows(client, tmp_path, contigs, rows, low_fraction=True).values()
    assert assays.outcome(record) == ((0, 1), "PASS")
