"""Sizes and speeds of the codecs on one core: python benchmarks/packing.py READS.fq.gz ..."""

import argparse
import itertools
import time
from collections.abc import Callable

import pysam

from gpfdask.reads.codecs import Codec, ContextAns, DeltaHuffman, Packing, TwoBit, Zstd
from gpfdask.reads.ragged import Ragged

CANDIDATES = {
    "names": [Zstd()],
    "bases": [TwoBit(), Zstd()],
    "qualities": [ContextAns(), DeltaHuffman(), Zstd()],
}


def read_columns(path: str, limit: int) -> dict[str, Ragged]:
    with pysam.FastxFile(path) as file:
        reads = itertools.islice(file, limit)
        rows = [(read.name, read.sequence, bytes(read.get_quality_array())) for read in reads]
    return dict(zip(CANDIDATES, map(Ragged.of, zip(*rows, strict=True)), strict=True))


def least_cpu_time(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(5))


def measure(codec: Codec, column: Ragged, block_size: int) -> tuple[int, float, float]:
    """The packed bytes, and the seconds to pack and to unpack."""
    firsts = range(0, column.size, block_size)
    blocks = [column.slice(first, first + block_size) for first in firsts]
    packed = [(codec.encode(block), block.offsets) for block in blocks]
    return (
        sum(len(data) for data, _ in packed),
        least_cpu_time(lambda: [codec.encode(block) for block in blocks]),
        least_cpu_time(lambda: [codec.decode(*block) for block in packed]),
    )


def report(path: str, limit: int, block_size: int) -> None:
    columns = read_columns(path, limit)
    reads, total = columns["names"].size, 0
    print(f"\n{path}: {reads:,} reads, in blocks of {min(block_size, reads):,}")
    print(f"{'':25}{'bits/symbol':>12}{'pack M/s':>12}{'unpack M/s':>12}")
    for field, column in columns.items():
        for codec in CANDIDATES[field]:
            size, *times = measure(codec, column, block_size)
            speeds = "".join(f"{len(column.values) / seconds / 1e6:12.0f}" for seconds in times)
            print(f"{field:11}{codec.name:14}{8 * size / len(column.values):12.3f}{speeds}")
            total += size * (codec == getattr(Packing(), field))
    text = sum(len(column.values) for column in columns.values()) + len("@\n\n+\n\n") * reads
    print(f"The defaults are {text / total:.2f} times smaller than the FASTQ text.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fastq", nargs="+")
    parser.add_argument("--reads", type=int, default=50_000, help="how many to take from a file")
    parser.add_argument("--block", type=int, default=50_000, help="reads in a block")
    options = parser.parse_args()
    for fastq in options.fastq:
        report(fastq, options.reads, options.block)
