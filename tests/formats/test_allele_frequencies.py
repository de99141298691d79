import numpy as np
import pyarrow as pa
import pytest

from gpfdask.formats.allele_frequencies import frequencies_by_allele, frequencies_in

NONE = np.nan


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        ("AF=0.25", 0.25),
        ("AC=3;AF=1.50000e-02,0.3;AN=200;AF_afr=0.9", 0.015),
        ("EUR_AF=0.9;AF=.5", 0.5),
        ("EUR_AF=0.9;MLEAF=0.5", NONE),
        ("RS=1;CAF=0.7,0.3;COMMON=1", 0.3),
        ("RS=1;CAF=0.7,.,0.3;COMMON=1", NONE),
        ("RS=1;FREQ=1000Genomes:0.6,0.4,.|ALSPAC:0.5,0.5,.;COMMON", 0.4),
        ("AF=0.5;AN=49", NONE),
        ("AF=0.5;AN=50", 0.5),
        ("AF=1;AN=2\tGT\t1/1", NONE),
        ("AF=.", NONE),
        ("AF=25", NONE),
        ("AF=1e999", NONE),
        (".", NONE),
    ],
)
def test_frequencies_are_found_as_each_catalogue_writes_them(info, expected):
    lines = pa.array(["c\t1\t.\tA\tC", f"c\t2\t.\tA\tC\t.\t.\t{info}"], pa.large_string())
    np.testing.assert_allclose(frequencies_in(lines), [NONE, expected], rtol=1e-6)


def test_each_allele_has_its_own_frequency():
    infos = ["AC=1,2;AF=0.1,2e-3", "AF=0.4", "AF=0.2,.,7", "AF=0.3", "CAF=0.5,0.4,0.1", "."]
    lines = pa.array([f"1\t1\t.\tA\tC\t.\t.\t{info}" for info in infos])
    found = frequencies_by_allele(lines, np.array([2, 1, 3, 2, 2, 1]))
    expected = [0.1, 0.002, 0.4, 0.2, NONE, NONE, 0.3, NONE, 0.4, NONE, NONE]
    assert found == pytest.approx(expected, nan_ok=True)
