"""Models a whole genome on many cores: python benchmarks/scale_model.py SAMPLE_FOLDER [--check]

The pipeline is run twice. On the sample, that gives the CPU time of each kind of task for each
base. On a few reads that are cut into as many stretches, chunks and partitions as a genome is, it
gives a genome's task graph, with what each task, the scheduler and the client cost whatever the
data. The graph is then replayed with both costs. With --check, the same model of the sample itself
is to come within 15% of real runs on one and two cores.
"""

import gzip
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
from common import GPFDASK, link_inputs, measure, print_table

import gpfdask as gpf
from gpfdask.aligner.process import ENOUGH_CHUNKS
from gpfdask.bundles.repartitioner import PARTITION_LENGTH
from gpfdask.engine.capacity import WorkerSize
from gpfdask.engine.profiling.replay import replay
from gpfdask.formats import fastq, stretches, vcf
from gpfdask.reads.blocks import deal, unpack
from gpfdask.workflows import simulation

CORES = 16, 32, 64, 128, 256, 512, 1024, 2048
BASES, READ_LENGTH, PARTITIONS = 147e9, 150, 3100
# Assumed, not measured: an index that fits no cache, read from a file system at 0.25 GB/s.
ALIGN_SLOWDOWN, READ_INDEX = 2.0, 32.0
SCAN = "check the FASTQ files"


class Graph(NamedTuple):
    tasks: pd.DataFrame  # as in a run's record, in the order in which they started
    steps: pd.Series  # the client's own seconds in each
    dispatch: float  # the seconds of Dask's own work for each task

    def seconds(self, cores, work):
        """Of each step, with so much `work` added to the tasks."""
        taken = self.steps.copy()
        for number, own in self.tasks.assign(cpu=self.tasks.cpu + work).groupby("step_number"):
            place = {task: place for place, task in enumerate(own.index)}
            needed = pa.array(own.dependencies).to_pylist()
            needed = [[place[other] for other in others if other in place] for others in needed]
            taken.iloc[number] += replay(own.cpu.tolist(), needed, cores, dispatch=self.dispatch)
        return taken


def cpu_seconds(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def germline(folder, **options):
    files = (folder / name for name in ("ref.fa", "reads_1.fq.gz", "reads_2.fq.gz"))
    known = folder / "known.vcf.gz"
    return gpf.germline(*files, known_sites=known, output=folder / "out", force=True, **options)


def graph_of(pipeline, client):
    cpu, record = cpu_seconds(pipeline.run, client)
    steps, tasks = record.blocked_time().client.iloc[:-1], record.tasks.sort_values("start")
    return Graph(tasks, steps, (cpu - tasks.cpu.sum() - steps.sum()) / len(tasks))


def write_few_reads(folder, contigs, pairs):
    """In small members of gzip, so that even this file can be cut into many stretches."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    genome = simulation.random_genome(rng, {f"c{number}": 2000 for number in range(contigs)})
    variants = simulation.random_variants(rng, genome)
    simulation.write_fasta(folder / "ref.fa", genome)
    simulation.write_vcf(folder / "known.vcf.gz", genome, variants[:100])
    paths = [folder / f"reads_{side}.fq" for side in (1, 2)]
    simulation.write_reads(rng, paths, genome, variants, depth=pairs * 300 / (2000 * contigs))
    for path in paths:
        text = path.read_bytes()
        members = (gzip.compress(text[at : at + 16_000], 1) for at in range(0, len(text), 16_000))
        path.with_suffix(".fq.gz").write_bytes(b"".join(members))
    return folder


def graph_of_a_genome(folder, client):
    marks = 10  # records between two places at which a file can be cut
    write_few_reads(folder, PARTITIONS, pairs := 3 * marks * ENOUGH_CHUNKS)
    changes = {
        "gpfdask.formats.fastq.survey.MARK_EVERY": marks,
        "gpfdask.formats.fastq.layout.MARK_EVERY": marks,
        "gpfdask.bundles.scanning.SHORTEST_STRETCH": 40_000,
        "gpfdask.bundles.repartitioner.SPARSE_BELOW": 0,
    }
    with ExitStack() as stack:
        for name, value in changes.items():
            stack.enter_context(mock.patch(name, value))
        cluster = [WorkerSize(32 * 10**9, 4)] * (CORES[-1] // 4)
        stack.enter_context(mock.patch.object(client, "planned_workers", cluster))
        chunk = int(1.05 * pairs * 2 * READ_LENGTH / ENOUGH_CHUNKS)
        return graph_of(germline(folder, partition_length=2000, chunk_bases=chunk), client)


def stretch_costs(path, scratch, count=8):
    """Of the phases of a scan in stretches, for a pair of such files."""
    parts = [stretches.Stretch(path, number, count) for number in range(count)]
    tracing, traces = zip(*(cpu_seconds(stretches.trace, part) for part in parts), strict=True)
    pairs = zip(parts, stretches.windows(traces), strict=True)
    timed = [cpu_seconds(stretches.index, *pair, scratch) for pair in pairs]
    file, cuts = stretches.join(path, [indexed for _, indexed in timed], 4)
    survey = fastq.Survey(path)
    surveying = [cpu_seconds(stretches.survey, survey, file, *cuts[n:][:2]) for n in range(count)]
    return {
        "trace": 2 * np.resize(tracing[1:-1], count),  # the first and last have less to do
        "index": 2 * np.array([seconds for seconds, _ in timed]),
        "survey": 2 * np.array([seconds for seconds, _ in surveying]),
    }


def block_costs(reads, packing):
    """Of packing and unpacking all blocks of a genome's shuffle, beyond the cost of their reads."""
    blocks = ENOUGH_CHUNKS * PARTITIONS
    parts = np.arange(reads.size) // int(BASES / READ_LENGTH / blocks)
    costs = []
    for own in (parts, 0 * parts):
        packing_time, (table, _) = cpu_seconds(deal, reads, packing, own)
        costs.append([packing_time, cpu_seconds(unpack, table, packing)[0]])
    extra = np.subtract(*costs) * blocks / parts[-1]
    return dict(zip(("route", "realign + survey"), extra, strict=True))


def serial_costs(folder, joining):
    """Of what each worker or the client does alone, scaled by the length of the genome."""
    files = (folder / "ref.fa.gpfdask").glob("minibwa.*")
    loading = cpu_seconds(lambda: [path.read_bytes() for path in files])[0]
    scale = PARTITIONS * PARTITION_LENGTH / (folder / "ref.fa").stat().st_size
    return {"load the index": loading * scale, "join the VCF": joining * scale}


class Model(NamedTuple):
    graph: Graph
    work: pd.Series  # for each task
    one_scan: float  # the seconds of scanning the files without stretches
    serial: dict[str, float]  # what grows with the genome, and is not in tasks

    def seconds(self, cores):
        steps = self.graph.seconds(cores, self.work)
        if cores == 1:
            steps[steps.index.str.startswith(SCAN)] = [0, 0, self.one_scan]
        # The index's files are read ahead during the scan.
        waiting = max(READ_INDEX - steps[steps.index.str.startswith(SCAN)].sum(), 0)
        return pd.concat([steps, pd.Series(self.serial | {"wait for the index": waiting})])


def model_of_a_genome(folder, start, client):
    (pipeline := germline(folder))["aligned"].keep()
    joins, join = [], vcf.join_parts
    with mock.patch.object(vcf, "join_parts", lambda *x: joins.append(cpu_seconds(join, *x)[0])):
        sample = graph_of(pipeline, client)
    scale = BASES / (pipeline.record.counts["align"]["primary_reads_in"] * READ_LENGTH)
    aligned = pipeline["aligned"].value
    blocks = block_costs(unpack(aligned.chunks[0].result(), aligned.packing), aligned.packing)
    times = {name: own.to_numpy() for name, own in sample.tasks.groupby("group").cpu}
    times |= stretch_costs(folder / "reads_1.fq.gz", folder)
    times["align"] = times["align"] * ALIGN_SLOWDOWN
    one_scan = times.pop("scan").sum() * scale
    del times["insert_size"], times["read_sites"]  # neither grows with the reads

    graph = graph_of_a_genome(folder / "few", client)
    work = pd.Series(0.0, graph.tasks.index)
    for name, own in graph.tasks.groupby("group"):
        if name in times:
            shares = np.resize(times[name], len(own))
            total = times[name].sum() * scale + blocks.get(name, 0)
            work[own.index] = total * shares / shares.sum()
    return Model(graph, work, one_scan, {"start": start} | serial_costs(folder, sum(joins))), sample


def print_curve(model):
    on_one = model.seconds(1).sum()
    taken = {cores: model.seconds(cores) for cores in CORES}
    rows = [(c, f"{t.sum() / 60:.1f}", f"{on_one / c / t.sum():.0%}") for c, t in taken.items()]
    print_table(("Cores", "Minutes", "Efficiency"), *rows)
    tasks, dispatch = len(model.graph.tasks), model.graph.dispatch * 1000
    print(f"\n{on_one / 3600:.1f} core-hours; {tasks:,} tasks at {dispatch:.2f} ms each")
    steps = pd.DataFrame({"client": model.graph.steps, 128: taken[128], 2048: taken[2048]})
    print(steps[steps[128] >= 0.5].round(1))


def check(sample, start, folder):
    command = "run -r ref.fa -1 reads_1.fq.gz -2 reads_2.fq.gz --known-sites known.vcf.gz -o out"
    errors = []
    for cores in 1, 2:
        real = measure(*GPFDASK, *command.split(), "--force", f"--cores={cores}", folder=folder)
        told = start + sample.seconds(cores, 0).sum()
        errors.append(told / real.seconds - 1)
        print(f"{cores} cores: {real.seconds:.1f} s, model {told:.1f} s ({errors[-1]:+.1%})")
    if max(map(abs, errors)) > 0.15:
        sys.exit("The model is too far off.")


def main(sample_folder, *flags):
    with tempfile.TemporaryDirectory() as name, gpf.local_client(cores=1) as client:
        link_inputs(Path(sample_folder), folder := Path(name))
        germline(tiny := write_few_reads(folder / "tiny", 10, 500)).run(client)
        reads = "-r ref.fa -1 reads_1.fq.gz -2 reads_2.fq.gz --known-sites known.vcf.gz"
        start = measure(*GPFDASK, "run", *reads.split(), "-o", "again", folder=tiny).seconds
        measure(*GPFDASK, "index", "ref.fa", folder=folder)
        model, sample = model_of_a_genome(folder, start, client)
        print_curve(model)
        if "--check" in flags:
            check(sample, start, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
