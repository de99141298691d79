"""Errors of gpfdask, freebayes and bcftools on the real reads, and on any simulated samples.

    accuracy.py [SAMPLE_FOLDER ...]

gpfdask gets a sample's known sites if it has any. The peers call on `bwa mem` alignments with
duplicates marked by samtools, and are cut at QUAL 20.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import pysam
from common import GPFDASK, SHARED, errors, link_inputs, measure, print_table

REAL = [
    ("hg002", {}),
    ("hg002", {"first": 3500}),
    ("na12878", {}),
    ("na12878", {"first": 5000}),
    ("na12878_250kb", {}),
    ("na12878_250kb", {"every": 3}),
    ("na12878_250kb", {"every": 8}),
    ("na12878_exome", {}),
    ("pao1", {"ploidy": 1}),
]
PEERS = """
    bwa index ref.fa && samtools faidx ref.fa &&
    bwa mem -t 2 -R '@RG\\tID:a\\tSM:a' ref.fa 1.fq 2.fq | samtools fixmate -mu - - |
        samtools sort -u | samtools markdup -u --write-index - a.bam &&
    freebayes -p {ploidy} -f ref.fa a.bam > freebayes.vcf &&
    bcftools mpileup -Ou -f ref.fa a.bam | bcftools call --ploidy {ploidy} -mv > bcftools.vcf
"""


def write_reads(sample, folder, first=None, every=1):
    for side in (1, 2):
        with pysam.FastxFile(str(sample / f"reads_{side}.fq.gz")) as reads:
            kept = itertools.islice(reads, 0, first, every)
            with (folder / f"{side}.fq").open("w") as fastq:
                fastq.writelines(f"{read}\n" for read in kept)


def compare(sample, ploidy=2, **thinning):
    with tempfile.TemporaryDirectory() as name:
        link_inputs(sample, folder := Path(name))
        write_reads(sample, folder, **thinning)
        flags = ["-r", "ref.fa", "-1", "1.fq", "-2", "2.fq"]
        flags += ["--known-sites", "known.vcf.gz"] * (sample / "known.vcf.gz").exists()
        flags += ["--ploidy", ploidy] * (ploidy != 2)
        measure(*GPFDASK, "run", *flags, "-o", "out", folder=folder)
        measure(PEERS.format(ploidy=ploidy), folder=folder)
        calls = ("out/variants.vcf.gz", 0), ("freebayes.vcf", 20), ("bcftools.vcf", 20)
        counts = ["{} / {}".format(*errors(sample, folder / path, least)) for path, least in calls]
    return [", ".join([sample.name, *(f"{how} {n:,}" for how, n in thinning.items())]), *counts]


if __name__ == "__main__":
    rows = [compare(SHARED / "data/real" / name, **options) for name, options in REAL]
    rows += [compare(Path(folder)) for folder in sys.argv[1:]]
    print_table(["SNP / indel errors", "gpfdask", "freebayes", "bcftools"], *rows)
