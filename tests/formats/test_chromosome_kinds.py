import numpy as np
import pytest

from gpfdask.formats.chromosome_kinds import sex_chromosomes
from gpfdask.reads.contigs import Contigs


@pytest.mark.parametrize(
    ("lengths", "letters"),
    [
        ({"chr1": 9, "chrX": 9, "chrY": 9, "chrX_KI270880v1_alt": 9, "chrYp": 9}, ".XY.."),
        ({"1": 9, "Z": 9, "chromosome_w": 9}, ".ZW"),
        ({"chrIX": 9, "chrX": 9, "chrXI": 9}, "..."),
        ({"NC_000001.11": 9, "NC_000023.11": 9}, ".X"),
        ({"CM000685.2": 156_040_895, "CM000686.2": 57_227_415, "a": 9}, "XY."),
    ],
)
def test_sex_chromosomes_are_known_by_name_or_length(lengths, letters):
    found = sex_chromosomes(Contigs(tuple(lengths), np.array([*lengths.values()])))
    assert "".join(letter or "." for letter in found) == letters
