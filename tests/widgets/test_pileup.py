"""The reads at a variant, against the VCF's AD and the simulated alleles."""

import re

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.haplotypes.events import Event
from gpfdask.workflows import simulation
from gpfdask_widgets import ResultsView
from gpfdask_widgets.figures import pileup


def piles(view, row):
    """For each sample that is shown: the rows of text under each heading."""
    view.set("pick", row)
    pages = [block["html"] for block in view.panel.blocks if "pile-box" in block.get("html", "")]
    return [dict(map(rows_of, page.split("<h5><span>")[1:])) for page in pages]


def rows_of(group):
    rows = re.findall(r'<div class="read" title=".*?">(.*)</div>', group)
    return group.partition("<")[0], [re.sub("<.*?>", "", row) for row in rows]


def counts(pile):
    return tuple(len(rows) for heading, rows in pile.items() if heading[:3] in ("REF", "ALT"))


def records(folder):
    with pysam.VariantFile(folder / "variants.vcf.gz") as file:
        return list(file)


@pytest.fixture(scope="module")
def family(client, tmp_path_factory):
    """Two people on 6 kb. The second has every other variant of the first, and one more."""
    folder, rng = tmp_path_factory.mktemp("family"), np.random.default_rng(3)
    bases = bytearray(simulation.random_genome(rng, {"chr1": 6000})["chr1"])
    bases[4000:4016] = b"G" + b"CA" * 7 + b"T"
    contigs, inserted = {"chr1": bytes(bases)}, simulation.random_genome(rng, {"": 70})[""]
    events = [
        Event(1000, 1001, b"A" if bases[1000] != ord("A") else b"C"),
        Event(1010, 1013, b""),
        Event(2000, 2000, inserted),
        Event(3000, 3040, b""),
        Event(4001, 4001, b"CA"),
    ]
    people = {
        "a": [simulation.Variant("chr1", event, (1, 1)) for event in events],
        "b": [simulation.Variant("chr1", event, (0, 1)) for event in events[::2]],
    }
    within_deletion = Event(3020, 3021, b"A" if bases[3020] != ord("A") else b"C")
    people["b"].insert(2, simulation.Variant("chr1", within_deletion, (0, 1)))
    for name, variants in people.items():
        reads = [folder / f"{name}_{end}.fq" for end in (1, 2)]
        simulation.write_reads(rng, reads, contigs, variants)
    rows = (f"{name},{name}_1.fq,{name}_2.fq\n" for name in people)
    (sheet := folder / "sheet.csv").write_text("sample,fastq_1,fastq_2\n" + "".join(rows))
    reference = simulation.write_fasta(folder / "genome.fa", contigs)
    gpf.germline(reference, samplesheet=sheet, output=folder / "out", keep="cram").run(client)
    return folder / "out"


def test_the_reads_under_each_allele_are_those_of_ad(family):
    view, calls = ResultsView(family), records(family)
    assert len(calls) == 6
    for row, call in enumerate(calls):
        assert list(map(counts, piles(view, row))) == [one["AD"] for one in call.samples.values()]


@pytest.mark.parametrize("row", [2, 3], ids=["insertion", "deletion"])
def test_clipped_reads_show_the_long_indel_that_they_support(family, row):
    call = records(family)[row]
    with pysam.AlignmentFile(
        family / "a.cram", reference_filename=str(family.parent / "genome.fa")
    ) as file:
        assert (
            sum("S" in read.cigarstring for read in file.fetch("chr1", call.pos - 5, call.stop + 5))
            > 3
        )
    spelled = call.alts[0][1:] or "-" * (len(call.ref) - 1)
    (rows,) = (
        rows for heading, rows in piles(ResultsView(family), row)[0].items() if "ALT" in heading
    )
    wanted = "." * (pileup.FLANK + 1) + spelled + "." * pileup.FLANK
    assert len(rows) > 15
    for text in rows:
        pairs = zip(text.replace(",", "."), wanted, strict=True)
        assert sum(letter not in (" ", expected) for letter, expected in pairs) <= 4  # misread


def test_reads_without_an_insertion_do_not_seem_to_end_at_it(family):
    (rows,) = (rows for name, rows in piles(ResultsView(family), 2)[1].items() if "REF" in name)
    assert rows and all(re.fullmatch(r" *[^ _]+_{70}[^ _]+ *", text) for text in rows)


def test_the_table_cuts_long_alleles_short(family):
    table = ResultsView(family).panel.blocks[-1]["html"]
    assert f">{records(family)[2].alts[0][:8]}… (71 bases)<" in table


def test_reads_of_a_spanning_deletion_show_it(family):
    assert records(family)[4].alts[-1] == "*"
    (rows,) = (rows for name, rows in piles(ResultsView(family), 4)[0].items() if "*" in name)
    assert len(rows) > 15 and {text[pileup.FLANK] for text in rows} == {"-"}


def test_what_is_left_out_is_said(family, monkeypatch):
    monkeypatch.setattr(pileup, "MOST_READS", 5)
    monkeypatch.setattr(pileup, "MOST_SAMPLES", 1)
    view, depth = ResultsView(family), records(family)[1].samples["a"]["AD"][1]
    (pile,) = piles(view, 1)
    (heading,) = (heading for heading in pile if heading.startswith("ALT"))
    assert heading.endswith(f": {depth} reads, of which 5 are shown") and len(pile[heading]) == 5
    assert "1 of 2 samples" in view.panel.blocks[-1]["html"]


def test_an_amplicons_duplicates_are_shown_as_they_count(client, tmp_path):
    bases = simulation.random_genome(np.random.default_rng(1), {"chr1": 900})["chr1"]
    reference = simulation.write_fasta(tmp_path / "genome.fa", {"chr1": bases})
    plain = bases[300:450].decode()
    changed = plain[:70] + ("A" if plain[70] != "A" else "C") + plain[71:]
    reads = (f"@r{n}\n{[plain, changed][n % 2]}\n+\n{'I' * 150}\n" for n in range(60))
    (tmp_path / "a.fq").write_text("".join(reads))
    gpf.germline(reference, tmp_path / "a.fq", output=tmp_path / "out", keep="bam").run(client)
    (pile,) = piles(ResultsView(tmp_path / "out"), 0)
    assert counts(pile) == records(tmp_path / "out")[0].samples[0]["AD"] == (30, 30)
