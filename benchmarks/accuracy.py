"""Errors of gpfdask, freebayes and bcftools on the real reads, and on any simulated samples.

    accuracy.py [SAMPLE_FOLDER ...]

The peers call on `bwa mem` alignments with duplicates marked by samtools, and are cut at QUAL 20.
"""

import sys
import tempfile
from pathlib import Path

from common import GPFDASK, SHARED, errors, link_inputs, measure, print_table

REAL = [("hg002", None), ("hg002", 3500), ("na12878", None), ("na12878", 5000)]
PEERS = """
    bwa index ref.fa && samtools faidx ref.fa &&
    bwa mem -t 2 -R '@RG\\tID:a\\tSM:a' ref.fa 1.fq 2.fq | samtools fixmate -mu - - |
        samtools sort -u | samtools markdup -u --write-index - a.bam &&
    freebayes -f ref.fa a.bam > freebayes.vcf &&
    bcftools mpileup -Ou -f ref.fa a.bam | bcftools call -mv > bcftools.vcf
"""


def compare(sample, pairs=None):
    with tempfile.TemporaryDirectory() as name:
        link_inputs(sample, folder := Path(name))
        for side in (1, 2):
            lines = f"1,{4 * pairs}p" if pairs else "p"
            measure(f"zcat reads_{side}.fq.gz | sed -n {lines} > {side}.fq", folder=folder)
        flags = "-r", "ref.fa", "-1", "1.fq", "-2", "2.fq", "--known-sites", "known.vcf.gz"
        measure(*GPFDASK, "run", *flags, "-o", "out", folder=folder)
        measure(PEERS, folder=folder)
        calls = ("out/variants.vcf.gz", 0), ("freebayes.vcf", 20), ("bcftools.vcf", 20)
        counts = ["{} / {}".format(*errors(sample, folder / path, least)) for path, least in calls]
    return [f"{sample.name}, first {pairs:,} pairs" if pairs else sample.name, *counts]


if __name__ == "__main__":
    rows = [compare(SHARED / "data/real" / name, pairs) for name, pairs in REAL]
    rows += [compare(Path(folder)) for folder in sys.argv[1:]]
    print_table(["SNP / indel errors", "gpfdask", "freebayes", "bcftools"], *rows)
