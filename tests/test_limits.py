"""Input past each stated limit is refused with its cause, in little memory."""

import gzip
import os
import subprocess

import pytest

from tests.support import GPFDASK

GVCF = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT s\nc 1 . A {}<NON_REF> . . . GT {}\n"
RUN = "run -r ref.fa -o out"
GENOTYPE = "genotype -r ref.fa -o out.vcf bad"


def endless(start):
    """A line of four gigabytes, in a file of four megabytes."""
    return gzip.compress(start) + gzip.compress(b"A" * (1 << 22)) * 1000


def gvcf(alts="", genotype="0/0"):
    return GVCF.format(alts, genotype).replace(" ", "\t").encode()


CASES = {
    "read": (f"{RUN} -1 bad", lambda: b"@a\n" + b"A" * 1001 + b"\n+\n", "is for short reads"),
    "FASTQ line": (f"{RUN} -1 bad", lambda: endless(b"@a\n"), "is longer than 67,108,864"),
    "VCF line": (f"{RUN} -1 s.fq --known-sites bad", lambda: endless(gvcf()), "is longer than"),
    "BED line": (f"{RUN} -1 s.fq --intervals bad", lambda: endless(b""), "expected a contig"),
    "sheet": (f"{RUN} --samplesheet bad", lambda: endless(b""), "not a sample sheet"),
    "alleles": (GENOTYPE, lambda: gvcf(alts="C," * 99), "over 100 alleles"),
    "ploidy": (GENOTYPE, lambda: gvcf(genotype="0" + "/0" * 16), "the ploidy is over 16"),
}


@pytest.mark.full
@pytest.mark.parametrize("limit", CASES)
def test_input_past_a_limit_is_refused(limit, tmp_path):
    command, content, cause = CASES[limit]
    (tmp_path / "ref.fa").write_text(">c\nACGT\n")
    (tmp_path / "s.fq").write_text("@a\nACGT\n+\n#5II\n")
    (tmp_path / "bad").write_bytes(content())
    words = [*GPFDASK, *command.split(), "--cores", "2"]
    with subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        message = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 2, message
    assert cause in message
    assert usage.ru_maxrss < 2_000_000  # kilobytes
