"""`gpfdask compare`: its time and memory, and its counts beside those of tests/scorer.py.

compare.py simulated [VARIANTS]    on GRCh37's chromosomes 20 and 21; five million by default
compare.py real                    three callers on the real reads, in full and thinned
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pysam
from accuracy import PEERS, write_reads
from common import GPFDASK, SHARED, independent_scores, measure, print_table

import gpfdask as gpf
from gpfdask.reads.ragged import Ragged, gather

BASES_PER_VARIANT = 18  # so that five million fit
INDELS, MISSED, FALSE, WRONG_GENOTYPE, JOINED = 0.15, 0.01, 0.01, 0.005, 0.02
REAL = [
    ("hg002", None),
    ("hg002", 3500),
    ("na12878", 5000),
    ("na12878_250kb", 14_000),
    ("na12878_exome", None),
    ("pao1", 5000),
]
HEADER = """##fileformat=VCFv4.2
##contig=<ID=c,length={}>
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts
"""


def simulate(folder, count):
    """Some calls are missing or wrong, and some are joined with the next in one complex allele."""
    rng, length = np.random.default_rng(1), count * BASES_PER_VARIANT + 100
    with pysam.FastxFile(str(SHARED / "data/genomes/grch37_20_21.fa.gz")) as contigs:
        sequence = "".join(one.sequence.upper().replace("N", "") for one in contigs)[:length]
    (folder / "ref.fa").write_text(f">c\n{sequence}\n")
    regions = (f"c\t{at}\t{at + 180}\n" for at in range(0, length - 200, 200))
    (folder / "confident.bed").write_text("".join(regions))

    bases = np.frombuffer(sequence.encode(), np.uint8)
    start = np.arange(count) * BASES_PER_VARIANT + rng.integers(1, 10, count)
    change = rng.choice([0, 1, -1], count, p=[1 - INDELS, INDELS / 2, INDELS / 2])
    change *= rng.integers(1, 7, count)
    end = start + 1 - np.minimum(change, 0)
    alt = gather(bases, start, 1 + np.maximum(change, 0))
    transitions = np.frombuffer(bytes.maketrans(b"ACGT", b"GTAC"), np.uint8)
    alt.values[alt.offsets[:-1][change == 0]] = transitions[bases[start[change == 0]]]
    is_hom, fate = rng.random(count) < 0.4, rng.random(count)
    write_vcf(folder / "truth.vcf.gz", bases, start, end, alt, is_hom, fate >= FALSE)

    is_called = fate < 1 - MISSED
    is_hom ^= rng.random(count) < WRONG_GENOTYPE
    first = 2 * np.flatnonzero(rng.random(count // 2) < 2 * JOINED)
    first = first[(is_hom[first] == is_hom[first + 1]) & is_called[first] & is_called[first + 1]]
    between = gather(bases, end[first], start[first + 1] - end[first])
    parts = [part.to_strings() for part in (alt.take(first), between, alt.take(first + 1))]
    joined = pc.binary_join_element_wise(*parts, pa.scalar("", pa.large_string()))
    alt, end[first] = alt.replace(first, Ragged.from_arrow(joined)), end[first + 1]
    is_called[first + 1] = False
    write_vcf(folder / "calls.vcf.gz", bases, start, end, alt, is_hom, is_called)


def write_vcf(path, bases, start, end, alt, is_hom, is_written):
    with pysam.BGZFile(str(path), "wb") as file:
        file.write(HEADER.format(len(bases)).encode())
        for rows in np.array_split(np.flatnonzero(is_written), 20):
            ref = gather(bases, start[rows], end[rows] - start[rows]).to_strings()
            sample = pc.if_else(is_hom[rows], "1/1:30\n", "0/1:30\n")
            cells = "c", start[rows] + 1, ".", ref, alt.take(rows).to_strings(), start[rows] % 500
            texts = [pc.cast(cell, pa.string()) for cell in (*cells, "PASS\t.\tGT:DP", sample)]
            file.write(
                Ragged.from_arrow(pc.binary_join_element_wise(*texts, "\t")).values.tobytes()
            )


def cells(counts):
    return [" / ".join(str(own[name]) for name in ("tp", "fp", "fn")) for own in counts]


def simulated(folder, count=5_000_000):
    with ProcessPoolExecutor(1) as pool:  # a child's peak memory would include ours
        pool.submit(simulate, folder, count := int(count)).result()
    files = "truth.vcf.gz", "calls.vcf.gz", "--regions", "confident.bed"
    cost = measure(
        *GPFDASK, "compare", "-r", "ref.fa", *files, "-o", "out", "--cores", 2, folder=folder
    )
    summary = pd.read_csv(folder / "out/summary.tsv", sep="\t")
    peer = measure(
        "for file in truth calls; do bcftools view -Ou $file.vcf.gz; done", folder=folder
    )
    print_table(
        [f"{count:,} variants", "Seconds", "CPU seconds", "GB"],
        *(
            [name, f"{own.seconds:.1f}", f"{own.cpu_seconds:.1f}", f"{own.peak_bytes / 1e9:.2f}"]
            for name, own in (("gpfdask compare", cost), ("bcftools view, to read them", peer))
        ),
    )
    print(summary.to_string())


def real(parent):
    rows = []
    for name, pairs in REAL:
        sample, label = SHARED / "data/real" / name, f"{name}, {pairs or 'all'} pairs"
        (folder := parent / f"{name}-{pairs}").mkdir()
        (folder / "ref.fa").write_bytes((sample / "ref.fa").read_bytes())
        write_reads(sample, folder, pairs)
        measure(PEERS.format(ploidy=2), folder=folder)
        gpf.germline(
            folder / "ref.fa", folder / "1.fq", folder / "2.fq", output=folder / "out"
        ).run()
        reference, truth, regions = (
            folder / "ref.fa",
            sample / "truth.vcf.gz",
            sample / "confident.bed",
        )
        for calls, least in ("out/variants.vcf.gz", 0), ("freebayes.vcf", 20), ("bcftools.vcf", 20):
            pipeline = gpf.compare(
                reference, truth, folder / calls, regions=regions, min_qual=least
            )
            pipeline.run()
            ours = cells(pipeline["comparison"].value.summary.to_dict("records"))
            counts = independent_scores(reference, truth, regions, folder / calls, least)
            theirs = cells(counts.values())
            rows.append([label, calls, *ours, "the same" if ours == theirs else ", ".join(theirs)])
    print_table(["Reads", "Calls", "SNPs tp / fp / fn", "Indels", "tests/scorer.py"], *rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"simulated": simulated, "real": real}[sys.argv[1]](Path(name), *sys.argv[2:])
