"""The view of a site sorts the reads of an allele that the germline caller would not call."""

import pytest

import gpfdask as gpf
from gpfdask.caller.somatic.records import is_somatic
from gpfdask.formats.fasta import Reference
from gpfdask_widgets.site_reads import site_reads
from gpfdask_widgets.subject import Subject
from tests.caller import assays
from tests.caller.molecules import pairs
from tests.caller.people import genome, records


@pytest.mark.parametrize(
    ("contig", "status", "low_fraction"), [("chrM", 0, False), ("x", 1, False), ("x", 0, True)]
)
def test_the_reads_of_a_rare_allele_are_those_of_ad(client, tmp_path, contig, status, low_fraction):
    bases = (contigs := genome(3, **{contig: 1200}))[contig]
    rows = pairs(contig, bases, 200, {600: 0.05, (800, 801): 0.05})
    site = assays.SITE
    for row in assays.reads(contig, bases[:site] + bases[site + 3 :], 12):
        before = site + 1 - row[2]
        rows.append([*row[:4], f"{before}M3D{100 - before}M", *row[5:]])
    fasta, _ = assays.write_sam(tmp_path, contigs, rows, "s")
    (sheet := tmp_path / "sheet.csv").write_text(f"sample,status,bam\ns,{status},s.sam\n")
    settings = {
        "output": tmp_path / "out",
        "keep": "bam",
        "skip": ["markdup", "quality", "structural"],
    }
    gpf.germline(fasta, samplesheet=sheet, low_fraction=low_fraction, **settings).run(client)
    subject = Subject.of(tmp_path / "out")
    found = records(tmp_path / "out" / ("somatic.vcf.gz" if status else "variants.vcf.gz"))
    calls, of_tumour = list(subject.calls.within()), is_somatic(subject.calls.header)
    assert len(calls) >= 3 and any(len(call.ref) > len(call.alt) for call in calls)
    for call in calls:
        shown = site_reads(subject, Reference.open(fasta), call, {"s": "0/1"}, of_tumour)
        counts = tuple(sum(read.allele == x for read in shown.reads) for x in (0, 1))
        assert counts == found[contig, call.position - 1].samples[0]["AD"]
