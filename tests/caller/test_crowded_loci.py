"""Where strains have more variants than one locus holds, they are called or shown as unsure."""

import itertools

import numpy as np
import pytest

import gpfdask as gpf
from gpfdask.caller.best_genotypes import best_genotypes
from gpfdask.haplotypes.events import Event, fit_together, with_events
from gpfdask.haplotypes.evidence import NO_MATE, LocusReads
from gpfdask.workflows.simulation import Variant
from tests.caller.people import callable_in, genome, records, sequence, snp

START = 950  # so that the stretches lie across an edge of the shortest partitions
CONTIGS = genome(21, open=2000, covered=2000)
PLACES = START + np.sort(np.random.default_rng(0).choice(100, 52, replace=False))
STRAINS = {
    f"strain{n}": [
        snp(CONTIGS, name, at, (1, 1)) for name in CONTIGS for at in PLACES[n::5].tolist()
    ]
    for n in range(5)
}
# No locus is cut under a long deletion, so this one has too many candidates.
STRAINS["deleted"] = [Variant("covered", Event(START - 10, START + 110, b""), (1, 1))]


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("strains"), ["sample,fastq_1,fastq_2"]
    for seed, (name, variants) in enumerate(STRAINS.items()):
        _, first, second = sequence(folder, CONTIGS, variants, name, seed)
        lines.append(f"{name},{first},{second}")
    (folder / "sheet.csv").write_text("\n".join(lines))
    return folder / "sheet.csv"


def run(client, sheet, folder, **settings):
    settings |= {"samplesheet": sheet, "ploidy": 1, "skip": ["quality", "structural"]}
    gpf.germline(sheet.parent / "ref.fa", output=folder, **settings).run(client)
    return folder


@pytest.fixture(scope="module")
def results(client, sheet, tmp_path_factory):
    return run(client, sheet, tmp_path_factory.mktemp("results"))


def on(contig, results):
    return [r for r in records(results / "variants.vcf.gz").values() if r.contig == contig]


def spelled(contig, edits):
    bases = CONTIGS[contig].decode()
    for start, end, new in sorted(edits, reverse=True):
        bases = bases[:start] + new + bases[end:]
    return bases


def is_spelled(name, contig, results):
    alleles = [(r, r.samples[name].alleles[0]) for r in on(contig, results)]
    called = [(r.start, r.stop, own) for r, own in alleles if own not in (r.ref, "*", None)]
    true = [(*v.event[:2], v.event.bases.decode()) for v in STRAINS[name] if v.contig == contig]
    return spelled(contig, called) == spelled(contig, true)


def test_a_crowded_locus_is_split_and_every_strain_is_spelled(results):
    assert [name for name in STRAINS if not is_spelled(name, "open", results)] == []
    assert not any(record.info["BOUNDED"] for record in on("open", results))


def test_a_strain_whose_candidates_were_dropped_is_unsure(results):
    lost = [name for name in STRAINS if not is_spelled(name, "covered", results)]
    assert lost
    for record in on("covered", results):
        assert record.info["BOUNDED"]
        assert all((record.samples[name]["GQ"] or 0) <= 10 for name in lost)
    assert any(own["GQ"] == 99 for own in on("covered", results)[0].samples.values())
    is_callable = callable_in(results, CONTIGS)["covered"]
    assert not is_callable[START : START + 100].any()
    assert is_callable[START - 400 : START - 150].all()


def test_fractions_are_flagged_where_candidates_were_dropped(client, sheet, tmp_path):
    run(client, sheet, tmp_path, low_fraction=True)
    assert not any(record.info["BOUNDED"] for record in on("open", tmp_path))
    assert {record.info["BOUNDED"] for record in on("covered", tmp_path)} == {True}
    lost = sorted(set(PLACES.tolist()) - {record.start for record in on("covered", tmp_path)})
    assert lost
    assert not callable_in(tmp_path, CONTIGS)["covered"][lost].any()


def test_a_tumours_mutations_are_flagged_too(client, sheet, tmp_path):
    rows = sheet.read_text().splitlines()[1:]
    lanes = (f"p,1,tumour,{row.partition(',')[2]}" for row in rows)  # each strain is a clone
    lines = ["patient,status,sample,fastq_1,fastq_2", *lanes]
    (tumours := sheet.with_name("tumours.csv")).write_text("\n".join(lines))
    found = records(run(client, tumours, tmp_path) / "somatic.vcf.gz").values()
    flags = {(record.contig, record.info["BOUNDED"]) for record in found}
    assert flags == {("open", False), ("covered", True)}


@pytest.mark.full
def test_the_bounds_are_the_same_for_any_partition_length(client, sheet, results, tmp_path):
    run(client, sheet, tmp_path, partition_length=1000)
    for contig in CONTIGS:
        assert list(map(str, on(contig, tmp_path))) == list(map(str, on(contig, results)))
    assert (tmp_path / "callable.bed").read_text() == (results / "callable.bed").read_text()


@pytest.mark.parametrize("reads", [0, 5, 1000])
def test_the_best_pair_of_haplotypes_is_that_of_trying_each(reads):
    logs = np.random.default_rng(reads).exponential(3, (9, reads)) * -1
    flags, trust = np.zeros(reads, bool), np.full(reads, 45, np.uint8)
    columns = np.arange(reads), np.array([0, reads]), np.full(reads, NO_MATE), trust, flags, flags
    chances = 10 ** (logs - logs.max(axis=0)) + 10**-4.5
    pairs = itertools.combinations_with_replacement(range(9), 2)
    expected = max(pairs, key=lambda pair: np.log10(chances[list(pair)].sum(axis=0)).sum())
    locus_reads, no_events = LocusReads(*columns, np.zeros(1, bool)), np.zeros(9, np.int64)
    (found,) = best_genotypes(logs, locus_reads, np.array([2]), no_events, np.zeros(0))
    assert tuple(found) == expected


def test_an_added_event_replaces_just_those_that_it_clashes_with():
    rng, haplotype = np.random.default_rng(0), ()
    for start, kind in rng.integers(0, (12, 5), (2000, 2)).tolist():
        length, bases = [(1, b"A"), (1, b"C"), (0, b"G"), (1, b""), (3, b"")][kind]
        event = Event(start, start + length, bases)
        expected = sorted([event, *(other for other in haplotype if fit_together(other, event))])
        haplotype = with_events(haplotype, [event])
        assert list(haplotype) == expected
