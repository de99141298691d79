"""`gpfdask compare` beside Truvari, on crowded events of which the calls are moved and resized.

structural_truvari.py TRUVARI [EVENTS]    TRUVARI is the program; 20,000 events by default
"""

import random
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pysam
from common import GPFDASK, measure, print_table

SPACING = 1500
FLAGS = ["--pctseq", "0", "--sizemax", "-1", "--dup-to-ins", "--passonly", "--no-ref", "a"]
HEADER = """##fileformat=VCFv4.2
##contig=<ID=a,length={0}>
##contig=<ID=b,length={0}>
##FILTER=<ID=Low,Description="">
##INFO=<ID=SVTYPE,Number=1,Type=String,Description="">
##INFO=<ID=SVLEN,Number=1,Type=Integer,Description="">
##INFO=<ID=END,Number=1,Type=Integer,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts
"""


def write(path, events, length, rng):
    """A translocation's size is the position of its mate. It has one record, as delly's have."""
    with path.open("w") as file:
        file.write(HEADER.format(length))
        for number, (pos, kind, size) in enumerate(sorted(events)):
            alt, info = f"<{kind}>", f"SVTYPE={kind};SVLEN={size * rng.choice((1, -1))}"
            info += f";END={pos + size * (kind != 'INS')}"
            if kind == "BND":
                alt, info = rng.choices((f"A[b:{size}[", f"A]b:{size}]"), (9, 1))[0], "SVTYPE=BND"
            passes, genotype = rng.choices(("PASS", "Low"), (19, 1))[0], rng.choice(("0/1", "1/1"))
            print(
                "a", pos, number, "A", alt, ".", passes, info, "GT", genotype, sep="\t", file=file
            )
    pysam.tabix_index(str(path), preset="vcf")


def simulate(folder, count):
    rng, length = random.Random(1), count * SPACING + 50_000
    (folder / "ref.fa").write_text("".join(f">{name}\n{'A' * length}\n" for name in "ab"))
    truth, calls = [], []
    for pos in rng.sample(range(20_000, length - 20_000), count):
        kind, size = rng.choice(("DEL", "DUP", "INS", "INV", "BND")), int(30 * 150 ** rng.random())
        truth.append((pos, kind, size := size + pos * (kind == "BND")))
        for _ in range(rng.choice((0, 1, 1, 1, 2))):
            moved, change = (int(rng.gauss(0, rng.choice((5, 300)))) for _ in range(2))
            own = size + change if kind == "BND" else int(size * rng.uniform(0.6, 1.5))
            is_copy = kind == "DUP" and rng.random() < 0.2
            calls.append((pos + moved, "INS" if is_copy else kind, own))
    write(folder / "truth.vcf", truth, length, rng)
    write(folder / "calls.vcf", calls, length, rng)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        simulate(folder := Path(name), int(sys.argv[2]) if sys.argv[2:] else 20_000)
        truth, calls = "truth.vcf.gz", "calls.vcf.gz"
        flags = "-r", "ref.fa", truth, calls, "-o", "ours", "--cores", 1
        ours = measure(*GPFDASK, "compare", *flags, folder=folder)
        flags = "-b", truth, "-c", calls, "-o", "theirs", *FLAGS
        theirs = measure(sys.argv[1], "bench", *flags, folder=folder)
        events, rows = pd.read_table(folder / "ours/structural_events.tsv"), []
        for verdict, file in ("tp", "tp-base"), ("fp", "fp"), ("fn", "fn"):
            own = set(events[events.verdict == verdict]["calls_id" if file == "fp" else "truth_id"])
            other = {int(one.id) for one in pysam.VariantFile(folder / f"theirs/{file}.vcf.gz")}
            rows.append([verdict, len(own), len(other), len(own & other)])
    seconds = [f"{cost.cpu_seconds:.1f}" for cost in (ours, theirs)]
    print_table(["", "gpfdask", "Truvari", "In both"], *rows, ["CPU seconds", *seconds, ""])
