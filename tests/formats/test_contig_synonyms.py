import numpy as np
import pytest

from gpfdask.formats.contig_synonyms import Synonyms, unify
from gpfdask.formats.header import Contigs

HG19 = {"chr1": 249_250_621, "chrX": 155_270_560, "chrM": 16_571, "chrUn_gl000220": 161_802}
B37 = {"1": 249_250_621, "X": 155_270_560, "MT": 16_569}
HG38 = {"chr1": 248_956_422, "chrX": 156_040_895, "chrM": 16_569, "chr1_KI270706v1_random": 175_055}


def synonyms(lengths):
    return Synonyms(Contigs(tuple(lengths), np.array(list(lengths.values()))))


@pytest.mark.parametrize(
    ("reference", "name", "length", "ours"),
    [
        (HG38, "1", None, "chr1"),
        (HG38, "x", None, "chrX"),
        (HG38, "MT", None, "chrM"),
        (HG38, "NC_012920", None, "chrM"),
        (HG38, "NC_000023.11", None, "chrX"),
        (HG38, "ref|NC_000001.11|", None, "chr1"),
        (HG38, "KI270706.1", None, "chr1_KI270706v1_random"),
        (HG19, "GL000220.1", None, "chrUn_gl000220"),
        (HG19, "MT", 16_571, "chrM"),
        (B37, "NC_000001.10", None, "1"),
        (B37, "chrM", 16_569, "MT"),
        ({"chr1": 5, "1": 7}, "1", None, "1"),
        (HG38, "KI270706.2", None, None),
        (HG38, "23", None, None),
        (HG38, "chr11", None, None),
    ],
)
def test_clear_names_are_matched(reference, name, length, ours):
    assert synonyms(reference).find(name, length) == (ours, "")


@pytest.mark.parametrize(
    ("reference", "name", "length", "cause"),
    [
        (HG19, "MT", 16_569, "'MT' has 16,569 bases there, against 16,571 of 'chrM'; lift"),
        (HG19, "NC_012920.1", None, "hg19's chrM (16,571 bases) is another sequence"),
        (B37, "chrM", None, "rename it if it is"),
        (HG38, "NC_000001.10", None, "'NC_000001.10' is of GRCh37, but 'chr1' of GRCh38"),
        (HG38, "NC_060925.1", None, "is of T2T-CHM13v2.0"),
        ({"chrM": 5, "MT": 7}, "M", None, "could be 'chrM' or 'MT'"),
    ],
)
def test_unclear_names_get_a_cause_and_a_remedy(reference, name, length, cause):
    ours, doubt = synonyms(reference).find(name, length)
    assert ours is None and cause in doubt


def test_the_first_name_prevails():
    renamed, (note,) = unify([{"chr1", "chrM"}, {"1", "2", "MT"}, {"NC_000002.12"}])
    assert renamed == {"1": "chr1", "MT": "chrM", "NC_000002.12": "2"}
    assert "'1' as 'chr1'" in note and "hg19's chrM" in note


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([{"chr4"}, {"chr4", "4"}], "one sample has both '4' and 'chr4'"),
        ([{"NC_000001.10"}, {"chr1"}, {"NC_000001.11"}], "'NC_000001.10' is of GRCh37 but"),
    ],
)
def test_different_sequences_stay_apart(samples, cause):
    renamed, (note,) = unify(samples)
    assert renamed == {} and cause in note
