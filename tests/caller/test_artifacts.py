"""Artifacts on one strand, foreign reads and mixtures, and the true variants that resemble them."""

import pytest

import gpfdask as gpf
from tests.caller.assays import (
    FORWARD,
    REVERSE,
    SITE,
    call_rows,
    changed,
    outcome,
    reads,
    write_fragments,
    write_sam,
)
from tests.caller.people import call, genome, records
from tests.support import copy_reference, shared

HET, HOM = (0, 1), (1, 1)
BOTH = FORWARD, REVERSE
PASSED_HET, PASSED_HOM, UNBALANCED = (HET, "PASS"), (HOM, "PASS"), (HET, "AlleleBalance")
# REF reads and ALT reads, each as the arguments of `reads`; and the outcome.
DIPLOID = {
    "both_strands": ([(16,)], [(16,)], PASSED_HET),
    "one_strand": ([(100, [FORWARD])], [(100, [FORWARD])], PASSED_HET),
    "one_poor_strand": ([(100, [REVERSE], 20)], [(100, [REVERSE], 20)], PASSED_HET),
    "a_stray_reverse_read": ([(100, [FORWARD]), (1, [REVERSE])], [(100, [FORWARD])], PASSED_HET),
    "misread_as_alt": ([(10, [FORWARD]), (20, [REVERSE])], [(10, [FORWARD], 22)], None),
    "misread_on_the_only_strand": ([(120, [FORWARD])], [(80, [FORWARD], 20)], (HET, "LowQD")),
    "misread_as_ref": ([(10, [FORWARD], 22)], [(10, [FORWARD]), (20, [REVERSE])], PASSED_HOM),
    "under_a_primer": ([(40, [FORWARD])], [(40, [REVERSE])], (HET, "StrandBias")),
    "foreign_alt": ([(82,)], [(9,)], UNBALANCED),
    "foreign_ref": ([(9,)], [(82,)], PASSED_HOM),
    "a_fifth_of_many": ([(320,)], [(80,)], UNBALANCED),
    "a_third_of_many": ([(280,)], [(120,)], PASSED_HET),
    "two_thirds_of_many": ([(120,)], [(280,)], PASSED_HET),
    "a_fifth_of_few": ([(12,)], [(3,)], PASSED_HET),
    "all_poorly_mapped": ([], [(20, BOTH, 37, 6)], PASSED_HOM),
    "half_of_the_poorly_mapped": ([(20, BOTH, 37, 9)], [(20, BOTH, 37, 9)], (HET, "LowMapQ")),
    "half_of_the_fairly_mapped": ([(20, BOTH, 37, 10)], [(20, BOTH, 37, 10)], PASSED_HET),
    "outnumbered_poorly_mapped": ([(30,)], [(15, BOTH, 37, 9)], None),
    "mapped_twice": ([], [(20, BOTH, 37, 0)], None),
}


def call_sites(client, folder, sites, **settings):
    contigs, rows = genome(**dict.fromkeys(sites, 600)), []
    for name, (refs, alts, *_) in sites.items():
        for bases, groups in ((contigs[name], refs), (changed(contigs[name]), alts)):
            rows += [row for group in groups for row in reads(name, bases, *group)]
    found = call_rows(client, folder, contigs, rows, **settings)
    return {name: found.get((name, SITE)) for name in sites}


@pytest.fixture(scope="module")
def diploid(client, tmp_path_factory):
    return call_sites(client, tmp_path_factory.mktemp("diploid"), DIPLOID)


@pytest.mark.parametrize("name", DIPLOID)
def test_a_diploid_site_is_right_or_filtered(diploid, name):
    assert (diploid[name] and outcome(diploid[name])) == DIPLOID[name][2]


def test_qd_is_the_same_on_one_strand_and_on_both(diploid):
    # An ALT base of quality 37 is worth 42 less 3, and a REF base costs 3.
    for name in ("both_strands", "one_strand"):
        assert diploid[name].info["QD"] == pytest.approx(17, abs=1.5)


@pytest.mark.parametrize("strands", [BOTH, [FORWARD]], ids=["both strands", "one strand"])
def test_a_haploid_has_the_allele_of_most_reads(client, tmp_path, strands):
    sites = {
        f"p{percent}": ([(200 - 2 * percent, strands)], [(2 * percent, strands)])
        for percent in (20, 45, 52, 60, 85, 100)
    }
    found = call_sites(client, tmp_path, sites, ploidy=1)
    assert {name: outcome(record) for name, record in found.items() if record} == {
        "p52": ((1,), "AlleleBalance"),
        "p60": ((1,), "PASS"),
        "p85": ((1,), "PASS"),
        "p100": ((1,), "PASS"),
    }
    assert found["p60"].info["QD"] > 2


def test_a_run_of_one_base_explains_its_misreading_on_the_strand_that_it_precedes(client, tmp_path):
    bases = genome(c=600)["c"]
    bases = bases[: SITE - 4] + b"GGGGACTC" + bases[SITE + 4 :]
    contigs, rows = {"forward": bases, "reverse": bases}, []
    for name, strand in (("forward", FORWARD), ("reverse", REVERSE)):
        rows += reads(name, bases, 6) + reads(name, changed(bases), 5, [strand], 22)
    assert list(call_rows(client, tmp_path, contigs, rows)) == [("reverse", SITE)]


def test_one_copy_of_eight_is_not_taken_for_foreign_reads(client, tmp_path):
    found = call_sites(client, tmp_path, {"c": ([(175,)], [(25,)])}, ploidy=8)
    assert outcome(found["c"]) == ((0,) * 7 + (1,), "PASS")


def test_a_cluster_of_rare_alleles_is_doubted_sooner_than_one(client, tmp_path):
    contigs = genome(lone=600, cluster=600)
    rows = [row for name, bases in contigs.items() for row in reads(name, bases, 18)]
    rows += reads("lone", changed(contigs["lone"]), 4)
    rows += reads("cluster", changed(contigs["cluster"], SITE, SITE + 5), 4)
    found = call_rows(client, tmp_path, contigs, rows)
    assert list(map(outcome, found.values())) == [PASSED_HET, UNBALANCED, UNBALANCED]


@pytest.mark.parametrize("size", [140, 260], ids=["both mates", "one mate"])
def test_amplicon_heterozygotes_pass_the_hard_filters_up_to_the_ends(client, tmp_path, size):
    offsets = 0, 1, 3, 60, size - 4, size - 2, size - 1
    contigs = genome(**{f"at{offset}": 900 for offset in offsets})
    fragments = [
        copy[SITE : SITE + size]
        for offset, bases in zip(offsets, contigs.values(), strict=True)
        for copy in [bases, changed(bases, SITE + offset)] * 40
    ]
    files = write_fragments(tmp_path, contigs, fragments, either_way=False)
    found = call(client, *files, hard_filters=True)
    assert {place: outcome(record) for place, record in found.items()} == {
        (f"at{offset}", SITE + offset): PASSED_HET for offset in offsets
    }


@pytest.mark.parametrize(
    ("alts", "expected"),
    [
        ((45, 9), [PASSED_HET, ((None, None), "PASS")]),
        ((9, 0), [UNBALANCED, ((0, 0), "AlleleBalance")]),
        ((45, 9, 10), [UNBALANCED] * 3),
    ],
)
def test_a_cohort_is_filtered_alike_when_called_and_when_joined(client, tmp_path, alts, expected):
    contigs, paths = genome(c=600), []
    for number, count in enumerate(alts):
        rows = reads("c", contigs["c"], 90 - count) + reads("c", changed(contigs["c"]), count)
        reference, path = write_sam(tmp_path, contigs, rows, f"s{number}")
        gpf.call(reference, path, path.with_suffix(".g.vcf"), gvcf=True).run(client)
        paths.append(path)
    gpf.call(reference, paths, tmp_path / "called.vcf").run(client)
    gvcfs = [path.with_suffix(".g.vcf") for path in paths]
    gpf.genotype(reference, gvcfs, tmp_path / "joined.vcf").run(client)
    for name in ("called.vcf", "joined.vcf"):
        record = records(tmp_path / name)["c", SITE]
        assert [outcome(record, sample) for sample in range(len(alts))] == expected


def test_gatks_likelihoods_give_gatks_qual(client, tmp_path):
    reference = copy_reference("data/vectors/haplotype_caller/ref.fa", tmp_path)
    data = shared("data/vectors/haplotype_caller")
    gpf.genotype(reference, sorted(data.glob("*.g.vcf.gz")), tmp_path / "joint.vcf").run(client)
    ours, theirs = records(tmp_path / "joint.vcf"), records(data / "joint.expected.vcf")
    assert [record.qual for record in ours.values()] == pytest.approx(
        [record.qual for record in theirs.values()], abs=0.02
    )
    assert {";".join(record.filter) for record in ours.values()} == {"PASS"}


def test_a_variant_read_on_one_strand_passes_beside_samples_that_have_both(client, tmp_path):
    bases = (contigs := genome(c=600))["c"]
    reference, carrier = write_sam(tmp_path, contigs, reads("c", changed(bases), 100, [FORWARD]))
    _, other = write_sam(tmp_path, contigs, reads("c", bases, 200), "other")
    gpf.call(reference, [carrier, other], tmp_path / "out.vcf", ploidy=1).run(client)
    record = records(tmp_path / "out.vcf")["c", SITE]
    assert record.info["FS"] > 60 and outcome(record) == ((1,), "PASS")
