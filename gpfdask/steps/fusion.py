"""Runs partition processes as one stage: one shuffle, then one task a partition for each pass."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from distributed import Future

from gpfdask.bundles.read_set import ReadSet
from gpfdask.bundles.resources import SAMBundle, VCFBundle
from gpfdask.clusters.memory import RESULTS
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import Task, items, shared, tasks, total
from gpfdask.errors import PipelineError
from gpfdask.formats.header import check_contigs
from gpfdask.inputs.opening import load_known_sites
from gpfdask.inputs.site_store import SiteStore
from gpfdask.messages import some_of
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.steps.partition_task import (
    DEPARTED,
    Outcome,
    StageContext,
    Tally,
    VariantSource,
    run_pass,
)
from gpfdask.steps.passes import FusableProcess, Pass, halo_of, schedule
from gpfdask.steps.repartitioner import report_capped
from gpfdask.steps.returned_reads import note_dropped_columns
from gpfdask.steps.routing import ROUTED, route

UNPACKED = 0.8 * RESULTS  # of the memory, for reads that stay unpacked between passes

Totals = dict[tuple[str, int], Any]  # by process and input


def run_stage(processes: Sequence[FusableProcess], run: Run) -> None:
    info = processes[0].partitioning.value
    made = {output for process in processes for output in process.outputs}
    roots = list(dict.fromkeys(b for process in processes for b in process.reads if b not in made))
    halo = halo_of(processes, info.longest_span, bool(info.with_molecules))
    read_sets = _describe(processes, roots, info, run)
    context = StageContext(
        info,
        halo,
        read_sets,
        wanted={output.name for output in made - run.unneeded},
        sites={process.name: _known_sites(process, run) for process in processes},
        memory=run.memory.for_all_tasks,
        room_unpacked=UNPACKED * run.memory.whole / max(len(info), 1),
    )
    if info.with_molecules and any(process.sees_molecules for process in processes):
        _note_consensus([x for x in read_sets.values() if x.origin in info.with_molecules], run)
    check = any(process.reference for process in processes)
    loaded = dict(zip((root.name for root in roots), SAMBundle.all_loaded(roots, run), strict=True))
    held: Sequence[Task] = route(loaded, info, halo, check, run.scratch) if roots else []
    del loaded  # or the reads would outlive their shuffle
    run.record.counts[processes[0].name]["halo_of_its_stage"] = halo.bases
    totals: Totals = {}
    for one_pass in _passes(processes, info.longest_span):
        context = _with_summaries(context, one_pass, totals, run)
        held, surveyed = _run_pass(one_pass, context, held, run)
        totals |= surveyed
        for process in dict.fromkeys(survey.process for survey in one_pass.surveys):
            process.reconsider([own for (name, _), own in surveyed.items() if name == process.name])
        for root in run.unneeded.intersection(roots):  # what came of it is safe by now
            root.free()


def _passes(processes: Sequence[FusableProcess], longest_span: int) -> Iterator[Pass]:
    """Plan anew after each pass, since what a process has found there may call for another."""
    done = 0
    while done < len(passes := schedule(processes, longest_span)):
        yield passes[done]
        done += 1


def _describe(
    processes: Sequence[FusableProcess], roots: Sequence[SAMBundle], info: PartitionInfo, run: Run
) -> dict[str, ReadSet]:
    """Every set of reads in the stage, so far without its data."""
    read_sets = {}
    for root in roots:
        check_contigs(root.header.contigs, info.contigs, root.value.origin)
        reads, header = root.value, root.header.with_sort_order("coordinate")
        read_sets[root.name] = ReadSet(header, (), reads.packing, reads.origin, reads.from_aligner)
    for process in processes:
        if process.sees_molecules and process.makes_reads:
            raise PipelineError(
                f"'{process.name}' returns reads, so `sees_molecules` would lose their copies"
            )
        inputs = [read_sets[bundle.name] for bundle in process.reads]
        # Headers with the same lines of contigs share one object, and need one check.
        for reads in {id(one.header.contigs): one for one in inputs[::-1]}.values():
            if process.reference:
                process.reference.check(reads.header, reads.origin)
        process.start([reads.header for reads in inputs], run)
        if process.makes_reads:
            for reads, output in zip(inputs, process.outputs, strict=True):
                header = process.describe(reads.header)
                read_sets[output.name] = dataclasses.replace(reads, header=header)
    return read_sets


def _note_consensus(read_sets: Sequence[ReadSet], run: Run) -> None:
    if names := sorted({name for reads in read_sets for name in reads.header.samples}):
        run.note(f"The copies of a molecule (MI) count as one consensus read, in {some_of(names)}")


def _known_sites(process: FusableProcess, run: Run) -> tuple[SiteStore, ...]:
    if not (reference := process.reference):
        return ()
    return tuple(load_known_sites(path, reference, run) for path in process.known_sites)


def _run_pass(
    one_pass: Pass, context: StageContext, held: Sequence[Task], run: Run
) -> tuple[list[Future], Totals]:
    """Run it, fill the outputs that it makes, and return the reads to keep and the surveys."""
    ranks, blocks = range(len(context.info)), held or shared(ROUTED.empty_table())
    context, fetched = _with_variants(context, one_pass)
    arguments = shared(one_pass), shared(context), ranks, blocks, fetched
    outcomes = tasks(one_pass.name, run_pass, *arguments)
    outputs = [
        (process, output)
        for process in one_pass.processes
        for output in (process.outputs if process.makes_reads else process.outputs[:1])
        if output.name in context.wanted or not process.makes_reads
    ]
    tallies = items(outcomes, Outcome.TALLY)
    _, (tally,), kept, *results = run.compute(
        one_pass.name,
        tallies,
        [total(tallies)],
        items(outcomes, Outcome.KEPT) if one_pass.kept else [],
        *(items(outcomes, output.name) for _, output in outputs),
    )
    tally = tally.result()
    _check_ledger(tally, one_pass.processes)
    _record(tally, context.info, run)
    for process in one_pass.processes:
        note_dropped_columns(process.name, run.record.counts.get(process.name, {}), run)
    for (process, output), futures in zip(outputs, results, strict=True):
        if process.makes_reads:
            output.define(
                dataclasses.replace(
                    context.read_sets[output.name], chunks=futures, info=context.info
                )
            )
        else:
            process.finish(futures, run)
    surveys = zip(one_pass.surveys, tally.surveys, strict=True)
    return kept, {(process.name, sample): found for (process, sample, _), found in surveys}


def _with_variants(
    context: StageContext, one_pass: Pass
) -> tuple[StageContext, list[dict[str, list[Task]]]]:
    """For each partition, the tables of the earlier variants that the pass needs."""
    info, sources = context.info, {}
    fetched: list[dict[str, list[Task]]] = [{} for _ in range(len(info))]
    for bundle, reach in one_pass.fetched.items():
        variants = bundle.value
        check_contigs(variants.header.contigs, info.contigs, f"'{bundle.name}'")
        is_in_place = variants.info is info and not reach
        sources[bundle.name] = VariantSource(variants.header, is_in_place)
        for rank, own in enumerate(fetched):
            own[bundle.name] = (
                [variants.parts[rank]] if is_in_place else variants.near(info.spans(rank, reach))
            )
    return dataclasses.replace(context, variants=sources), fetched


def _with_summaries(
    context: StageContext, one_pass: Pass, totals: Totals, run: Run
) -> StageContext:
    summaries: Totals = {}
    for process in one_pass.processes:
        if process.surveys:
            keys = [(process.name, sample) for sample in range(len(process.partitioned))]
            headers = [
                one.header if isinstance(one, VCFBundle) else context.read_sets[one.name].header
                for one in process.partitioned
            ]
            made = process.summarize([totals[key] for key in keys], headers, run)
            summaries |= zip(keys, made, strict=True)
    return dataclasses.replace(context, summaries=summaries)


def _check_ledger(tally: Tally, processes: Sequence[FusableProcess]) -> None:
    """Stop the run if a process has lost reads that it did not mean to drop."""
    for process in processes:
        if (lost := tally.counts.pop((process.name, DEPARTED), 0)) > 0:
            raise PipelineError(
                f"'{process.name}' moves {lost:,} reads out of their partitions, further than its"
                " `reach`, so they would be lost. Raise that, or make it a step for each chunk"
            )
        given, made = (tally.counts[process.name, f"primary_reads_{way}"] for way in ("in", "out"))
        if process.keeps_reads and given != made:
            raise RuntimeError(
                f"'{process.name}' was given {given:,} reads, and gave {made:,}. Does a process"
                " before it treat a read and its copy in a halo differently, as by a random draw?"
            )


def _record(tally: Tally, info: PartitionInfo, run: Run) -> None:
    for (name, key), count in sorted(tally.counts.items()):
        run.record.counts[name][key] = run.record.counts[name].get(key, 0) + count
    for name in dict.fromkeys(name for name, *_ in tally.capped):
        places = sorted({place[1:] for place in tally.capped if place[0] == name})
        report_capped(name, info.contigs, places, run)
    reads = [tally.reads[rank] for rank in range(len(info))]
    run.record.tables.setdefault("partitions", info.to_pandas().assign(reads=reads))
