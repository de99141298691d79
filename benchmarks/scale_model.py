"""Models a whole genome on many cores: python benchmarks/scale_model.py SAMPLE_FOLDER [--check]

The CPU time of each kind of task is measured on the sample, and scaled by the number of bases.
The tasks, as many as the pipeline would cut, are replayed phase by phase. With --check, the same
model of the sample itself is to come within 15% of real runs on one and two cores.
"""

import math
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from common import GPFDASK, link_inputs, measure, print_table

import gpfdask as gpf
from gpfdask.aligner.process import ENOUGH_CHUNKS
from gpfdask.bundles.repartitioner import MOST_FOR_BALANCE, MOST_READS, PARTITION_LENGTH
from gpfdask.engine.cluster import THREADS_PER_PROCESS
from gpfdask.engine.profiling.replay import replay
from gpfdask.engine.tasks import tasks
from gpfdask.formats import fastq
from gpfdask.formats.access_points import AccessPoints

CORES = 16, 32, 64, 128, 256, 512, 1024, 2048
READ_LENGTH = 150
LARGEST_CHUNK, SMALLEST_CHUNK = 75e6, 1e6

# Each phase ends in a barrier: the groups of tasks in it, and whether they go by chunk.
PHASES = {
    "align": (["align"], True),
    "duplicates": (["markdup: keys", "markdup: judge", "send: duplicate keys"], True),
    "count": (["count", "markdup: flag"], True),
    "route": (["route", "send: reads", "shuffle-transfer"], True),
    "realign": (["realign + survey", "receive: reads", "p2pshuffle"], False),
    "call": (["recalibrate + call + read quality", "count_variants", "write_vcf"], False),
}
TASKS_PER_UNIT = 4  # the work itself, and the tasks that pick its results apart


@dataclass(frozen=True)
class Genome:
    bases: float  # of reads
    length: float
    lanes: int = 1
    align_slowdown: float = 1.0
    load_index: float = 0.0  # seconds


# Assumed, not measured: an index that fits no cache, read from a file system at 0.25 GB/s.
HUMAN = Genome(147e9, 3.1e9, align_slowdown=2.0, load_index=32.0)


@dataclass(frozen=True)
class Costs:
    start: float  # seconds
    dispatch: float  # for each task
    scan: float  # for each base of a FASTQ file, in one thread
    access_points: float  # the same, but shared among a worker's threads
    per_base: dict[str, float]
    spread: dict[str, np.ndarray]  # each task's time against the mean


def germline(folder):
    files = (folder / name for name in ("ref.fa", "reads_1.fq.gz", "reads_2.fq.gz"))
    return gpf.germline(*files, known_sites=folder / "known.vcf.gz")


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def fixed_cost(folder):
    """Imports, the cluster, loading the kernels and the report: a run on next to nothing."""
    tiny = gpf.DemoSample.simulate(folder, scale=0.1)
    reads = "-r", tiny.reference, "-1", tiny.first, "-2", tiny.second
    flags = "--known-sites", tiny.known_sites, "--cores=1", "-o", folder / "out"
    return measure(*GPFDASK, "run", *reads, *flags).cpu_seconds


def measured(folder):
    """In CPU time, which other programs disturb the least."""
    with gpf.local_client(cores=1) as client:
        germline(folder).run()  # builds the index, and loads the kernels
        rows = germline(folder).run().tasks
        idle = tasks("idle", abs, range(2000))
        dispatch = cpu_seconds(lambda: client.gather(client.compute(idle))) / len(idle)
    path = folder / "reads_1.fq.gz"
    bases = fastq.survey(path, folder)[0].bases
    points = cpu_seconds(AccessPoints.of, path, folder, 1) / bases
    scan = cpu_seconds(fastq.survey, path, folder) / bases - points
    cpu = {name: rows.cpu[rows.group == groups[0]] for name, (groups, _) in PHASES.items()}
    costs = Costs(
        fixed_cost(folder / "tiny"),
        dispatch,
        scan,
        points,
        {
            name: rows.cpu[rows.group.isin(own[0])].sum() / (2 * bases)
            for name, own in PHASES.items()
        },
        {name: (seconds / seconds.mean()).to_numpy() for name, seconds in cpu.items()},
    )
    return costs, Genome(2 * bases, (folder / "ref.fa").stat().st_size)


def phases(costs, genome, cores):
    """The seconds of each."""
    chunk = min(max(genome.bases / min(16 * cores, ENOUGH_CHUNKS), SMALLEST_CHUNK), LARGEST_CHUNK)
    parts = max(
        genome.length / PARTITION_LENGTH,
        genome.bases / READ_LENGTH / MOST_READS,
        min(12 * cores, MOST_FOR_BALANCE),
    )
    files = 2 * genome.lanes
    threads = max(min(cores, THREADS_PER_PROCESS) // files, 1)
    scan = genome.bases / files * (costs.scan + costs.access_points / threads)
    seconds = {"start": costs.start + genome.load_index}
    seconds["scan"] = replay([scan] * files, [[]] * files, cores)
    for name, (_, by_chunk) in PHASES.items():
        count = math.ceil(genome.bases / chunk if by_chunk else parts)
        work = (
            costs.per_base[name] * genome.bases * (genome.align_slowdown if name == "align" else 1)
        )
        each = np.resize(costs.spread[name], count) * work / count
        dispatch = TASKS_PER_UNIT * costs.dispatch
        seconds[name] = replay(each.tolist(), [[]] * count, cores, dispatch=dispatch)
    return seconds


def print_curve(costs):
    def minutes(genome, cores):
        return sum(phases(costs, genome, cores).values()) / 60

    rows, on_one = [], minutes(HUMAN, 1)
    for cores in CORES:
        row = [cores]
        for genome in HUMAN, replace(HUMAN, lanes=16):
            row += [f"{(taken := minutes(genome, cores)):.0f}", f"{on_one / cores / taken:.0%}"]
        rows.append(row)
    print_table(
        ("Cores", "1 lane: minutes", "Efficiency", "16 lanes: minutes", "Efficiency"), *rows
    )
    print(f"\n{on_one / 60:.1f} core-hours; {costs.dispatch * 1000:.2f} ms to schedule a task")
    for cores in 128, 2048:
        print(cores, {name: round(taken) for name, taken in phases(costs, HUMAN, cores).items()})


def check(costs, sample, folder):
    command = "run -r ref.fa -1 reads_1.fq.gz -2 reads_2.fq.gz --known-sites known.vcf.gz -o out"
    errors = []
    for cores in 1, 2:
        real = measure(*GPFDASK, *command.split(), "--force", f"--cores={cores}", folder=folder)
        told = sum(phases(costs, sample, cores).values())
        errors.append(told / real.seconds - 1)
        print(
            f"{cores} cores: {real.seconds:.1f} s ({real.cpu_seconds:.1f} CPU), model {told:.1f} s"
        )
    if max(map(abs, errors)) > 0.15:
        sys.exit("The model is too far off.")


def main(sample_folder, *flags):
    with tempfile.TemporaryDirectory() as name:
        link_inputs(Path(sample_folder), folder := Path(name))
        costs, sample = measured(folder)
        print_curve(costs)
        if "--check" in flags:
            check(costs, sample, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
