"""A haploid is not sure to have REF where many of its reads have another allele."""

import pytest

import gpfdask as gpf
from tests.caller.assays import SITE, changed, reads, write_sam
from tests.caller.people import genome, records

SURE, DEPTH = 20, 100
IS_SURE = {0: True, 5: True, 20: True, 30: False, 45: False}  # by the reads with ALT
CONTIGS = genome(**{f"{kind}{alts}": 600 for kind in ("snp", "insertion") for alts in IS_SURE})


def with_insertion(contig, count):
    """Reads that have two more bases after SITE, unlike those beside them."""
    rows, bases = reads(contig, CONTIGS[contig], count), CONTIGS[contig]
    new = 2 * min(set("ACGT") - set(bases[SITE : SITE + 2].decode()))
    for row in rows:
        before = SITE + 2 - row[2]
        row[4], row[8] = f"{before}M2I{98 - before}M", row[8][:before] + new + row[8][before:-2]
    return rows


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    rows = []
    for alts in IS_SURE:
        snp, insertion = f"snp{alts}", f"insertion{alts}"
        rows += reads(snp, changed(CONTIGS[snp]), alts) + with_insertion(insertion, alts)
        rows += [row for c in (snp, insertion) for row in reads(c, CONTIGS[c], DEPTH - alts)]
    return write_sam(tmp_path_factory.mktemp("mixtures"), CONTIGS, rows)


@pytest.mark.parametrize("kind", ["snp", "insertion"])
def test_a_block_is_sure_only_if_alt_is_a_small_share(client, files, tmp_path, kind):
    gpf.call(*files, tmp_path / "calls.g.vcf", ploidy=1, gvcf=True).run(client)
    found = [r for r in records(tmp_path / "calls.g.vcf").values() if r.start <= SITE < r.stop]
    is_sure = {record.contig: record.samples[0]["GQ"] >= SURE for record in found}
    assert {alts: is_sure[f"{kind}{alts}"] for alts in IS_SURE} == IS_SURE


def test_so_is_ref_at_the_site_of_another_sample(client, files, tmp_path):
    rows = [row for n in IS_SURE for row in reads(f"snp{n}", changed(CONTIGS[f"snp{n}"]), 20)]
    _, carrier = write_sam(tmp_path, CONTIGS, rows, "carrier")
    gpf.call(files[0], [files[1], carrier], tmp_path / "calls.vcf", ploidy=1).run(client)
    found = records(tmp_path / "calls.vcf")
    calls = {alts: found[f"snp{alts}", SITE].samples["person"] for alts in IS_SURE}
    assert {call["GT"] for call in calls.values()} == {(0,)}
    assert {alts: call["GQ"] >= SURE for alts, call in calls.items()} == IS_SURE
