"""One long query on a running cluster, beside BLAST+ with one thread and with all cores.

    python benchmarks/blast.py blastp|blastx [--repeats 3]
    python benchmarks/blast.py model

The sequences are those of Debian's mmseqs2-examples and ragout-examples. For blastp, the 20,000
proteins are mixed with shuffled copies, which make a larger database with no more true hits.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from common import measure, print_table

import gpfdask as gpf
from gpfdask.blast import Database, Record, fasta, search

PROTEINS = Path("/usr/share/doc/mmseqs2/example-data")
GENOME = Path("/usr/share/doc/ragout/examples/H.Pylori/references/G27.fasta.gz")
DECOYS = 13  # for each protein
PAPER = {8: 7.15, 63: 30.64}  # Hyper-BLAST's measured speed-ups, by processors


@click.command(help=__doc__)
@click.argument("what", type=click.Choice(["blastp", "blastx", "model"]))
@click.option("--cores", default=2)
@click.option("--repeats", default=3)
def main(what, cores, repeats):
    os.environ["BLAST_USAGE_REPORT"] = "false"
    with tempfile.TemporaryDirectory() as temporary, gpf.local_client(cores):
        folder, proteins = Path(temporary), list(fasta.read(PROTEINS / "DB.fasta.gz"))
        if what == "blastx":
            query = Record(b"G27", next(fasta.read(GENOME)).letters[:120_000])
        else:
            query = max(fasta.read(PROTEINS / "QUERY.fasta.gz"), key=lambda one: len(one.letters))
            proteins = with_decoys(proteins)
        database = Database.open(write(folder / "db.fa", proteins), "prot")
        print(f"One query of {len(query.letters):,} letters against {database.letters:,}\n")
        if what == "model":
            model(query, database)
        else:
            race(what, write(folder / "query.fa", [query]), database, cores, repeats)


def race(program, query, database, cores, repeats):
    theirs, ours = query.with_name("theirs.tsv"), query.with_name("ours.tsv")
    command = [program, "-query", query, "-db", database.bases[0], "-outfmt", 6, "-out", theirs]
    runners = {
        "BLAST+, 1 thread": lambda: measure(*command),
        f"BLAST+, {cores} threads": lambda: measure(*command, "-num_threads", cores),
        "gpfdask": lambda: search(program, query, database.name, out=ours),
    }
    times = {name: [] for name in runners}
    for _ in range(repeats):
        for name, run in runners.items():
            start = time.perf_counter()
            hits = run()
            times[name].append(time.perf_counter() - start)
        assert ours.read_bytes() == theirs.read_bytes()
    alone = statistics.median(times["BLAST+, 1 thread"])
    rows = [
        (
            name,
            f"{(median := statistics.median(each)):.2f}",
            f"{min(each):.2f} to {max(each):.2f}",
            f"{alone / median:.2f}",
        )
        for name, each in times.items()
    ]
    print_table(("", "Seconds", "Range", "Speed-up"), *rows)
    print(hits, hits.statistics)


def model(query, database):
    """Fit to three sizes of part and two of query. Check against parts of other sizes."""
    whole = {"query": query.letters.decode()}
    search("blastp", {"start": whole["query"][:300]}, database, parts=16)
    for parts in (1, 4, 32):
        forecast = search("blastp", whole, database, parts=parts).forecast
    curve, rows = forecast.curve([2, 8, 16, 32, 63, 64]), []
    for workers, (parts, _, seconds, speedup) in curve.iterrows():
        slowest = f"{slowest_part(whole, database, int(parts)):.2f}" if workers in PAPER else ""
        rows.append(
            (
                workers,
                int(parts),
                f"{seconds:.2f}",
                f"{speedup:.1f}",
                slowest,
                PAPER.get(workers, ""),
            )
        )
    columns = "Workers", "Parts", "Seconds (model)", "Speed-up (model)", "Slowest part (measured)"
    print_table((*columns, "Speed-up (paper)"), *rows)
    print(f"\n{forecast.model}\nSplitting stops paying at {forecast.limit}")


def slowest_part(query, database, parts):
    pipeline = gpf.Pipeline()
    pipeline.add_process(gpf.BlastProcess("hits", "blastp", query, database, parts=parts))
    tasks = pipeline.run().tasks
    return (tasks.end - tasks.start).max()


def with_decoys(proteins):
    rng, mixed = np.random.default_rng(0), []
    for protein in proteins:
        letters = np.frombuffer(protein.letters, np.uint8)
        mixed += [
            protein,
            *(Record(b"decoy", rng.permutation(letters).tobytes()) for _ in range(DECOYS)),
        ]
    return mixed


def write(path, records):
    path.write_bytes(b"".join(b">%b\n%b\n" % record for record in records))
    return path


if __name__ == "__main__":
    main()
