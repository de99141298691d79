"""Models a whole genome on many cores: python benchmarks/scale_model.py GENOME [SAMPLE]

GENOME is the folder of genome.py. Its run gives the CPU time of each kind of task for each base:
of all reads for alignment and the shuffles, and of chromosome 20, at 30x, for the fused passes. A
run on a few reads that are cut into as many segments, chunks and partitions as a genome is gives
the task graph, with what each task, the scheduler and the client cost whatever the data. The graph
is then replayed with both costs. With a SAMPLE's folder, the same replay of that sample is to come
within 15% of real runs on one and two cores.
"""

import gzip
import itertools
import shutil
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
from stand_in_sample import DEEP_CONTIG

import gpfdask as gpf
from gpfdask.clusters.capacity import WorkerSize
from gpfdask.engine.profiling.replay import replay
from gpfdask.formats import fastq, segments
from gpfdask.inputs.fastq import ENOUGH_CHUNKS
from gpfdask.workflows import simulation

CORES = 16, 32, 64, 128, 256, 512, 1024, 2048
BASES, READ_LENGTH, PARTITIONS, VARIANTS = 147e9, 150, 3100, 5e6
READ_INDEX = 28.0  # seconds; assumed, for a file system that gives 0.25 GB/s
SCANNED_PAIRS = 500_000
COPY_NUMBER = 15.0  # seconds; that task in structural.py's run of 50 Mb, scaled by the length
SCAN = "check the FASTQ files"

# Kinds of task. Those that are not named here grow with the reads.
FIXED = "scan", "insert_size", "read_sites", "value", "item", "sum", "write structural.vcf.gz"
BY_VARIANTS = "count_variants", "find long indels", "write variants.vcf.gz"


class Graph(NamedTuple):
    tasks: pd.DataFrame  # as in a run's record, in the order in which they started
    steps: pd.Series  # the client's own CPU seconds in each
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
    """All its times are CPU times, which other jobs on the machine do not lengthen."""
    run, readings = pipeline.start(client), []
    while True:
        is_done = run.is_done
        readings.append((run.elapsed, time.process_time() - time.thread_time()))
        if is_done:
            break
        time.sleep(0.05)
    record, (clock, cpu) = run.wait(), np.transpose(readings)
    tasks = record.tasks.sort_values("start")
    spans = tasks.groupby("step_number").agg({"start": "min", "end": "max"})
    with_tasks = np.diff(np.interp(spans, clock, cpu)).ravel()
    steps = np.diff(np.interp([0, *(step.end for step in record.steps)], clock, cpu))
    steps[spans.index] -= with_tasks
    dispatch = (with_tasks.sum() - tasks.cpu.sum()) / len(tasks)
    return Graph(tasks, pd.Series(steps, [step.name for step in record.steps]), dispatch)


def kinds_of(tasks):
    """Their groups, but those that write a VCF go by its name."""
    return tasks.group.astype(str).mask(tasks.group == "write_vcf", tasks.step.astype(str))


def write_few_reads(folder, contigs, pairs):
    """In small members of gzip, so that even this file can be cut into many segments."""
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
        "gpfdask.inputs.scanning.SHORTEST_SEGMENT": 40_000,
        "gpfdask.steps.repartitioner.SPARSE_BELOW": 0,
    }
    with ExitStack() as stack:
        for name, value in changes.items():
            stack.enter_context(mock.patch(name, value))
        cluster = [WorkerSize(32 * 10**9, 4)] * (CORES[-1] // 4)
        stack.enter_context(mock.patch.object(client, "planned_workers", cluster))
        chunk = int(1.05 * pairs * 2 * READ_LENGTH / ENOUGH_CHUNKS)
        return graph_of(germline(folder, partition_length=2000, chunk_bases=chunk), client)


def segment_costs(path, scratch, count=8):
    """Of the phases of a scan in segments, for a pair of such files."""
    parts = [segments.Segment(path, number, count) for number in range(count)]
    tracing, traces = zip(*(cpu_seconds(segments.trace, part) for part in parts), strict=True)
    pairs = zip(parts, segments.windows(traces), strict=True)
    timed = [cpu_seconds(segments.index, *pair, scratch) for pair in pairs]
    file, cuts = segments.join(path, [indexed for _, indexed in timed], 4)
    survey = fastq.Survey(path)
    surveying = [cpu_seconds(segments.survey, survey, file, *cuts[n:][:2]) for n in range(count)]
    return {
        "trace": 2 * np.resize(tracing[1:-1], count),  # the first and last have less to do
        "index": 2 * np.array([seconds for seconds, _ in timed]),
        "survey": 2 * np.array([seconds for seconds, _ in surveying]),
    }


def scan_costs(genome, folder):
    """Of the tasks that check a genome's pair of files in segments, from the first reads."""
    with gzip.open(genome / "reads_1.fq.gz") as file:
        text = b"".join(itertools.islice(file, 4 * SCANNED_PAIRS))
    (path := folder / "first.fq.gz").write_bytes(gzip.compress(text, 4))
    scale = BASES / (2 * SCANNED_PAIRS * READ_LENGTH)
    return {name: scale * seconds for name, seconds in segment_costs(path, folder).items()}


def task_costs(record):
    """By kind of task, the CPU seconds of those in the run, scaled to add up to a genome's."""
    tasks, reads = record.tasks, BASES / READ_LENGTH
    by_reads = reads / record.counts["align"]["primary_reads_in"]
    scales = dict.fromkeys(BY_VARIANTS, VARIANTS / record.counts["call"]["variants"])
    costs = {
        kind: scales.get(kind, by_reads) * own.to_numpy()
        for kind, own in tasks.cpu[tasks.partition.isna()].groupby(kinds_of(tasks))
        if kind not in FIXED
    }
    costs["copy number"] = np.array([COPY_NUMBER])  # this run's depth is not a genome's

    deep = record.partitions[lambda table: table.contig == DEEP_CONTIG]
    fused = tasks[tasks.partition.isin(deep["rank"])]
    extras = record.sections[record.sections.section.str.startswith("write")]
    extra = extras.groupby("task").seconds.sum().reindex(fused.index, fill_value=0)
    plain = fused.cpu * (1 - extra / fused.seconds) * reads / deep.reads.sum()
    return costs, [own.to_numpy() for _, own in plain.groupby(fused.step_number)]


def read_into_memory(paths):
    """As loading does, but into pages that are given back at once."""
    for path in paths:
        with path.open("rb") as file:
            while file.readinto(np.empty(2**28, np.uint8)):
                pass


def serial_costs(genome, folder, record):
    """Of what each worker or the client does alone."""
    index = (path for name in ("minibwa", "kmers") for path in genome.glob(f"*.gpfdask/{name}.*"))
    loading = cpu_seconds(read_into_memory, index)[0]
    copying = cpu_seconds(shutil.copy, genome / "out/variants.vcf.gz", folder)[0]
    joining = copying * VARIANTS / record.counts["call"]["variants"]
    return {"load the index": loading, "join the VCF": joining}


class Model(NamedTuple):
    graph: Graph
    work: pd.Series  # for each task
    one_scan: float  # the seconds of scanning the files without segments
    serial: dict[str, float]  # what grows with the genome, and is not in tasks

    def seconds(self, cores):
        steps = self.graph.seconds(cores, self.work)
        if cores == 1:
            steps[steps.index.str.startswith(SCAN)] = [0, 0, self.one_scan]
        # The index's files are read ahead during the scan.
        waiting = max(READ_INDEX - steps[steps.index.str.startswith(SCAN)].sum(), 0)
        return pd.concat([steps, pd.Series(self.serial | {"wait for the index": waiting})])


def model_of_a_genome(genome, folder, start, client):
    record = gpf.RunRecord.load(genome / "out")
    costs, passes = task_costs(record)
    costs |= scan_costs(genome, folder)
    one_scan = record.tasks[lambda table: table.step == SCAN].cpu.sum() * BASES / READ_LENGTH
    one_scan /= record.counts["align"]["primary_reads_in"]

    graph = graph_of_a_genome(folder / "few", client)
    fused = graph.tasks.dropna(subset="partition").group.unique()
    costs |= zip(fused, passes, strict=True)
    work = pd.Series(0.0, graph.tasks.index)
    for name, own in graph.tasks.groupby(kinds_of(graph.tasks)):
        if name in costs:
            shares = np.resize(costs[name], len(own))
            work[own.index] = costs[name].sum() * shares / shares.sum()
    return Model(graph, work, one_scan, {"start": start} | serial_costs(genome, folder, record))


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


def main(genome, sample=None):
    with tempfile.TemporaryDirectory() as name, gpf.local_client(cores=1) as client:
        folder = Path(name)
        germline(tiny := write_few_reads(folder / "tiny", 10, 500)).run(client)
        reads = "-r ref.fa -1 reads_1.fq.gz -2 reads_2.fq.gz --known-sites known.vcf.gz"
        start = measure(*GPFDASK, "run", *reads.split(), "-o", "again", folder=tiny).cpu_seconds
        print_curve(model_of_a_genome(Path(genome), folder, start, client))
        if sample:
            link_inputs(Path(sample), folder)
            measure(*GPFDASK, "index", "ref.fa", folder=folder)
            check(graph_of(germline(folder), client), start, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
