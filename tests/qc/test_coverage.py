"""The coverage of contigs, targets and genes, against samtools."""

import io
import re

import numpy as np
import pandas as pd
import pysam
import pytest

import gpfdask as gpf
from gpfdask.qc.targets import genes_in
from tests.qc.libraries import Library
from tests.support import tool

LEVELS = 1, 10, 20, 30, 100
LENGTHS = {"long": 20_050, "short": 730, "bare": 2000, "chrY": 3000}
TARGETS = [
    ("long", 0, 700, "A_exon1"),
    ("long", 500, 900, "A_exon2"),  # overlaps the first
    ("long", 550, 600, "A_exon2"),  # lies within both
    ("long", 900, 901, "."),
    ("long", 2900, 9100, "B,=C"),  # crosses partitions
    ("long", 12_100, 12_300, "B"),  # has no reads
    ("long", 14_900, 16_500, "B"),  # has reads with a MAPQ of 0
    ("short", 0, 730, "D"),
    ("bare", 10, 20, "E"),
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    library = Library(tmp_path_factory.mktemp("coverage"), LENGTHS)
    library.add("long", 0, 11_800, depth=25, cigars=["100M", "40M30D60M", "9S50M2I20M400N19M"])
    library.add("long", 4000, 4400, depth=100)
    library.add("long", 13_500, 20_050, depth=12)
    library.add("long", 15_000, 16_000, depth=30, mapq=0)
    library.add("short", 0, 730, depth=20)
    for flag in 0x100, 0x200, 0x400, 0x800:
        library.add("long", 0, 11_000, depth=1, flag=flag)
    return library.written()


@pytest.fixture(scope="module")
def on_targets(client, library):
    bed, folder = library.bed(TARGETS[::-1]), library.folder / "targeted"
    library.check(client, folder, intervals=bed, partition_length=3000)
    return folder


@pytest.fixture(scope="module")
def on_genome(client, library):
    library.check(client, folder := library.folder / "whole", partition_length=3000)
    return folder


def read(folder, name):
    return pd.read_table(folder / f"{name}.tsv", keep_default_na=False)


def depths_of(library, *flags):
    text = tool("samtools", "depth", "-aa", *flags, library.bam)
    table = pd.read_table(io.StringIO(text), names=["contig", "position", "depth"])
    return {name: rows.depth.to_numpy() for name, rows in table.groupby("contig")}


def figures(depths):
    return [depths.mean(), *(np.mean(depths >= level) for level in LEVELS)]


def assert_figures(row, depths):
    ours = [row.mean_depth, *(getattr(row, f"at_{level}x") for level in LEVELS)]
    assert ours == pytest.approx(figures(depths), abs=0.000051)


def gaps_in(depths, start, end, shortest=1):
    letters = "".join(np.where(depths[start:end] < 10, "x", "."))
    return [[start + x.start(), start + x.end()] for x in re.finditer(f"x{{{shortest},}}", letters)]


def test_each_target_has_the_depths_of_samtools(library, on_targets):
    depths, sure, ours = depths_of(library), depths_of(library, "-Q1"), read(on_targets, "targets")
    assert list(ours)[:6] == ["contig", "start", "end", "name", "sample", "mean_depth"]
    assert ours.iloc[:, :3].to_numpy().tolist() == [list(row[:3]) for row in TARGETS]
    for row in ours.itertuples():
        assert_figures(row, depths[row.contig][row.start : row.end])
        in_gaps = np.mean(sure[row.contig][row.start : row.end] < 10)
        assert row.in_gaps == pytest.approx(in_gaps, abs=0.000051)
    assert ours.at_100x.max() > 0


def test_a_gene_counts_each_of_its_bases_once(library, on_targets):
    long, genes = depths_of(library)["long"], read(on_targets, "genes").set_index("gene")
    assert genes.targets.to_dict() == {"A": 3, "B": 3, "'=C": 1, "D": 1, "E": 1}
    assert_figures(genes.loc["A"], long[:900])
    assert_figures(genes.loc["B"], long[np.r_[2900:9100, 12_100:12_300, 14_900:16_500]])


def test_the_gaps_of_targets_are_where_too_few_reads_can_be_placed(library, on_targets):
    sure = depths_of(library, "-Q1")
    expected = [[x[0], *gap] for x in TARGETS for gap in gaps_in(sure[x[0]], *x[1:3])]
    assert read(on_targets, "gaps").iloc[:, :3].to_numpy().tolist() == expected
    assert len(expected) > 10


def test_the_whole_sample_has_the_figures_of_samtools(library, on_targets):
    depths, (ours,) = depths_of(library), read(on_targets, "qc").itertuples()
    places = {(contig, x) for contig, start, end, _ in TARGETS for x in range(start, end)}
    inside = np.array([depths[contig][place] for contig, place in places])
    assert_figures(ours, inside)
    assert ours.on_target == pytest.approx(inside.sum() / sum(map(sum, depths.values())), abs=1e-4)
    assert ours.uniformity == pytest.approx(np.mean(inside >= inside.mean() / 5), abs=1e-4)
    assert "2 targets have no reads: B (long:12,101-12,300), E (bare:11-20)." in ours.reasons


def test_a_genome_has_its_contigs_and_its_long_gaps(library, on_genome):
    depths, sure = depths_of(library), depths_of(library, "-Q1")
    contigs = read(on_genome, "contigs")
    assert contigs.contig.tolist() == list(LENGTHS)
    for row in contigs.itertuples():
        assert_figures(row, depths[row.contig])
    expected = [[x, *gap] for x, n in LENGTHS.items() for gap in gaps_in(sure[x], 0, n, 1000)]
    assert read(on_genome, "gaps").iloc[:, :3].to_numpy().tolist() == expected
    assert len(expected) == 3


def test_gc_bias_is_the_depth_of_samtools_by_tile(library, on_genome):
    depths, fasta = depths_of(library), pysam.FastaFile(str(library.reference))
    tiles = pd.DataFrame(
        {"gc": bases.count("G") + bases.count("C"), "depth": depths[name][at : at + 100].mean()}
        for name, length in LENGTHS.items()
        for at in range(0, length - 99, 100)
        if "N" not in (bases := fasta.fetch(name, at, at + 100))
    )
    theirs, ours = tiles.groupby("gc").depth, read(on_genome, "gc_bias").set_index("gc")
    assert ours.tiles.to_dict() == theirs.size().to_dict()
    np.testing.assert_allclose(ours.mean_depth, theirs.mean(), atol=1e-4)
    lacking = (theirs.size() / len(tiles) - theirs.sum() / tiles.depth.sum()).clip(lower=0)
    dropouts = read(on_genome, "qc")[["at_dropout", "gc_dropout"]].iloc[0].tolist()
    assert dropouts == pytest.approx([lacking.loc[:50].sum(), lacking.loc[51:].sum()], abs=1e-4)


@pytest.mark.parametrize("has_targets", [True, False])
def test_the_tables_do_not_depend_on_the_partitions(
    client, library, on_targets, on_genome, tmp_path, has_targets
):
    library.check(client, tmp_path, intervals=library.bed(TARGETS) if has_targets else None)
    for path in (on_targets if has_targets else on_genome).glob("*.tsv"):
        assert (tmp_path / path.name).read_text() == path.read_text(), path.name


def test_a_target_on_a_contig_that_the_reads_lack_is_named(client, tmp_path):
    library = Library(tmp_path, {"a": 2000, "b": 500})
    library.add("a", 0, 2000, depth=40)
    library.written(contigs=["a"])
    (listed := tmp_path / "t.interval_list").write_text(
        "@SQ\tSN:a\tLN:2000\na\t501\t900\t+\tSEEN\nb\t1\t9\t-\tLOST\n"
    )
    (reasons,) = library.check(client, intervals=listed).tables["qc"].reasons
    assert reasons == "1 target has no reads: LOST (b:1-9)."


def test_samples_are_told_apart_by_read_group_and_not_by_file(client, tmp_path):
    library = Library(tmp_path, {"a": 3000})
    library.add("a", 0, 3000, depth=30, sample="x")
    library.add("a", 0, 3000, depth=2, sample="y")
    tables = library.written().check(client).tables
    assert tables["qc"][["sample", "verdict", "reads"]].to_numpy().tolist() == [
        ["x", "pass", 900],
        ["y", "fail", 60],
    ]
    assert tables["lanes"].reads.tolist() == [900, 60]


@pytest.mark.parametrize(
    ("name", "genes"),
    [
        ("BRCA1_exon2", ["BRCA1"]),
        ("BRCA1_cds_1_0_chr17_41197695_r", ["BRCA1"]),
        ("HLA-A.Ex03", ["HLA-A"]),
        ("NKX2-5", ["NKX2-5"]),
        ("PEX1; EXT1,PEX1", ["PEX1", "EXT1"]),
        ("", []),
    ],
)
def test_a_name_stands_for_its_genes(name, genes):
    assert genes_in(name) == genes


def test_checking_never_replaces_calls(client, library, tmp_path):
    gpf.germline(library.reference, bam=library.bam, output=tmp_path, skip=["realign"]).run(client)
    with pytest.raises(gpf.InputError, match="holds the calls of a run"):
        gpf.quality_control(library.reference, library.bam, tmp_path, force=True)
