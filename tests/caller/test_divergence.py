"""A haplotype that is too unlike the reference to be aligned leaves no sure reference."""

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.haplotypes.events import Event
from gpfdask.workflows.simulation import Variant
from tests.caller.people import callable_in, genome, records, sequence, snp

START = 1800  # so that the stretches lie across an edge of the shortest partitions
LENGTHS = {"short": 200, "long": 400}
CONTIGS = genome(11, **dict.fromkeys([*LENGTHS, "inserted"], 4000))
SNPS = [
    snp(CONTIGS, name, START + at)
    for name, length in LENGTHS.items()
    for at in np.random.default_rng(0).choice(length, length // 5, replace=False).tolist()
]
INSERTION = Variant("inserted", Event(START, START, genome(12, new=500)["new"]), (0, 1))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return sequence(tmp_path_factory.mktemp("person"), CONTIGS, [*SNPS, INSERTION], depth=40)


def run(client, files, folder, **settings):
    gpf.germline(*files, output=folder, skip=["quality"], **settings).run(client)
    return folder


@pytest.fixture(scope="module")
def results(client, files, tmp_path_factory):
    return run(client, files, tmp_path_factory.mktemp("results"))


def test_a_snp_that_is_missed_is_not_callable(results):
    is_callable, found = callable_in(results, CONTIGS), records(results / "variants.vcf.gz")
    # Close SNPs may be spelled as indels.
    written = {(r.contig, pos) for r in found.values() for pos in range(r.start, r.stop)}
    missed = {(name, event.start) for name, event, _ in SNPS} - written
    assert missed
    assert [(name, pos) for name, pos in missed if is_callable[name][pos]] == []


def test_the_flanks_stay_callable_also_beside_the_unmapped_mates_of_an_insertion(results):
    for name, is_callable in callable_in(results, CONTIGS).items():
        end = START + LENGTHS.get(name, 0)
        assert is_callable[START - 600 : START - 150].all()
        assert is_callable[end + 150 : end + 600].all()


def test_the_regions_are_the_same_for_any_partition_length(client, files, results, tmp_path):
    run(client, files, tmp_path, partition_length=1000)
    assert (tmp_path / "callable.bed").read_text() == (results / "callable.bed").read_text()
