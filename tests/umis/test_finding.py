"""UMIs in names, tags, comments and bases."""

import numpy as np
import pytest

from gpfdask.cleaner.duplicates import umi_survey, umis
from gpfdask.errors import InputError
from gpfdask.formats import fastq
from gpfdask.reads.ragged import Ragged
from gpfdask.reads.schema import Reads
from tests import sam
from tests.support import scanned

NAME = "A1:5:FC:8:1101:37365:1016"


def texts(column):
    return column.to_strings().to_pylist()


def test_the_forms_of_names():
    forms = {
        f"{NAME}:GTGTTCAAAGA": "GTGTTCAAAGA",
        f"{NAME}:ACGN+TTTG": "ACGN-TTTG",
        f"{NAME}:ACG-TTG": "ACG-TTG",
        f"{NAME}:AACC+rAAGT": "AACC-ACTT",
        f"{NAME}:rAAGT": "ACTT",
        "SRR1.7_ACGTAC": "ACGTAC",  # UMI-tools
        f"{NAME}:UMI_AACC_GGTA": "AACC-GGTA",  # fastp, with a prefix
        NAME: "",
        "HWI:1:2:3:4#ACGTAC": "",
        f"{NAME}_1:N:0:ACGTACGT+TTGCATGC": "",
        "read_CAT": "",
    }
    assert texts(umis.in_names(Ragged.of(list(forms)))) == list(forms.values())


def test_the_forms_of_rx():
    values = Ragged.of(["acgt", "AC+GT", "ACGT-", "", "17", b"AC\xffGT", "A" * 65])
    assert texts(umis.in_tags(values)) == ["ACGT", "AC-GT", "ACGT-", "", "", "", ""]


def test_the_other_strand_has_the_halves_swapped():
    swapped, has_halves = umis.other_strand(
        Ragged.of(["AA-C", "AACC", "ACG", "", "A-C-GG-T", "A-C-G"])
    )
    assert texts(swapped) == ["C-AA", "CCAA", "ACG", "", "GG-T-A-C", "A-C-G"]
    assert has_halves.tolist() == [True, True, False, True, True, False]


def finding(names, tags=None):
    tags = tags or [""] * len(names)
    lines = (f"{x} 4 * 0 0 * * 0 0 A F {tag}" for x, tag in zip(names, tags, strict=True))
    return umi_survey.findings_in(sam.parse("\n".join(lines))[1])[-1]


@pytest.mark.parametrize(("kinds", "source"), [(1, 0), (4, 0), (8, 0), (16, umis.IN_NAME)])
def test_a_few_indexes_with_errors_are_no_umis(kinds, source):
    rng = np.random.default_rng(0)
    indexes = [sam.random_bases(rng, 8) for _ in range(kinds)]
    read = [indexes[n % kinds] if n % 11 else sam.random_bases(rng, 8) for n in range(400)]
    found = finding([f"{NAME}{n}:{index}" for n, index in enumerate(read)])
    assert (found.source, bool(found.constant)) == (source, not source)


def test_rx_goes_before_the_name_unless_it_is_constant_or_rare():
    rng = np.random.default_rng(0)
    names = [f"r{n}_{sam.random_bases(rng, 6)}" for n in range(20)]
    tags = [f"RX:Z:{sam.random_bases(rng, 4)}-{sam.random_bases(rng, 3)}" for _ in names]
    assert finding(names, tags)[:2] == (umis.IN_TAG, "4+3")
    assert finding(names, ["RX:Z:ACGT"] * 20)[:2] == (umis.IN_NAME, "6")
    assert finding(names, tags[:9] + [""] * 11)[:2] == (umis.IN_NAME, "6")


@pytest.mark.parametrize(
    ("file", "shape"),
    [
        ("novaseqx_umi_names.fastq.gz", "11"),
        ("novaseqx_binned.fastq.gz", ""),
        ("phred64_hash_names.fastq", ""),
    ],
)
def test_names_of_instruments(odd_fastq, tmp_path, file, shape):
    survey, _ = scanned(fastq.Survey(odd_fastq / file), tmp_path)
    assert finding(texts(survey.sample.name)).shape == shape


def test_the_sample_does_not_depend_on_the_chunks(monkeypatch):
    monkeypatch.setattr(umi_survey, "SAMPLE_SIZE", 5)
    reads = sam.parse("\n".join(f"r{n} 4 * 0 0 * * 0 0 A F" for n in range(60)))[1]
    whole = umi_survey.joined_samples(reads, Reads.empty())
    parts = (umi_survey.joined_samples(reads.slice(n, n + 30), Reads.empty()) for n in (30, 0))
    assert sorted(texts(umi_survey.joined_samples(*parts).name)) == sorted(texts(whole.name))
    assert whole.size == 5


def lane(folder, files, umi=None):
    """The templates of the sample for insert sizes, and those of the only batch."""
    paths = [folder / f"{side}.fq" for side in range(len(files))]
    for path, records in zip(paths, files, strict=True):
        qualities = "#5?FI" * 9
        path.write_text("".join(f"@{x}\n{seq}\n+\n{qualities[: len(seq)]}\n" for x, seq in records))
    surveys, opened = zip(*(scanned(fastq.Survey(path), folder) for path in paths), strict=True)
    layout = fastq.Layout(fastq.Lane.of(*paths, umi=umi), surveys)
    return layout.sample(), *layout.chunks(10**6)[0].batches(opened)


PAIRS = [("a", "AACGTTGGCA"), ("b", "CC")], [("a", "GGTCATTTAC"), ("b", "TTGCAAGG")]


@pytest.mark.parametrize(
    ("structure", "seqs", "rx"),
    [
        ("3M2S+T", ["TGGCA", "TTTAC", "", "AGG"], ["AAC-GGT", ""]),
        ("+T 4M+T", ["AACGTTGGCA", "ATTTAC", "CC", "AAGG"], ["GGTC", "TTGC"]),
        ("2m1b2m3t,1S+T", ["TGG", "GTCATTTAC", "", "TGCAAGG"], ["AA-GT", ""]),
    ],
)
def test_structures_take_umis_out_of_the_bases(tmp_path, structure, seqs, rx):
    interleaved = [[record for pair in zip(*PAIRS, strict=True) for record in pair]]
    for files in PAIRS, interleaved:
        for templates in lane(tmp_path, files, structure):
            assert texts(templates.seq) == seqs
            assert texts(templates.umi) == [rx[0], rx[0], rx[1], rx[1]]
            assert templates.qual.lengths.tolist() == list(map(len, seqs))
    assert lane(tmp_path, PAIRS[:1], "3M+T")[1].qual.values[:2].tolist() == [37, 40]


@pytest.mark.parametrize(
    ("structure", "cause"),
    [
        ("", "one read structure, or one for each mate"),
        ("8M+T +T +T", "one read structure, or one for each mate"),
        ("NNNNNN", "is no read structure"),
        ("8M", "must have one template"),
        ("+M5T", "\\+ must come last"),
        ("0M+T", "0M gets no bases"),
        ("2S+T", "has no UMI"),
        ("49M+T", "3 to 48 bases"),
        ("10M+T", "leaves nothing of the reads"),
        ("4M+T 4M+T", "holds single reads"),
        ("2M+T", "3 to 48 bases"),
    ],
)
def test_a_bad_structure_is_refused(tmp_path, structure, cause):
    with pytest.raises(InputError, match=cause):
        lane(tmp_path, PAIRS[:1], structure)


def test_rx_in_comments(tmp_path):
    first = [
        ("a\tBC:Z:TTTT\tRX:Z:ACG-TTA\tQX:Z:FFF", "ACGT"),
        ("b 1:N:0:ACGT", "ACGT"),
        ("c RX:Z:GGC\r", "A"),
    ]
    second = [(name, "ACGT") for name in "abc"]
    assert texts(lane(tmp_path, [first, second])[1].umi) == ["ACG-TTA"] * 2 + [""] * 2 + ["GGC"] * 2
    assert lane(tmp_path, [second])[1].umi is None
