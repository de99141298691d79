"""Tiled amplicons from FASTQ to calls, on a slice of benchmarks/amplicons.py."""

import random
from types import SimpleNamespace

import pandas as pd
import pytest

import gpfdask as gpf
from gpfdask.formats.fasta import Reference
from gpfdask.formats.header import SamHeader
from gpfdask.qc.amplicons import Tiles
from gpfdask_widgets.calls import Region
from gpfdask_widgets.figures.amplicons import amplicons as figure
from gpfdask_widgets.site_reads import site_reads
from gpfdask_widgets.subject import Subject
from tests.amplicons.test_trimming import line, parsed
from tests.caller.assays import changed, outcome
from tests.caller.people import callable_in, genome, records
from tests.support import ROOT, vcf_records

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    from amplicon_sample import UNDER, Setup, simulate, write_reads
    from amplicons import SETUPS, outcomes, run
    from sweep_score import RIGHT, WRONG

QUICK = "Diploid, 400 molecules beside 25", "Haploid, 400 molecules beside 12"
OTHERS = "Amplicons shorter than the reads", "Single reads", "Primers trimmed before", "Tagmented"
DROPPED = 4


@pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(name, marks=pytest.mark.full) for name in OTHERS)]
)
def test_genotypes_are_right_with_a_scheme_and_without(client, tmp_path, name):
    tiling = simulate(tmp_path, setup := SETUPS[name], count=10, seed=2)
    for has_scheme in (True, False):
        verdicts, record = run(client, tmp_path, setup, tiling, has_scheme, skip=["quality"])
        for edit, found in zip(tiling.kinds, outcomes(tiling, verdicts), strict=True):
            assert found == RIGHT or any(edit.start in insert for insert in tiling.at_risk)
        assert WRONG not in {verdict.outcome for verdict in verdicts}
        notes = " ".join(record.notes)
        assert ("may start with primers" in notes) != has_scheme
        assert "contamination" not in notes and "heterozygous" not in notes


@pytest.fixture(scope="module")
def tiled(client, tmp_path_factory):
    """A run in which one amplicon has dropped out."""
    folder, setup = tmp_path_factory.mktemp("tiled"), Setup(depths=(40, 60))
    tiling = simulate(folder, setup, count=8, seed=3, dropped=[DROPPED])
    return folder, setup, tiling, run(client, folder, setup, tiling, True)[1]


def test_an_amplicon_that_dropped_out_is_named(tiled):
    folder, _, _, record = tiled
    table = pd.read_csv(folder / "out1/amplicons.tsv", sep="\t")
    assert table.amplicon[table.dropped].tolist() == ["scheme_5"]
    assert table.reads.tolist() == [80, 120, 80, 120, 0, 120, 80, 120]
    assert record.tables["findings"].to_numpy().tolist() == [
        ["s", "warn", "1 of its 8 amplicons dropped out, with a depth under 10: scheme_5."]
    ]
    assert "scheme_5" in figure(record)[1]["html"]


def test_a_negative_control_marks_no_amplicon_in_the_chart(tiled):
    own = tiled[-1].tables["amplicons"]
    control = own.assign(sample="control", mean_depth=0.0, dropped=True)
    plate = SimpleNamespace(
        tables={"amplicons": pd.concat([own, own.assign(sample="t"), control], ignore_index=True)}
    )
    assert figure(plate)[0]["layers"] == figure(tiled[-1])[0]["layers"]


@pytest.mark.parametrize("has_scheme", [True, False])
def test_what_only_primers_cover_is_not_callable(client, tiled, has_scheme):
    folder, setup, tiling, _ = tiled
    if not has_scheme:
        run(client, folder, setup, tiling, False, skip=["quality"])
    is_sure = callable_in(folder / f"out{has_scheme:d}", {"c": tiling.reference})["c"]
    first, *_, last = amplicons = tiling.amplicons
    for start, end in (first[:2], last[2:], amplicons[DROPPED + 1][:2]):
        assert not is_sure[start:end].any()
    assert is_sure[first.start + 40 : amplicons[DROPPED - 1].end - 40].mean() > 0.99


def test_another_scheme_is_noticed_and_not_used(client, tiled, tmp_path):
    folder, *_ = tiled
    rows = [row.split("\t") for row in (folder / "primers.bed").read_text().splitlines()]
    other = [f"c\t{int(a) + 50}\t{int(b) + 50}\t{name}\n" for _, a, b, name, *_ in rows]
    (bed := tmp_path / "other.bed").write_text("".join(other))
    files = [folder / name for name in ("ref.fa", "1.fq", "2.fq")]
    record = gpf.germline(*files, primers=bed, output=tmp_path, skip=["quality"]).run(client)
    assert any("do not start at a primer of other.bed" in note for note in record.notes)
    ours, right = (records(own / "variants.vcf.gz") for own in (tmp_path, folder / "out1"))
    assert list(map(outcome, ours.values())) == list(map(outcome, right.values()))


@pytest.mark.parametrize("has_scheme", [True, False])
def test_one_answer_for_any_partitions_also_where_reads_are_thinned(client, tmp_path, has_scheme):
    setup = Setup("single", depths=(30, 6500))
    tiling = simulate(tmp_path, setup, count=4, seed=3)
    assert not tiling.at_risk
    files, found = [tmp_path / "ref.fa", tmp_path / "1.fq"], []
    settings = {"primers": tmp_path / "primers.bed" if has_scheme else None, "consensus": True}
    for length, fuse in ((10**6, True), (1000, False)):
        out = tmp_path / str(length)
        settings |= {"output": out, "partition_length": length, "sample": "s", "skip": ["quality"]}
        record = gpf.germline(*files, **settings).run(client, fuse=fuse)
        found.append((vcf_records(out / "variants.vcf.gz"), (out / "s.consensus.fa").read_text()))
    assert record.capped["partition"] and len(record.tables["partitions"]) > 1
    assert found[0] == found[1]
    assert len(found[0][0]) == len(tiling.kinds)
    inside = "".join(found[0][1].splitlines()[1:]).strip("N")
    assert len(inside) > tiling.amplicons[-1].start - tiling.amplicons[0].start
    assert inside.count("N") < 20  # the shallow amplicons have kept their reads


def test_rad_loci_keep_the_genotypes_at_their_very_ends(client, tmp_path):
    """Without a restriction site, they cannot be told from amplicons."""
    offsets, rng = range(1, 36, 2), random.Random(0)
    contigs = genome(**{f"locus{offset}": 800 for offset in offsets})
    (tmp_path / "ref.fa").write_text("".join(f">{x}\n{y.decode()}\n" for x, y in contigs.items()))
    rows = ["sample,fastq_1,fastq_2"]
    for name, carriers in (("ref", 0), ("het", 1), ("hom", 2)):
        copies = [
            (changed(bases, 200 + offset) if copy < carriers else bases)[200:560].decode()
            for offset, bases in zip(offsets, contigs.values(), strict=True)
            for copy in (0, 1)
        ]
        (tmp_path / name).mkdir()
        write_reads(tmp_path / name, rng, copies * 8, 150)
        rows.append(f"{name},{name}/1.fq,{name}/2.fq")
    (sheet := tmp_path / "sheet.csv").write_text("\n".join(rows))
    out = tmp_path / "out"
    gpf.germline(tmp_path / "ref.fa", samplesheet=sheet, output=out, skip=["quality"]).run(client)
    assert {
        place: [outcome(record, name) for name in ("ref", "het", "hom")]
        for place, record in records(out / "variants.vcf.gz").items()
    } == {
        (f"locus{offset}", 200 + offset): [((0, 0), "PASS"), ((0, 1), "PASS"), ((1, 1), "PASS")]
        for offset in offsets
    }


def test_each_molecule_counts_for_the_amplicon_that_holds_it():
    edges = [(100, 120, 380, 400), (300, 320, 580, 600), (19_800, 19_820, 80, 100)]
    table = pd.DataFrame(edges, columns=["start", "insert_start", "insert_end", "end"])
    contigs = SamHeader(("@SQ\tSN:c\tLN:20000",)).contigs
    reads = [
        line(100, "100M", mate=400),
        line(300, "90M"),  # within both, but from the primer of the second
        line(330, "40M"),  # within both
        line(200, "100M", mate=500),  # within neither
        line(19_800, "100M"),
        line(10, "90M", 16 | 1024),  # across the origin; a duplicate counts
        line(19_800, "100M", 1024, tags="MI:Z:1"),  # but no copy of a molecule with a UMI
    ]
    counts = Tiles.of(table.assign(contig="c"), contigs).measure(parsed(reads))
    assert counts.tolist() == [[1, 1, 2], [80, 70, 150]]


@pytest.mark.parametrize("has_scheme", [True, False])
def test_a_fraction_under_a_primer_is_that_of_the_neighbour(client, tmp_path, has_scheme):
    tiling = simulate(tmp_path, Setup(ploidy=10, depths=(600, 150)), count=5, seed=5)
    settings = {"primers": tmp_path / "primers.bed" if has_scheme else None, "skip": ["quality"]}
    files = [tmp_path / name for name in ("ref.fa", "1.fq", "2.fq")]
    gpf.germline(*files, low_fraction=True, output=tmp_path / "out", **settings).run(client)
    found = records(tmp_path / "out/variants.vcf.gz")
    assert sum("PASS" in record.filter for record in found.values()) == len(tiling.kinds)
    for edit in (edit for edit, kind in tiling.kinds.items() if kind == UNDER):
        fraction = sum(edit in copy for copy in tiling.copies) / 10
        assert found["c", edit.start].samples[0]["AF"][0] == pytest.approx(fraction, abs=0.1)


def test_the_view_of_a_site_counts_no_primers(client, tiled, tmp_path):
    folder, _, tiling, _ = tiled
    files = [folder / name for name in ("ref.fa", "1.fq", "2.fq")]
    under = next(edit for edit, kind in tiling.kinds.items() if kind == UNDER)
    for primers in (folder / "primers.bed", None):
        settings = {"output": tmp_path, "keep": "bam", "sample": "s", "skip": ["quality"]}
        gpf.germline(*files, primers=primers, **settings).run(client)
        subject, region = Subject.of(tmp_path), Region("c", under.start, under.end)
        (call,) = subject.calls.within(region)
        shown = site_reads(subject, Reference.open(files[0]), call, {"s": call.genotypes[0]})
        depths = records(tmp_path / "variants.vcf.gz")["c", under.start].samples[0]["AD"]
        assert tuple(sum(read.allele == x for read in shown.reads) for x in (0, 1)) == depths


def test_a_shotgun_library_is_left_alone_and_costs_no_pass(client, sample, tmp_path):
    found = []
    for name in ("with", "without"):
        files, out = (sample.reference, sample.first, sample.second), tmp_path / name
        pipeline = gpf.germline(*files, output=out, skip=["quality", "structural"])
        if name == "without":
            pipeline.remove("primers")
        steps = pipeline.run(client).steps
        found.append((len(steps), vcf_records(out / "variants.vcf.gz")))
    assert found[0] == found[1]
