"""Reading and writing region files beside pyarrow.csv, on one core.

python benchmarks/region_text.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import print_table

from gpfdask.regions import parsers
from gpfdask.regions.data.frames import to_table
from gpfdask.regions.storage import reading
from gpfdask.regions.storage.writing import sample_texts

LINES, REPEATS = 1_000_000, 5
WRITING = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
JOBS = {  # the columns of the file, its parser, and the fields that are wanted
    "BED3": (3, parsers.BasicParser(), []),
    "narrowPeak, the coordinates": (10, parsers.NarrowPeakParser(), []),
    "narrowPeak, all fields": (10, parsers.NarrowPeakParser(), None),
}


def peaks():
    random = np.random.default_rng(0)
    start = random.integers(200_000_000, size=LINES)
    names = pa.array([f"chr{number}" for number in range(1, 23)])
    columns = {
        "chr": names.take(random.integers(22, size=LINES)),
        "start": start,
        "stop": start + random.integers(100, 1000, LINES),
        "name": [f"peak_{number}" for number in range(LINES)],
        "score": random.integers(1000, size=LINES),
        "strand": pa.array(["+", "-", "."]).take(random.integers(3, size=LINES)),
    }
    reals = {name: (100 * random.random(LINES)).round(5) for name in ("signal", "p", "q")}
    return pa.table(columns | reals | {"peak": random.integers(100, size=LINES)})


def read_by_arrow(path, schema, wants_fields):
    """With the types given, and names as dictionaries. Unlike ours, it checks nothing more."""
    coded = pa.dictionary(pa.int32(), pa.string())
    types = dict(zip(schema.names, schema.types, strict=True)) | {"chr": coded, "strand": coded}
    places = [name for name in ("chr", "start", "stop", "strand") if name in schema.names]
    wanted = schema.names if wants_fields else places
    return pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(use_threads=False, column_names=schema.names),
        pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=wanted),
    )


def speeds(*works):
    """Millions of lines in a CPU second, at the best of several turns each."""

    def seconds(work):
        start = time.process_time()
        work()
        return time.process_time() - start

    least = np.min([list(map(seconds, works)) for _ in range(REPEATS)], axis=0)
    return [f"{LINES / own / 1e6:.1f}" for own in least]


def measure(path, table, parser, fields):
    pyarrow.csv.write_csv(table, path, WRITING)
    schema = parser.layout.schema if fields is None else {}

    def read():
        return list(reading.read([reading.FilePart(str(path), 0)], parser.layout, list(schema)))

    blocks = read()
    assert sum(int(block.left.sum()) for block in blocks) == table["start"].to_numpy().sum()
    plain = pa.concat_tables(to_table(block, schema) for block in blocks)
    return speeds(
        read,
        lambda: read_by_arrow(path, table.schema, fields is None),
        lambda: [list(sample_texts(block)) for block in blocks],
        lambda: pyarrow.csv.write_csv(plain, pa.BufferOutputStream(), WRITING),
    )


def main():
    table = peaks()
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            (name, *measure(Path(folder, "peaks.bed"), table.select(range(width)), *job))
            for name, (width, *job) in JOBS.items()
        ]
    print_table(("Million lines a second", "Read", "pyarrow.csv", "Write", "pyarrow.csv"), *rows)


if __name__ == "__main__":
    main()
