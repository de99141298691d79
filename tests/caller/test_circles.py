"""Variants at the origin of a circular contig."""

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.haplotypes.circles import circular_contigs
from gpfdask.haplotypes.events import Event, spell
from gpfdask.workflows import simulation
from gpfdask.workflows.simulation import Variant
from tests.caller.people import call, genome, snp

LENGTH = 3000
NAMES = ["chrM", *(f"plasmid{number}" for number in range(6))]
CONTIGS = {
    name: b"ACGTCATG" + bases[16:] + b"TCAGCTAG"
    for name, bases in genome(**dict.fromkeys(NAMES, LENGTH)).items()
}
VARIANTS = [
    snp(CONTIGS, "chrM", 0),
    snp(CONTIGS, "plasmid0", LENGTH - 1),
    snp(CONTIGS, "plasmid1", 2),
    snp(CONTIGS, "plasmid1", LENGTH - 2),
    Variant("plasmid2", Event(2, 4, b""), (1, 1)),
    Variant("plasmid3", Event(LENGTH - 3, LENGTH - 3, b"GGA"), (1, 1)),
    Variant("plasmid4", Event(LENGTH, LENGTH, b"TTC"), (1, 1)),
    # As it starts with the first base, it could as well lie after that.
    Variant("plasmid5", Event(LENGTH, LENGTH, b"ATTGGC"), (1, 1)),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Reads of the circles, cut open in their middles."""
    folder, opened = tmp_path_factory.mktemp("circles"), {}
    for name, bases in CONTIGS.items():
        events = [variant.event for variant in VARIANTS if variant.contig == name]
        circle = spell(events, memoryview(bases), 0, LENGTH)
        opened[name] = circle[LENGTH // 2 :] + circle[: LENGTH // 2]
    paths = folder / "1.fq", folder / "2.fq"
    simulation.write_reads(np.random.default_rng(0), paths, opened, [])
    return simulation.write_fasta(folder / "ref.fa", CONTIGS), *paths


@pytest.mark.parametrize("length", [1000, 1_000_000])
def test_variants_in_the_first_and_last_bases_are_called(client, files, length):
    found = call(client, *files, ploidy=1, circular=NAMES[1:], partition_length=length)
    passing = [r for r in found.values() if "PASS" in r.filter and r.samples[0]["GQ"] >= 20]
    assert [(r.contig, r.pos, r.ref, *r.samples[0].alleles) for r in passing] == [
        variant.record(CONTIGS) for variant in VARIANTS
    ]
    assert len(found) == len(passing)


def test_mitochondria_are_known_by_name():
    names = ["chrM", "MT", "Mt", "Mito", "MtDNA", "mitochondrion_genome", "NC_012920.1"]
    assert circular_contigs([*names, "chr1", "MT1", "pUC"], ["pUC"]) == {*range(7), 9}


def test_an_unknown_contig_is_refused(client, files):
    with pytest.raises(gpf.InputError, match="no contig 'plasmid9'"):
        gpf.germline(*files, circular="plasmid9").run(client)
