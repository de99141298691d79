"""Real reads, against Genome in a Bottle and against GATK's own calls."""

import gzip
import itertools

import pytest

import gpfdask as gpf
from tests.caller.people import call, genotypes
from tests.support import copy_reference, errors, shared, tool

# Folder, the pairs used, and the errors that GATK4's algorithm makes on them.
SETS = [("hg002", None, 0), ("hg002", 3500, 12), ("na12878", None, 2), ("na12878", 5000, 10)]


def count_errors(client, folder, name, pairs):
    folder.mkdir()
    data, reads = shared(f"data/real/{name}"), [folder / "1.fq", folder / "2.fq"]
    for side, path in enumerate(reads, 1):
        with gzip.open(data / f"reads_{side}.fq.gz") as lines:
            path.write_bytes(b"".join(itertools.islice(lines, pairs and 4 * pairs)))
    reference = copy_reference(f"data/real/{name}/ref.fa", folder)
    gpf.germline(reference, *reads, known_sites=data / "known.vcf.gz", output=folder).run(client)
    calls = folder / "variants.vcf.gz"
    tool("bcftools", "norm", "--check-ref", "e", "-f", reference, calls)
    return errors(reference, data / "truth.vcf.gz", data / "confident.bed", calls)


@pytest.fixture(scope="module")
def ours(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    return [count_errors(client, folder / f"{name}{n}", name, n) for name, n, _ in SETS]


@pytest.mark.parametrize("number", range(len(SETS)))
def test_each_real_set_has_at_most_one_error_more_than_gatk(ours, number):
    assert ours[number] <= SETS[number][2] + 1


def test_all_real_sets_together_have_no_more_errors_than_gatk(ours):
    assert sum(ours) <= sum(theirs for *_, theirs in SETS)


@pytest.mark.full
def test_foreign_reads_make_no_false_snp_at_high_depth(client, tmp_path):
    data = shared("data/real/na12878_250kb")
    reference = copy_reference("data/real/na12878_250kb/ref.fa", tmp_path)
    found = call(client, reference, data / "reads_1.fq.gz", data / "reads_2.fq.gz")
    assert [list(found["w", pos - 1].filter) for pos in (143_509, 143_511, 144_751)] == [
        ["AlleleBalance"]
    ] * 3
    calls = tmp_path / "out/variants.vcf.gz"
    assert errors(reference, data / "truth.vcf.gz", data / "confident.bed", calls) <= 6


def test_gatks_sites_have_the_same_alleles_and_genotypes(client, tmp_path):
    reference = copy_reference("data/vectors/haplotype_caller/ref.fa", tmp_path)
    same = []
    for person in ("father", "mother", "son"):
        reads = shared(f"data/vectors/haplotype_caller/{person}.bam")
        gpf.call(reference, reads, tmp_path / "calls.vcf").run(client)
        found = genotypes(tmp_path / "calls.vcf")
        expected = genotypes(reads.with_suffix(".expected.vcf"))
        same += [found.get(place) == expected.get(place) for place in found | expected]
    assert len(same) > 50
    assert sum(same) >= 0.97 * len(same)
