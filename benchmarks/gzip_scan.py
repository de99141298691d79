"""The scan of a gzip file beside rapidgzip and indexed_gzip: python benchmarks/gzip_scan.py FILE.gz

Install those two first. Each way reads all the text once and notes where the file can be entered.
Then a few chunks are read, each by a new reader, as tasks on any node would.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path

import indexed_gzip
import rapidgzip
from common import print_table
from isal import igzip
from zlib_ng import gzip_ng

from gpfdask.formats import segments, text
from gpfdask.formats.access_points import Indexer

SEGMENTS, CHUNKS = 8, 8
PIECE, CHUNK = 1 << 20, 16_000_000  # bytes of text


def drain(file):
    return sum(map(len, iter(lambda: file.read(PIECE), b"")))


def ours_in_one_task(path, folder):
    indexer = Indexer(path, folder)
    sum(map(len, indexer.inflated(text.bytes_of(path))))
    return text.TextFile(path, indexer.saved_points()).read


def ours_in_segments(path, folder):
    parts = [segments.Segment(path, number, SEGMENTS) for number in range(SEGMENTS)]
    windows = segments.windows(list(map(segments.trace, parts)))
    indexed = [segments.index(*pair, folder) for pair in zip(parts, windows, strict=True)]
    file, cuts = segments.join(path, indexed, 4)
    for start, end in itertools.pairwise(cuts):  # the pass in which the records are checked
        sum(map(len, file.pieces(start.offset, end.offset)))
    return file.read


def by_rapidgzip(path, folder, threads=2):
    with rapidgzip.open(str(path), parallelization=threads) as file:
        drain(file)
        file.export_index(str(folder / "index"))

    def read(start, end):
        with rapidgzip.open(str(path), parallelization=1) as file:
            file.import_index(str(folder / "index"))
            file.seek(start)
            return file.read(end - start)

    return read


def by_indexed_gzip(path, folder):
    with indexed_gzip.IndexedGzipFile(str(path), spacing=4 * PIECE) as file:
        drain(file)
        file.export_index(str(folder / "index"))

    def read(start, end):
        with indexed_gzip.IndexedGzipFile(str(path), index_file=str(folder / "index")) as file:
            file.seek(start)
            return file.read(end - start)

    return read


WAYS = {
    "gpfdask, one task": ours_in_one_task,
    "gpfdask, in segments": ours_in_segments,
    "rapidgzip, one thread": lambda *arguments: by_rapidgzip(*arguments, threads=1),
    "rapidgzip, two threads": by_rapidgzip,
    "indexed_gzip": by_indexed_gzip,
}


def cpu_seconds(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def measure(way, path, size, chunks):
    with tempfile.TemporaryDirectory() as folder:
        scanning, read = cpu_seconds(way, path, Path(folder))
        index = sum(file.stat().st_size for file in Path(folder).iterdir())
        readings = [cpu_seconds(read, start, start + CHUNK) for start in chunks]
    assert [bytes(chunk) for _, chunk in readings] == list(chunks.values())
    reading = statistics.median(seconds for seconds, _ in readings)
    return f"{scanning / size * 1e9:.1f}", f"{index / 1e6:.0f}", f"{1000 * reading:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    path = parser.parse_args().file
    plain = []
    for name, library in ("isal", igzip), ("zlib-ng", gzip_ng):
        with library.open(path) as file:
            seconds, size = cpu_seconds(drain, file)
        plain.append((f"{name}, which cannot enter a file", f"{seconds / size * 1e9:.1f}", "", ""))
    chunks = {}
    with igzip.open(path) as file:
        for start in range(0, size - CHUNK, max(size // CHUNKS, CHUNK)):
            file.seek(start)
            chunks[start] = file.read(CHUNK)
    print(f"{path.stat().st_size / 1e6:.0f} MB of gzip, {size / 1e6:.0f} MB of text")
    print_table(
        ("", "Scan, CPU s for a GB of text", "Index, MB", "A chunk, CPU ms"),
        *plain,
        *((name, *measure(way, path, size, chunks)) for name, way in WAYS.items()),
    )


if __name__ == "__main__":
    main()
