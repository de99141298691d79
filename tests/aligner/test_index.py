"""Our builder of minibwa's index, against minibwa's own."""

import dataclasses
import resource
import shutil
import signal
import subprocess
import time
from types import SimpleNamespace

import minibwa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpfdask as gpf
from gpfdask.aligner.index import buckets, building, cover, layout, sorting, text, unique_kmers
from gpfdask.formats import human
from gpfdask.formats.fasta import Reference
from gpfdask.workflows.simulation import write_fasta
from tests.support import GPFDASK, cli, copy_reference

FILES = layout.L2B, layout.MBW
COMPLEMENT = bytes.maketrans(b"ACGT", b"TGCA")


def bases(length, seed=0):
    return np.random.default_rng(seed).choice(list(b"ACGT"), length).astype(np.uint8).tobytes()


def assert_as_minibwa_builds(folder, contigs, masked=None, **options):
    ours = gpf.index(write_fasta(folder / "ref.fa", contigs), **options)
    minibwa.Index.build(write_fasta(folder / "peer.fa", masked or contigs), folder / layout.PREFIX)
    for name in FILES:
        assert (ours / name).read_bytes() == (folder / name).read_bytes(), name


@pytest.fixture
def in_small_steps(monkeypatch):
    """As a large genome is built: in many pieces, stretches, buckets and passes."""
    monkeypatch.setattr(text, "PIECE", 700)
    monkeypatch.setattr(layout, "PIECE", 700)
    monkeypatch.setattr(sorting, "SHORTEST_STRETCH", cover.PERIOD)
    monkeypatch.setattr(buckets, "BUCKET_SIZE", 100)
    monkeypatch.setattr(building, "SMALLEST_PASS", 1)


@st.composite
def repetitive_contigs(draw):
    """Of a few elements, so that most stretches come again: alone, in tandem or turned around."""
    lengths = st.sampled_from([1, 2, 5, 31, 171, 1023, 1024, 1100, 2500])
    elements = [b"A", b"T", b"N", b"R", *(bases(draw(lengths), seed) for seed in range(3))]
    elements += [element.translate(COMPLEMENT)[::-1] for element in elements[-2:]]
    tandem = st.builds(lambda unit, n: (unit * n)[:n], st.sampled_from(elements), lengths)
    contig = st.lists(st.sampled_from(elements) | tandem, min_size=1, max_size=8).map(b"".join)
    return {f"c{n}": one for n, one in enumerate(draw(st.lists(contig, min_size=1, max_size=4)))}


def test_any_reference_gives_minibwas_files(in_small_steps, tmp_path_factory):
    @given(repetitive_contigs(), st.integers(1, 3))
    def check(contigs, cores):
        assert_as_minibwa_builds(tmp_path_factory.mktemp("index"), contigs, cores=cores)

    check()


@pytest.mark.parametrize("length", [1, 7, 8, 15, 16, 17, 32, 33, 63, 64, 65, 511, 512, 513, 1024])
def test_lengths_at_the_edges_of_words_blocks_and_periods(tmp_path, length):
    assert_as_minibwa_builds(tmp_path, {"c": bases(length)})


def test_real_sequence_gives_minibwas_files(tmp_path):
    real = Reference.open(copy_reference("data/real/na12878_exome/ref.fa", tmp_path))
    (folder := tmp_path / "again").mkdir()
    assert_as_minibwa_builds(folder, {"w": real.genome.bases[3:-1].tobytes()})


def test_megabases_of_exact_repeats_are_sorted(tmp_path):
    """Comparing such suffixes to their first difference would take days."""
    twice = bases(1_000_000)
    satellite, run = bases(171, 1) * 6000, b"A" * 1_000_000
    assert_as_minibwa_builds(tmp_path, {"a": twice + satellite, "b": run + twice})


def test_any_two_suffixes_reach_the_cover_within_a_period():
    one, other = np.mgrid[: cover.PERIOD, : cover.PERIOD]
    distance = cover.distance_to_sample(one, other)
    assert cover.IS_MARK[(np.array([one, other]) + distance) % cover.PERIOD].all()


def test_alt_contigs_and_ys_copies_of_x_are_left_out(in_small_steps, tmp_path, monkeypatch):
    small = human.Assembly("small", 4000, 3000, ((0, 1000),), ((600, 1500), (2900, 2950)))
    monkeypatch.setattr(human, "ASSEMBLIES", [small])
    x, y = bases(4000), bases(3000, 1)
    masked = {"X": x, "Y": y[:600] + b"N" * 900 + y[1500:2900] + b"N" * 50 + y[2950:]}
    assert_as_minibwa_builds(tmp_path, {"X": x, "X_alt": x[:500], "Y": y}, masked)


@pytest.fixture
def reference(tmp_path):
    return write_fasta(tmp_path / "ref.fa", {"c": bases(50_000)})


def index_files_of(reference):
    """With those of unfinished builds."""
    folder = reference.with_name("ref.fa.gpfdask")
    return {path.name for path in [*folder.glob("minibwa*"), *folder.glob(".*/*")]}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("kept", [0, 20, 10_000, -1])
def test_an_index_that_was_cut_before_it_was_recorded_is_built_anew(reference, name, kept):
    """Version 0.2.0 took the checksums of whatever a full disk had left."""

    def build_on_a_full_disk(folder):
        minibwa.Index.build(reference, folder / layout.PREFIX)
        whole.append((folder / name).read_bytes())
        (folder / name).write_bytes(whole[0][:kept])

    whole, files = [], building.index_files(Reference.open(reference))
    dataclasses.replace(files, is_whole=lambda folder: True).ensure(build_on_a_full_disk)
    assert (gpf.index(reference) / name).read_bytes() == whole[0]


def test_an_index_of_minibwas_own_builder_is_kept(reference):
    """As version 0.2.0 made them."""
    files = building.index_files(Reference.open(reference))
    folder = files.ensure(lambda folder: minibwa.Index.build(reference, folder / layout.PREFIX))
    before = (folder / layout.MBW).stat().st_ino
    assert (gpf.index(reference) / layout.MBW).stat().st_ino == before


def test_the_kmers_that_an_older_index_lacks_need_room_too(
    client, reference, tmp_path, monkeypatch
):
    for path in gpf.index(reference).glob(f"{unique_kmers.NAME}.*"):
        path.unlink()
    with pytest.raises(gpf.InputError, match="Raise --memory"):
        gpf.index(reference, memory="500MB")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10_000))
    (reads := tmp_path / "a.fq").write_text("@read\nACGT\n+\ncut")
    with pytest.raises(gpf.InputError, match=r"1\d(\.\d)? kB (of disk|for the index)"):
        gpf.align(reference, reads, output=tmp_path / "a.bam").run(client)


@pytest.mark.parametrize("most", [30_000, 70_000])  # in a temporary file, and in the last step
def test_a_full_disk_leaves_no_index(reference, most):
    gpf.index(write_fasta(reference.with_name("other.fa"), {"c": b"ACGT"}))  # compiles the kernels
    Reference.open(reference)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))

    message = cli("index", reference, status=1, preexec_fn=limit).stderr
    assert f"cannot write in {reference}.gpfdask" in message
    assert not index_files_of(reference)


def test_too_small_a_disk_is_refused_before_the_reads_are_checked(
    client, reference, tmp_path, monkeypatch
):
    need = building.index_files(Reference.open(reference)).size
    assert need == pytest.approx(3 * 50_000, rel=0.01)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=need - 1))
    (reads := tmp_path / "a.fq").write_text("@read\nACGT\n+\ncut")
    with pytest.raises(gpf.InputError, match=r"ref\.fa\.gpfdask needs .* of disk"):
        gpf.align(reference, reads, output=tmp_path / "a.bam").run(client)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=need))
    gpf.index(reference)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    folder = gpf.index(reference)  # which is there already
    (folder / layout.MBW).write_bytes(bytes(need))
    assert (gpf.index(reference) / layout.MBW).stat().st_size < need  # in the room of the old one


def test_the_least_memory_that_is_asked_for_will_do(tmp_path):
    contigs = {"c": bases(300_000)}
    with pytest.raises(gpf.InputError, match=r"its index takes 0\.52 GB of memory"):
        assert_as_minibwa_builds(tmp_path, contigs, cores=1, memory="510.3MB")
    assert_as_minibwa_builds(tmp_path, contigs, cores=64, memory="510.4MB")


def test_progress_rises_to_its_end_in_each_step(in_small_steps, reference):
    calls = {}
    gpf.index(reference, progress=lambda step, *counts: calls.setdefault(step, []).append(counts))
    assert len(calls) == 7
    assert len(calls["index: sort the suffixes"]) > 100
    for own in calls.values():
        done, (total,) = [done for done, _ in own], {total for _, total in own}
        assert done == sorted({0, *done, total})


@pytest.mark.parametrize("is_local", [True, False])
def test_a_first_run_shows_the_build(client, sample, tmp_path, monkeypatch, is_local):
    monkeypatch.setattr(client, "is_local", is_local)
    steps, reference = set(), copy_reference(sample.reference, tmp_path)
    pipeline = gpf.align(reference, sample.first, output=tmp_path / "a.bam")
    pipeline.run(client, progress=lambda step, *_: steps.add(step), scratch=tmp_path)
    assert "index: rank the repeats" in steps


def test_cancelling_a_run_stops_its_build(client, sample, tmp_path, monkeypatch):
    def cancel_and_sort(*arguments):
        while not pipeline.handle:
            time.sleep(0.01)
        pipeline.handle.cancel()
        return sort(*arguments)

    sort, reference = sorting.Sorter.sort, copy_reference(sample.reference, tmp_path)
    monkeypatch.setattr(sorting.Sorter, "sort", cancel_and_sort)
    pipeline = gpf.align(reference, sample.first, output=tmp_path / "a.bam")
    with pytest.raises(gpf.GpfdaskError, match="cancelled"):
        pipeline.start(client).wait()
    assert not index_files_of(reference)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_build_that_is_stopped_leaves_no_file(tmp_path, sent, status):
    reference = write_fasta(tmp_path / "ref.fa", {"c": bases(171) * 20_000})
    with subprocess.Popen([*GPFDASK, "index", reference], stderr=subprocess.PIPE) as build:
        assert any(line.startswith(b"index: rank") for line in build.stderr)
        build.send_signal(sent)
        assert build.wait() == status
    assert not index_files_of(reference)


def test_what_a_killed_build_left_goes_with_the_next(reference):
    (left := Reference.open(reference).folder / ".gpfdask-killed").mkdir()
    (left / "primary.fa").write_text(">c\n")
    gpf.index(reference)
    assert not left.exists()
