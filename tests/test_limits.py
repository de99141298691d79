"""Input past each stated limit is refused with its cause, under a cap on memory."""

import gzip
import resource

import pytest

from tests.support import cli

GVCF = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT s\nc 1 . A {}<NON_REF> . . . GT {}\n"
RUN = "run -r ref.fa -o out"
GENOTYPE = "genotype -r ref.fa -o out.vcf bad"


def endless(start):
    """A line of four gigabytes, in a file of four megabytes."""
    return gzip.compress(start) + gzip.compress(b"A" * (1 << 22)) * 1000


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (1_250_000_000, 1_250_000_000))


def gvcf(alts="", genotype="0/0"):
    return GVCF.format(alts, genotype).replace(" ", "\t").encode()


CASES = {
    "read": (f"{RUN} -1 bad", lambda: b"@a\n" + b"A" * 1001 + b"\n+\n", "is for short reads"),
    "FASTQ line": (f"{RUN} -1 bad", lambda: endless(b"@a\n"), "is longer than 67,108,864"),
    "VCF line": (f"{RUN} -1 s.fq --known-sites bad", lambda: endless(gvcf()), "is longer than"),
    "BED line": (f"{RUN} -1 s.fq --intervals bad", lambda: endless(b""), "expected a contig"),
    "sheet": (f"{RUN} --samplesheet bad", lambda: endless(b""), "not a sample sheet"),
    "contigs": (
        "run -r bad -1 s.fq -o out",
        lambda: b"".join(b">%d\nA\n" % number for number in range(2_000_001)),
        "over 2,000,000 contigs",
    ),
    "samples": (
        f"{RUN} --samplesheet bad",
        lambda: b"sample,fastq_1\n" + b"".join(b"s%d,s.fq\n" % n for n in range(10_001)),
        "takes 10,000 at most",
    ),
    "alleles": (GENOTYPE, lambda: gvcf(alts="C," * 99), "over 100 alleles"),
    "ploidy": (GENOTYPE, lambda: gvcf(genotype="0" + "/0" * 16), "the ploidy is over 16"),
}


@pytest.mark.full
@pytest.mark.parametrize("limit", CASES)
def test_input_past_a_limit_is_refused(limit, tmp_path, monkeypatch):
    # Arrow's default pool reserves a gigabyte that it never touches, and the cap would count it.
    monkeypatch.setenv("ARROW_DEFAULT_MEMORY_POOL", "system")
    command, content, cause = CASES[limit]
    (tmp_path / "ref.fa").write_text(">c\nACGT\n")
    (tmp_path / "s.fq").write_text("@a\nACGT\n+\n#5II\n")
    (tmp_path / "bad").write_bytes(content())
    done = cli(*command.split(), "--cores=2", status=2, cwd=tmp_path, preexec_fn=cap_memory)
    assert cause in done.stderr
