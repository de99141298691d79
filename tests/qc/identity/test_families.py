"""Relatives, swaps and lanes, through the whole pipeline."""

import numpy as np
import pandas as pd
import pytest

import gpfdask as gpf
from gpfdask.errors import InputError
from gpfdask.qc.identity import kinship, process
from gpfdask_widgets.figures.identity import identity
from tests.qc.identity.population import Population

PEDIGREE = """
f dad 0 0 0
f mum 0 0 0
f son dad mum 0
f daughter dad mum 0
g uncle 0 0 0
g cousin uncle 0 0
"""
RELATIVES = {
    ("dad", "son"): "parent-child",
    ("dad", "daughter"): "parent-child",
    ("dad", "twin"): "parent-child",
    ("mum", "son"): "parent-child",
    ("mum", "daughter"): "parent-child",
    ("mum", "twin"): "parent-child",
    ("uncle", "cousin"): "parent-child",
    ("son", "daughter"): "siblings",
    ("daughter", "twin"): "siblings",
    ("son", "twin"): "duplicate",
}
KINSHIPS = {"duplicate": 0.5, "parent-child": 0.25, "siblings": 0.25, "unrelated": 0}
LENIENT = {"warn_depth_below": 0, "fail_depth_below": 0}


def family(population):
    dad, mum, uncle, aunt = (population.founder() for _ in range(4))
    son, daughter = population.child(dad, mum), population.child(dad, mum)
    people = {"dad": dad, "mum": mum, "son": son, "daughter": daughter, "twin": son}
    return people | {"uncle": uncle, "cousin": population.child(uncle, aunt)}


def checked(client, folder, population, samples, pedigree=None, **settings):
    """`samples` have each one's lanes."""
    bams = [population.write_bam(folder, name, *lanes) for name, lanes in samples.items()]
    if pedigree:
        (folder / "family.ped").write_text(pedigree)
        settings["pedigree"] = folder / "family.ped"
    files = population.write_reference(folder), bams, folder / "out"
    pipeline = gpf.quality_control(*files, force=True, thresholds=LENIENT, **settings)
    pipeline.run(client)
    return pipeline.record


def sequenced(population, people, depth=16):
    return {name: [population.reads(person, depth)] for name, person in people.items()}


def reasons(record):
    return {row.sample: row.reasons for row in record.tables["qc"].itertuples() if row.reasons}


@pytest.mark.parametrize(
    ("seed", "length", "heterozygosity"),
    [
        (0, 200_000, 5e-3),
        *(pytest.param(n, 2_000_000, 1e-3, marks=pytest.mark.full) for n in (7, 8)),
    ],
)
def test_relatives_are_told_apart_and_swaps_are_named(
    client, tmp_path, seed, length, heterozygosity
):
    population = Population(seed, {"chr1": length // 2, "chr2": length // 2}, heterozygosity)
    people = family(population)
    samples = sequenced(population, people)
    samples["mum"], samples["uncle"] = samples["uncle"], samples["mum"]
    grandchild = population.child(people["daughter"], population.founder())
    lanes = [grandchild, people["daughter"], grandchild]
    samples["mixed"] = [population.reads(person, 4, lane) for lane, person in enumerate(lanes)]
    record = checked(client, tmp_path, population, samples, PEDIGREE)

    pairs = pd.read_csv(tmp_path / "out/relatedness.tsv", sep="\t")
    assert len(pairs) == 8 * 7 // 2
    pairs = pairs[pairs.sample_b != "mixed"].replace({"mum": "uncle", "uncle": "mum"})
    print(pairs.groupby("relationship").kinship.agg(["min", "max"]))
    for a, b, found, relationship in pairs[
        ["sample_a", "sample_b", "kinship", "relationship"]
    ].values:
        assert relationship == RELATIVES.get((a, b), RELATIVES.get((b, a), "unrelated")), (a, b)
        assert found == pytest.approx(KINSHIPS[relationship], abs=0.08)
    said = reasons(record)
    assert "Lane lane1 is of another individual" in said.pop("mixed")
    assert {name: reason.partition(":")[0] for name, reason in said.items()} == {
        "mum": "It seems to be swapped with uncle",
        "uncle": "It seems to be swapped with mum",
        "son": "Its genotypes are those of twin",
        "twin": "Its genotypes are those of son",
    }


def test_a_wrong_father_is_named_alike_for_any_partitions(client, tmp_path, monkeypatch):
    monkeypatch.setattr(kinship, "MOST_SITES", 1500)
    population = Population(1, {"a": 100_000, "b": 50_000}, 6e-3)
    people = family(population)
    samples = sequenced(population, {"dad": people["uncle"], "mum": people["mum"]})
    samples["son"] = [population.reads(people["son"], 8, lane) for lane in (0, 1)]
    samples["mum"] += [population.reads(people["uncle"], 0.5)]
    first, second = (
        checked(client, tmp_path, population, samples, PEDIGREE, partition_length=length)
        for length in (1_000_000, 11_000)
    )
    for name in ("qc", "relatedness", "lane_identity"):
        pd.testing.assert_frame_equal(first.tables[name], second.tables[name], check_exact=True)
    assert first.tables["relatedness"].sites.max() <= 1500
    assert list(first.tables["lane_identity"].identity) == ["same", "same"]
    assert reasons(first)["son"].startswith("dad is not its father")
    assert reasons(first)["dad"].startswith("It is not the father of son")
    assert "mother" not in reasons(first).get("mum", "")


def test_a_small_panel_is_unsure_and_raises_no_alarm(client, tmp_path):
    population = Population(2, {"gene": 3000})
    person = population.founder()
    samples = sequenced(
        population, {"dad": population.founder(), "son": person, "twin": person}, 99
    )
    samples["dad"].append(population.reads(person, 0.2, lane=1))
    record = checked(client, tmp_path, population, samples, PEDIGREE)
    assert not reasons(record) and record.tables["qc"].contamination.isna().all()
    assert set(record.tables["relatedness"].relationship) == {"unsure"}
    assert set(record.tables["lane_identity"].identity) == {"unsure"}
    assert "There are too few sites to be sure of the parents of son" in record.notes
    assert "The pedigree does not list twin" in record.notes


def test_inbred_lines_and_their_hybrid_raise_no_alarm(client, tmp_path):
    population = Population(3, {"chr1": 100_000}, 5e-3)
    dad, mum = (population.founder()[[0, 0]] for _ in range(2))
    people = {"dad": dad, "mum": mum, "dad again": dad, "son": np.array([dad[0], mum[0]])}
    record = checked(client, tmp_path, population, sequenced(population, people), PEDIGREE)
    assert not reasons(record) and not [note for note in record.notes if "parents" in note]
    assert record.tables["qc"].contamination.max() < 0.01


def test_a_haploid_has_no_contamination_or_kinship_but_its_lanes_are_checked(client, tmp_path):
    population = Population(4, {"chromosome": 30_000}, 5e-3)
    one, other = population.founder()[:, None]
    samples = {"a": [population.reads(one, 9), population.reads(other, 9, lane=1)]}
    samples["b"] = [population.reads(one, 20)]
    record = checked(client, tmp_path, population, samples, ploidy=1)
    assert reasons(record) == {"a": "The lanes lane0, lane1 are not all of one individual."}
    assert record.tables["qc"].contamination.isna().all()
    assert record.tables["relatedness"].kinship.isna().all()


def test_of_many_samples_only_the_related_pairs_are_listed(client, tmp_path, monkeypatch):
    population = Population(5, {"chr1": 100_000}, 3e-3)
    person = population.founder()
    samples = sequenced(population, {"a": person, "b": population.founder(), "c": person})
    monkeypatch.setattr(kinship, "SAMPLES_AT_ONCE", 1)
    for most, pairs in ((3, ["ab", "ac", "bc"]), (2, ["ac"])):
        monkeypatch.setattr(process, "ALL_PAIRS_UP_TO", most)
        table = checked(client, tmp_path, population, samples).tables["relatedness"]
        assert [a + b for a, b in table[["sample_a", "sample_b"]].values] == pairs


def test_a_pedigree_that_cannot_serve_is_refused_before_the_work(sample, tmp_path):
    (path := tmp_path / "family.ped").write_text("f somebody 0 0 1\n")
    files = sample.reference, sample.first, sample.second
    with pytest.raises(InputError, match=r"lists none of the samples.*'somebody'"):
        gpf.germline(*files, pedigree=path)
    with pytest.raises(InputError, match="somebody is XY, but given as XX"):
        gpf.germline(*files, pedigree=path, sample="somebody", sex="XX")
    with pytest.raises(InputError, match="lists none of the samples"):
        gpf.germline(*files, pedigree=path, skip="quality")


def test_the_report_shows_relatives_and_lanes_with_names_as_text(client, tmp_path):
    population = Population(6, {"chr1": 80_000}, 2e-3)
    person = population.founder()
    samples = sequenced(population, {"=a": person, "<b>": person})
    samples["=a"].append(population.reads(person, 0.05, lane=1))
    blocks = identity(checked(client, tmp_path, population, samples))
    page = "".join(block.get("html", "") for block in blocks)
    assert "duplicate" in page and "lane1" in page and "&lt;b&gt;" in page and "<b>" not in page
    (chart,) = (block for block in blocks if "layers" in block)
    assert chart["layers"][0]["data"]["y"] == [pytest.approx(0.5, abs=0.01)]
    assert "\n'=a\t<b>\t" in (tmp_path / "out/relatedness.tsv").read_text()


def polyploid(population, copies):
    return np.vstack([population.founder() for _ in range(copies)])[:copies]


def test_polyploids_that_are_taken_for_diploids_are_told_so_and_are_no_relatives(client, tmp_path):
    population = Population(6, {"chr1": 80_000}, 5e-3)
    plants = {f"{copies}x": polyploid(population, copies) for copies in (3, 4, 6)}
    record = checked(client, tmp_path, population, sequenced(population, plants, 25))
    assert reasons(record).keys() == plants.keys()
    assert all(text.startswith("Like most samples here") for text in reasons(record).values())
    assert set(record.tables["relatedness"].relationship) == {"unsure"}

    plants = {"4x": plants["4x"], "dad": population.founder(), "son": population.founder()}
    samples = sequenced(population, plants)
    ((name, reason),) = reasons(checked(client, tmp_path, population, samples)).items()
    assert name == "4x" and reason.index("merged") < reason.index("--ploidy")

    record = checked(client, tmp_path, population, samples, PEDIGREE, ploidy=4)
    (note,) = (note for note in record.notes if "parents" in note)
    assert not reasons(record) and note.endswith("are not checked in polyploids")
