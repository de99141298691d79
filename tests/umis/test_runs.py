"""From FASTQ with UMIs to calls."""

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.partitions import downsampling
from gpfdask.workflows import simulation
from tests import sam
from tests.caller import assays
from tests.caller.people import genome, records
from tests.support import ROOT, bam_records, vcf_records

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    import umi_library

DEPTH = 60


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """A duplex library in which each allele has half of the molecules."""
    folder, rng = tmp_path_factory.mktemp("umis"), np.random.default_rng(0)
    bases, paths = sam.random_bases(rng, 4000), [folder / "s_1.fq", folder / "s_2.fq"]
    alleles = umi_library.plant(rng, bases, spacing=300)
    count = umi_library.write_library(rng, paths, bases, alleles, DEPTH, 0.5, is_duplex=True)
    (folder / "known.vcf").write_text(
        "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        + "".join(f"c\t{pos + 1}\t.\t{ref}\t{alt}\t.\t.\t.\n" for pos, ref, alt in alleles)
    )
    reference = simulation.write_fasta(folder / "ref.fa", {"c": bases.encode()})
    return (reference, *paths), alleles, count


def run(client, files, output, fuse=True, **settings):
    known = files[0].with_name("known.vcf")
    settings = {"umi": umi_library.DUPLEX_STRUCTURE, "known_sites": known, "keep": "bam"} | settings
    record = gpf.germline(*files, output=output, **settings).run(client, fuse=fuse)
    return record, vcf_records(output / "variants.vcf.gz"), bam_records(output / "s.bam")


@pytest.fixture(scope="module")
def usual(client, library):
    return run(client, library[0], library[0][0].with_name("out"))


def test_molecules_are_counted_once_and_their_reads_are_kept(library, usual):
    (files, alleles, molecules), (record, calls, reads) = library, usual
    assert record.counts["markdup"]["molecules"] == pytest.approx(molecules, rel=0.02)
    assert "UMIs of 5+5 bases are in RX of s" in "".join(record.notes)
    (insert,) = record.counts["align"]["insert_sizes"].values()
    assert insert["mean"] == pytest.approx(umi_library.MEAN_LENGTH, abs=5)
    assert [int(call.split("\t")[1]) - 1 for call in calls] == [x.pos for x in alleles]
    with pysam.VariantFile(files[0].with_name("out") / "variants.vcf.gz") as file:
        # Overlapping mates count once, so no site has more than the molecules that cover it.
        assert DEPTH * 0.8 < np.mean([x.samples[0]["DP"] for x in file]) < DEPTH * 1.1
    assert DEPTH < record.tables["read_summary"]["mean_depth"][0] < DEPTH * 1.5

    first, second = ({x.name: x.sequence for x in pysam.FastxFile(str(y))} for y in files[1:])
    for name, flag, *fields in (line.split("\t") for line in reads):
        assert f"RX:Z:{first[name][:5]}-{second[name][:5]}" in fields
        if not int(flag) & (pysam.FREVERSE | pysam.FSUPPLEMENTARY):
            assert fields[7] == (first if int(flag) & pysam.FREAD1 else second)[name][7:]


def test_the_kept_reads_give_the_same_calls(client, library, usual, tmp_path):
    reference, folder = library[0][0], library[0][0].with_name("out")
    known = reference.with_name("known.vcf")
    gpf.call(reference, folder / "s.bam", tmp_path / "a.vcf", known_sites=known).run(client)
    assert vcf_records(tmp_path / "a.vcf") == usual[1]
    record, calls, _ = run(client, library[0], folder, gvcf=True)
    assert "The kept reads of s are used" in "".join(record.notes)
    assert calls == usual[1]


def test_one_answer_also_where_molecules_are_downsampled(client, library, tmp_path, monkeypatch):
    monkeypatch.setattr("gpfdask.partitions.read_counts.ONE_IN", 1)
    monkeypatch.setattr(downsampling, "WITH_UMIS", 0.6)
    record, *whole = run(client, library[0], tmp_path / "a")
    assert record.capped["partition"]
    _, *cut = run(
        client, library[0], tmp_path / "b", False, partition_length=1000, chunk_bases=10**5
    )
    assert cut == whole


def amplicon(folder, molecules, has_umis):
    """Single reads. Three molecules in 100 have a SNV, and two in 100 an error in one copy of 3."""
    rng, contigs, rows = np.random.default_rng(1), genome(c=600), []
    for number in range(molecules):
        umi = f"_{sam.random_bases(rng, 12)}" * has_umis
        own = assays.changed(contigs["c"]) if number % 100 < 3 else contigs["c"]
        for copy in range(3):
            bases = assays.changed(own, 320) if number % 100 > 97 and not copy else own
            seq, qual = bases[250:350].decode(), "IFF"[copy] * 100
            rows.append([f"r{number}.{copy}{umi}", 0, "c", 251, 60, "100M", "*", 0, 0, seq, qual])
    return assays.write_sam(folder, contigs, rows)


def test_a_deep_amplicon_counts_each_molecule_once_and_outvotes_errors(client, tmp_path):
    reference, reads = amplicon(tmp_path, 2000, has_umis=True)
    record = gpf.germline(reference, bam=reads, output=tmp_path / "a", low_fraction=True).run(
        client
    )
    (call,) = records(tmp_path / "a" / "variants.vcf.gz").values()
    assert (call.start, list(call.filter)) == (assays.SITE, ["PASS"])
    assert call.samples[0]["AD"] == pytest.approx((1940, 60), abs=3)
    assert record.tables["read_summary"]["mean_depth"][0] == pytest.approx(2000 / 6, abs=1)
    assert "but no copy of a molecule" in "".join(record.notes)


@pytest.mark.parametrize("low_fraction", [False, True])
def test_without_umis_only_calls_of_fractions_keep_a_deep_place(client, tmp_path, low_fraction):
    record = gpf.call(*amplicon(tmp_path, 1000, False), low_fraction=low_fraction).run(client)
    assert ("partition" in record.capped) != low_fraction


def test_a_structure_is_refused_for_alignments(library, usual):
    reference = library[0][0]
    with pytest.raises(gpf.InputError, match="--umi is for FASTQ"):
        gpf.germline(reference, bam=reference.with_name("out") / "s.bam", umi="8M+T")
