"""Exomes and panels, which are compared with one another: slices of benchmarks/exomes.py."""

import html
import itertools
import re

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.engine.run import Run
from gpfdask.structural.depth.batch import expect
from gpfdask.structural.depth.factors import VAGUE, Factors
from gpfdask_widgets.figures.copy_number import copy_number
from tests.support import ROOT, vcf_records

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    import exomes
    import exomes_sample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def judged(client, folder, batch, twins=()):
    """The events, the calls and the run's record, from counts."""
    exomes_sample.write_reference(batch, folder)
    with Run.started(client, folder) as run:
        return *exomes.judge(batch, exomes.calls_from_counts(batch, folder, run, twins)), run.record


def planted(batch, *events):
    """Rows of sample, first target, last target and change, in a batch that has none yet."""
    for sample, first, last, change in events:
        own = batch.fragments[first : last + 1, sample]
        own[:] = np.round(own * (1 + change / 2))
        batch.events.loc[len(batch.events)] = sample, first, last, change, False
    return batch


def test_twenty_exomes_show_nine_in_ten_events_of_three_exons(client, tmp_path):
    batch = exomes_sample.simulate(3000, events=10)
    events, calls, record = judged(client, tmp_path, batch)
    assert events.found[events["size"] >= 3].mean() >= 0.9
    assert events.found[events.change == -2].mean() >= 0.9
    assert calls.is_false.sum() < 20
    *charts, remark = copy_number(record)
    assert len(charts) == 6 and "6 of 20 samples" in html.unescape(remark["html"])


def test_relatives_common_events_and_a_ruined_sample_mislead_no_other(client, tmp_path):
    batch = exomes_sample.simulate(600, samples=12, depth=200, events=0, seed=2)
    shared = [(sample, 20, 79, 1) for sample in range(3)]
    common = [(sample, 200, 205, -1 - (sample == 4)) for sample in range(3, 10)]
    planted(batch, *shared, *common, (1, 580, 585, -2), (2, 300, 300, -2))
    batch.fragments[:, -1] *= np.random.default_rng(1).choice([1, 2, 3, 5], 600)
    events, calls, record = judged(client, tmp_path, batch)
    assert events.found.all() and calls.is_false.sum() <= 6
    assert [note[:13] for note in record.notes] == ["Depth of s11:"]


def test_a_loss_needs_a_target_without_a_near_copy_to_pass(client, tmp_path):
    batch = exomes_sample.simulate(100, 12, depth=300, noise=0.02, events=0, seed=3)
    planted(batch, (0, 10, 12, -1), (1, 30, 33, -1))
    events, calls, _ = judged(client, tmp_path, batch, twins=[10, 11, 12, 30, 31, 32])
    assert events.found.tolist() == [False, True] and 0 not in set(calls["sample"])


def test_a_panels_lost_exons_do_not_hide_in_the_fit_of_gc_or_of_the_batch():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(6):
        gc, lost = rng.normal(43, 7, 32).round().astype(int), rng.permutation(32)[:6]
        means = 1000 * np.exp(rng.normal(0, 0.04, (32, 20)))
        means[lost, range(6)] /= 2
        counts = rng.poisson(means).astype("f4")
        ratios += list((counts / expect(counts, gc, np.zeros(32, int)).reads)[lost, range(6)])
    assert max(ratios) < 0.62


def test_a_sample_is_predicted_by_the_others_alone():
    rng = np.random.default_rng(0)
    factors = Factors(np.column_stack([np.ones(8), rng.normal(0, 0.2, (8, 2))]))
    values, noise = rng.normal(0, 0.3, (5, 8)), rng.uniform(0.005, 0.05, (5, 8))
    found, precisions = factors.predict(values, 1 / noise), factors.precisions(1 / noise)
    shared = factors.loadings @ np.diag([1 / VAGUE, 1, 1]) @ factors.loadings.T
    for row, own in enumerate(values):  # by the conditionals of a normal distribution
        precision = np.linalg.inv(shared + np.diag(noise[row]))
        assert np.allclose(found.values[row], own - precision @ own / precision.diagonal())
        assert np.allclose(found.variance[row] + noise[row], 1 / precision.diagonal())
        assert np.allclose(precisions[row], precision)


@pytest.mark.parametrize("samples", [20, 27])  # with more than 25, their controls differ
def test_an_event_in_half_of_a_batch_gives_the_others_no_opposite_call(client, tmp_path, samples):
    batch, rng = exomes_sample.simulate(600, samples, events=0, seed=4), np.random.default_rng(0)
    for number, (share, change) in enumerate(itertools.product([0.4, 0.5, 0.6], [-1, 1] * 2)):
        carriers, first = rng.permutation(samples - 1)[: round(share * samples)], 10 + 45 * number
        planted(batch, *((sample, first, first + 4, change) for sample in carriers))
    events, calls, _ = judged(client, tmp_path, batch)
    assert events.found.mean() >= 0.95 and calls.is_false.sum() < samples / 2


def test_a_long_change_in_some_cells_hides_no_lost_exon_within_it(client, tmp_path):
    batch = exomes_sample.simulate(1000, 12, events=0, seed=6)
    events, calls, _ = judged(client, tmp_path, planted(batch, (0, 50, 249, 0.6), (0, 99, 100, -2)))
    assert events.found.all() and (calls["sample"] == 0).sum() == 2


@pytest.mark.parametrize("samples", [1, 2, 9, 10])
def test_fewer_than_ten_show_only_gaps_and_say_so(client, tmp_path, samples):
    batch = exomes_sample.simulate(200, samples, noise=0.03, events=0, seed=5)
    batch.fragments[batch.fragments.mean(axis=1) < 10] = 100  # a failed probe is a gap too
    events, calls, record = judged(client, tmp_path, planted(batch, (0, 9, 9, -2), (0, 50, 55, -1)))
    assert events.found.tolist() == [True, samples == 10] and calls.is_false.sum() <= samples // 3
    assert any("without 10 such samples" in note for note in record.notes) == (samples < 10)


def test_the_gaps_of_an_assay_in_which_many_probes_fail_do_not_pass(client, tmp_path):
    batch = exomes_sample.simulate(1000, 1, events=0)
    batch.fragments[5::40] = 0
    assert not len(judged(client, tmp_path, batch)[1])


def call(client, folder, bams, name, **settings):
    path = folder / f"{name}.vcf.gz"
    arguments = folder / "ref.fa", [folder / f"{bam}.bam" for bam in bams], folder / "small.vcf.gz"
    return path, gpf.call(*arguments, structural=path, **settings).run(client)


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("panel")
    batch = exomes_sample.simulate(60, samples=10, depth=60, noise=0.02, events=0, seed=3)
    planted(batch, (0, 3, 6, -1), (1, 3, 6, -1), (2, 12, 19, 1), (4, 30, 31, -2))
    exomes_sample.write_reference(batch, folder)
    exomes_sample.write_alignments(batch, folder)
    return folder, batch


def test_each_event_of_a_panel_is_one_record_with_all_genotypes(client, panel):
    folder, batch = panel
    path, _ = call(client, folder, batch.names, "all", intervals=folder / "targets.bed")
    with pysam.VariantFile(str(path)) as file:
        records = [one for one in file if "PASS" in one.filter]
    events, calls = exomes.judge(batch, exomes.calls_in(path))
    assert events.found.all() and calls.is_false.sum() <= 2
    records = [one for one in records if one.pos in set(calls.start[~calls.is_false])]
    assert [[sample["CN"] for sample in one.samples.values()] for one in records] == [
        [1, 1, 2, 2, 2, 2, 2, 2, 2, 2],
        [2, 2, 3, 2, 2, 2, 2, 2, 2, 2],
        [2, 2, 2, 2, 0, 2, 2, 2, 2, 2],
    ]
    loss, targets = records[0], batch.targets
    assert (loss.pos, loss.stop, loss.alts) == (targets.start[3], targets.end[6], ("<DEL>",))
    assert loss.pos + loss.info["CIPOS"][0] <= targets.end[2] and loss.info["IMPRECISE"]
    settings = {"intervals": folder / "targets.bed", "partition_length": 7000}
    assert vcf_records(call(client, folder, batch.names, "cut", **settings)[0]) == vcf_records(path)


def test_ten_samples_are_compared_without_their_targets_too(client, panel):
    folder, batch = panel
    path, _ = call(client, folder, batch.names, "inferred")
    events, calls = exomes.judge(batch, exomes.calls_in(path))
    assert events.found[events["size"] >= 3].all() and calls.is_false.sum() <= 2


def test_one_sample_reports_its_gap_and_none_without_its_targets(client, panel):
    folder, batch = panel
    path, _ = call(client, folder, ["s04"], "one", intervals=folder / "targets.bed")
    (record,) = vcf_records(path)
    assert re.search(rf"\t{batch.targets.start[30]}\t.*<DEL>.*PASS.*\t1/1:\d+:0:", record)
    path, record = call(client, folder, ["s04"], "blind")
    assert not vcf_records(path) and "With --intervals" in " ".join(record.notes)
