"""The copies of X and Y, and the sexes that were given."""

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.caller.sex import Depths, Zygosity
from gpfdask.formats import human
from gpfdask.formats.pedigree import Person
from gpfdask.qc.identity.families import PedigreeCheck
from gpfdask.qc.identity.sex_chromosomes import SexChromosomes, share_of_y
from gpfdask.reads.schema import Reads
from tests.qc.identity.population import Population

SMALL = human.Assembly("small", 40_001, 20_001, ((0, 1),), ((0, 1),))


def test_each_karyotype_is_named_and_held_against_the_pedigree(client, tmp_path, monkeypatch):
    monkeypatch.setattr(human, "ASSEMBLIES", (SMALL,))
    population = Population(0, {"1": 40_000, "X": SMALL.x_length, "Y": SMALL.y_length})
    names, bams = ["X0", "XX", "XXX", "XXY", "XY", "XYY"], []
    for name in names:
        parts = []
        for contig, copies in enumerate([2, name.count("X"), name.count("Y")]):
            for _ in range(copies):
                reads = population.reads(population.founder()[:1], 12)
                parts.append(reads.take(reads.contig == contig))
        bams.append(population.write_bam(tmp_path, name, Reads.concat(parts)))
    (pedigree := tmp_path / "all.ped").write_text("f XX 0 0 1\nf XXY 0 0 1\nf X0 0 0 2\nf XY 0 0 1")
    pipeline = gpf.quality_control(population.write_reference(tmp_path), bams, pedigree=pedigree)
    qc = pipeline.run(client).tables["qc"].set_index("sample")
    assert list(qc.sex_chromosomes) == names
    assert list(qc.x_copies) == [1, 2, 3, 2, 1, 1] and list(qc.y_copies) == [0, 0, 0, 1, 1, 2]
    assert qc.reasons["XX"] == "It is given as male, but its reads are female."
    assert qc.reasons["XXY"] == "Its sex chromosomes look like XXY."
    assert list(qc.verdict) == ["warn", "fail", "warn", "warn", "pass", "warn"]


@pytest.mark.parametrize(
    ("depths", "on_x", "y_is_read", "expected"),
    [
        ((200, 100, 0), Zygosity(0, 20), False, (1, None)),  # no probe on Y: a man, or X0
        ((200, 100, 0), Zygosity(0, 20), True, (1, 0)),
        ((200, 200, 100), Zygosity(0, 2), True, (None, 1)),  # more probes on X make no XXY
        ((200, 200, 100), Zygosity(9, 5), True, (2, 1)),
        ((200, 100, 0), Zygosity(9, 5), True, (2, 0)),  # nor do fewer make X0
        ((200, 200, 10), Zygosity(9, 5), True, (2, None)),  # a little of a man's DNA
        ((200, 0, 0), Zygosity(), True, (None, None)),
    ],
)
def test_a_panels_depth_alone_makes_no_karyotype(depths, on_x, y_is_read, expected):
    genome = human.Human(SMALL, 1, 2, -1)
    contig = np.repeat([0, 1, 2], 50 * np.array(depths))
    pos = np.concatenate([1000 * np.arange(1, 51).repeat(depth) for depth in depths])
    found = SexChromosomes.of(Depths.of(contig, pos, genome), on_x, genome, 150_000, y_is_read / 2)
    assert found == expected


@pytest.mark.parametrize(
    ("on_y", "expected"),
    [
        ([60, 40, 0, 4, 6], ["XY", "XY", "XX", "XX", None]),
        ([20, 19, 0], ["XY", None, "XX"]),
        ([19, 0], [None, None]),  # nothing shows that there is a probe on Y
    ],
)
def test_one_target_on_y_tells_the_sexes_of_a_small_panel(on_y, expected):
    genome, plate = human.Human(SMALL, 1, 2, -1), []
    for reads in on_y:
        pos = np.r_[1000 * np.arange(1, 31).repeat(80), np.full(3 + reads, 5000)]
        plate.append(Depths.of(np.repeat([0, 1, 2], [2400, 3, reads]), pos, genome))
    share = share_of_y(plate)
    found = [SexChromosomes.of(own, Zygosity(), genome, 150_000, share) for own in plate]
    assert [own.sex for own in found] == expected


def test_swapped_parents_are_known_by_their_sexes():
    people = {"son": Person("f", "son", "dad", "mum", None)}
    given, seen = {"dad": "XY", "mum": "XX"}, {"dad": "XX", "mum": "XY"}
    check = PedigreeCheck(["dad", "mum", "son"], people, lambda *_: -9.0, given, seen)
    swaps = [(x.sample, x.reason.partition(":")[0]) for x in check.findings() if "swap" in x.reason]
    assert swaps == [
        ("dad", "It seems to be swapped with mum"),
        ("mum", "It seems to be swapped with dad"),
    ]
