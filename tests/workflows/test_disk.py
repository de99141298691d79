"""Too little disk or memory is refused at the start, and a disk that fills up is named."""

import bz2
import contextlib
import dataclasses
import errno
import gzip
import pickle
import re
import resource
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pysam
import pytest

import gpfdask as gpf
from gpfdask.clusters import local
from gpfdask.engine import disk_space, preflight
from gpfdask.engine.disk_space import DiskUse
from gpfdask.engine.tasks import tasks
from gpfdask.engine.workspace import Workspace
from gpfdask.formats import alignments
from gpfdask.reads.blocks import pack
from gpfdask.workflows import glance, simulation
from tests.caller.people import genome
from tests.support import cli, shared, tool

MB = 10**6


@pytest.fixture
def small_disk(tmp_path):
    """Mounts a file system of so many bytes."""

    def mount(size):
        (folder := tmp_path / f"disk{size}").mkdir()
        command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("needs the right to mount a tmpfs")
        mounted.callback(subprocess.run, ["umount", "-l", folder], check=True)
        return folder

    with contextlib.ExitStack() as mounted:
        yield mount


@contextlib.contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(scope="module")
def aligned(client, sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("aligned") / "reads.bam"
    gpf.align(sample.reference, sample.first, sample.second, output=path).run(client)
    return path


@pytest.mark.parametrize("store", [bytes, gzip.compress, bz2.compress])
def test_a_glance_tells_the_bases_of_fastq_in_any_compression(tmp_path, store):
    rng, reads = np.random.default_rng(1), 12_000  # so that the glance ends inside a bzip2 block
    bases = rng.choice(np.frombuffer(b"ACGT", np.uint8), (reads, 100))
    qualities = rng.integers(40, 70, (reads, 100), np.uint8)
    records = enumerate(zip(bases, qualities, strict=True))
    text = b"".join(b"@%d\n%s\n+\n%s\n" % (n, bytes(b), bytes(q)) for n, (b, q) in records)
    (tmp_path / "reads").write_bytes(store(text))
    found = glance.reads_in([tmp_path / "reads"], [], None, gpf.Packing())
    assert 0.9 < found.bases / bases.size < 1.1
    assert bool(found.copies) == (store is bz2.compress)


def test_adapter_dimers_at_the_start_of_a_file_do_not_inflate_the_need(tmp_path):
    real = shared("data/real/na12878_250kb/reads_1.fq.gz")
    dimer = b"@dimer\n" + (b"AGATCGGAAGAGC" * 8) + b"\n+\n" + b"F" * 104 + b"\n"
    (path := tmp_path / "reads.fq.gz").write_bytes(
        gzip.compress(dimer * 20_000) + real.read_bytes()
    )
    alone, after = (glance.reads_in([one], [], None, gpf.Packing()) for one in (real, path))
    assert after.packed < disk_space.MARGIN * alone.packed


def test_the_reference_needs_no_memory_where_it_is_not_used(sample, aligned, tmp_path):
    for name, needs in ("a.bam", set()), ("a.cram", {"the reference"}):
        pipeline = gpf.markdup(aligned, tmp_path / name, reference=sample.reference)
        assert set(pipeline.needs.memory) == needs


@pytest.mark.parametrize("mode", ["wb", "wc", "w"])
def test_a_glance_tells_the_packed_size_of_alignments(sample, aligned, tmp_path, monkeypatch, mode):
    monkeypatch.setattr(glance, "STORED_BYTES", 200_000)
    path, fasta = tmp_path / "reads", shutil.copy(sample.reference, tmp_path)
    with (
        pysam.AlignmentFile(aligned) as source,
        pysam.AlignmentFile(path, mode, template=source, reference_filename=fasta) as copy,
    ):
        count = len(list(map(copy.write, source)))
    found = glance.reads_in([], [path], sample.reference, gpf.Packing())
    whole = pack(alignments.AlignmentFile.open(aligned).first_reads(10**9), gpf.Packing())
    assert (found.reads, found.packed) == pytest.approx((count, whole.nbytes), rel=0.15)


def test_a_run_counts_both_passes_and_the_reads_that_it_keeps(sample, aligned, tmp_path):
    files = sample.reference, sample.first, sample.second
    needs = gpf.germline(*files, output=tmp_path, keep="bam").needs
    *_, first, second = needs.disk
    assert needs.output == tmp_path and first.results > second.results
    assert second.outputs == pytest.approx(aligned.stat().st_size, rel=0.3)


def test_a_run_counts_its_gvcf(client, sample, tmp_path):
    files = sample.reference, sample.first, sample.second
    pipeline = gpf.germline(*files, output=tmp_path, gvcf=True)
    estimate = pipeline.needs.disk[-1].outputs
    pipeline.run(client)
    (gvcf,) = tmp_path.glob("*.g.vcf.gz")
    assert 0.5 < estimate / gvcf.stat().st_size < 3


def checked(client, folder, monkeypatch, free, *moments, workspace=None):
    """The notes of an empty pipeline that has those needs."""
    monkeypatch.setattr(disk_space.shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    pipeline = gpf.Pipeline()
    pipeline.needs, pipeline.workspace = preflight.Needs(disk=moments, output=folder), workspace
    return pipeline.run(client, scratch=folder).notes


def test_only_what_cannot_fit_is_refused_and_what_may_not_is_noted(client, tmp_path, monkeypatch):
    moments = DiskUse(shuffle=100 * MB, outputs=30 * MB), DiskUse(outputs=120 * MB)
    need = f"needs about 130 MB of disk in {tmp_path} (100 MB for the shuffle, 30 MB for outputs)"
    with pytest.raises(gpf.InputError, match=rf"{re.escape(need)}, but /\S* has 99 MB free"):
        checked(client, tmp_path, monkeypatch, 99 * MB, *moments)
    for free in (101 * MB, 168 * MB):
        (note,) = checked(client, tmp_path, monkeypatch, free, *moments)
        assert note.startswith("The disk may fill up") and need in note
    assert not checked(client, tmp_path, monkeypatch, 170 * MB, *moments)


def test_what_stays_in_memory_or_is_there_already_needs_no_room(client, tmp_path, monkeypatch):
    in_memory = local.MEMORY_LIMIT // 10
    unkept = DiskUse(checkpoints=10**12, earlier_shuffles=10**12, results=in_memory)
    assert not checked(client, tmp_path, monkeypatch, MB, unkept)
    with pytest.raises(gpf.InputError, match="500 MB for spilling"):
        checked(client, tmp_path, monkeypatch, MB, DiskUse(results=in_memory + 500 * MB))
    kept, workspace = DiskUse(checkpoints=5 * MB), Workspace(tmp_path)
    with pytest.raises(gpf.InputError, match="5 MB for checkpoints"):
        checked(client, tmp_path, monkeypatch, MB, kept, workspace=workspace)
    (workspace.checkpoints / "align/facts").mkdir(parents=True)
    (workspace.checkpoints / "align/facts/0.kept").write_bytes(bytes(5 * MB))
    assert not checked(client, tmp_path, monkeypatch, MB, kept, workspace=workspace)


@pytest.mark.parametrize("store", [bytes, gzip.compress])
def test_no_room_for_the_index_is_refused_before_anything_is_read(sample, tmp_path, store):
    fasta = simulation.write_fasta(tmp_path / "ref.fa", genome(c=4_000_000))
    fasta.write_bytes(store(fasta.read_bytes()))
    with gpf.local_client(cores=1, memory="660MB") as client:  # the index needs 11 MB
        for make, output in (gpf.germline, "out"), (gpf.align, "out.bam"):
            with pytest.raises(gpf.InputError, match=r"needs 0.67 GB .* for the index"):
                make(fasta, sample.first, output=tmp_path / output).run(client)
    assert list(tmp_path.iterdir()) == [fasta]


@pytest.mark.parametrize("kind", ["bam", "cram", "sam"])
def test_a_writer_without_room_says_so_and_never_cuts_its_file(sample, aligned, tmp_path, kind):
    file = alignments.AlignmentFile.open(aligned)
    reads, failures = file.first_reads(10**9).slice(0, 2000), 0
    arguments = kind, None, tmp_path
    alignments.write_part(reads, file.header, tmp_path / "whole", *arguments)
    for size in np.geomspace(100, 2 * MB, 12).astype(int).tolist():
        try:
            with files_of_at_most(size):
                alignments.write_part(reads, file.header, tmp_path / "part", *arguments)
            assert (tmp_path / "part").read_bytes() == (tmp_path / "whole").read_bytes()
        except gpf.DiskFullError as error:
            assert f"cannot write in {tmp_path}" in str(error) and "ulimit -f" in str(error)
            assert pickle.loads(pickle.dumps(error)).errno == errno.EFBIG
            failures += 1
    assert 0 < failures < 12


@pytest.mark.full
@pytest.mark.parametrize("kind", ["cram", "sam"])
def test_htslib_on_a_full_disk_blames_no_record(client, aligned, small_disk, tmp_path, kind):
    file = alignments.AlignmentFile.open(aligned)
    reads, path = file.first_reads(10**9).slice(0, 2000), tmp_path / f"reads.{kind}"
    alignments.write_part(reads, file.header, tmp_path / "part", kind)
    alignments.join_parts([tmp_path / "part"], file.header, path, kind)
    written, outcomes = alignments.AlignmentFile.open(path), set()
    for size in range(50_000, 1_800_000, 50_000):
        disk = small_disk(size)
        for work in (
            lambda disk: alignments.write_part(reads, file.header, disk / "part", kind, None, disk),
            lambda disk: written.read(written.split(10**9)[0], disk),
        ):
            try:
                work(disk)
                outcomes.add("fits")
            except gpf.DiskFullError as error:
                assert str(error).endswith(f"the disk at {disk} is full")
                outcomes.add("full")
    assert outcomes == {"fits", "full"}


class Hoarding(gpf.Process):
    def run(self, run):
        run.compute("hoard", tasks("hoard", np.random.bytes, [5 * MB] * 60))


@pytest.mark.full
def test_a_worker_that_cannot_spill_stops_the_run(small_disk):
    (pipeline := gpf.Pipeline()).add_process(Hoarding("hoarding", [], []))
    with (
        gpf.local_client(1, "1GB", scratch=(disk := small_disk(10 * MB))) as client,
        pytest.raises(gpf.DiskFullError, match=f"the disk at {disk} is full.* spills there"),
    ):
        pipeline.run(client)


@pytest.mark.full
@pytest.mark.parametrize(
    ("small", "size", "place"),
    [
        ("scratch", 200_000, "gpfdask-"),
        ("output", 200_000, "checkpoints"),
        ("output", 4 * MB, "temporary"),
    ],
)
def test_a_disk_that_fills_up_is_named(client, sample, small_disk, tmp_path, small, size, place):
    folders = {"scratch": tmp_path, "output": tmp_path, small: (disk := small_disk(size))}
    pipeline = gpf.germline(
        sample.reference, sample.first, keep="bam", output=folders["output"] / "out"
    )
    pipeline.needs = preflight.Needs()

    def fill(step, done, total):
        with contextlib.suppress(OSError):
            if step == "partition":
                (disk / "other").write_bytes(bytes(size))

    with pytest.raises(
        gpf.DiskFullError, match=f"in {disk}/.*{place}.*: the disk at {disk} is full"
    ):
        pipeline.run(client, scratch=folders["scratch"], progress=fill)


def test_a_first_run_counts_its_index_and_a_later_one_does_not(sample, tmp_path):
    reference = shutil.copy(sample.reference, tmp_path)

    def need():
        return max(use.index for use in gpf.germline(reference, sample.first).needs.disk)

    foreseen, folder = need(), gpf.index(reference)
    assert foreseen == pytest.approx(sum(p.stat().st_size for p in folder.iterdir()), rel=0.02)
    assert need() == 0
    sizes = {path: path.stat().st_size for path in folder.glob("kmers.*.npy")}
    for path in [*sizes, folder / "kmers.manifest.json"]:  # which 0.2.0 did not make
        path.unlink()
    assert need() == pytest.approx(sum(sizes.values()), rel=0.02)


def test_a_run_and_index_ask_for_the_same_disk_to_build_it(sample, client, tmp_path, monkeypatch):
    reference = shutil.copy(sample.reference, tmp_path)
    (pipeline := gpf.Pipeline()).needs = dataclasses.replace(
        gpf.germline(reference, sample.first).needs, disk=()
    )
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=235_000))
    for attempt in lambda: pipeline.run(client), lambda: gpf.index(reference):
        with pytest.raises(gpf.InputError, match=r"\.gpfdask needs 24\d kB of disk"):
            attempt()
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=245_000))
    pipeline.run(client)
    gpf.index(reference)


@pytest.mark.full
def test_index_asks_at_once_for_the_disk_that_is_enough(small_disk):
    def index(size):
        path = simulation.write_fasta(small_disk(size) / "ref.fa", genome(c=1_000_000))
        return gpf.index(path)

    with pytest.raises(gpf.InputError, match="needs 4 MB of disk"):
        index(4_900_000)
    index(5_100_000)  # the FASTA takes 1 MB


@pytest.mark.full
def test_bwas_temporary_files_are_foreseen_and_their_disk_is_named(sample, small_disk, tmp_path):
    tool("bwa", "index", reference := shutil.copy(sample.reference, tmp_path))
    for size in (1 * MB, 4 * MB):  # too small for the FASTQ, and for the SAM
        pipeline = gpf.align(reference, sample.first, output=tmp_path / "a.bam", aligner="bwa-mem")
        with gpf.local_client(1, scratch=(disk := small_disk(size))) as client:
            with pytest.raises(gpf.InputError, match="for the aligner's files"):
                pipeline.run(client)
            pipeline.needs = preflight.Needs()
            with pytest.raises(gpf.DiskFullError, match=f"the disk at {disk} is full"):
                pipeline.run(client)


@pytest.mark.full
def test_the_disk_that_a_refusal_asks_for_is_enough(client, sample, small_disk):
    def run(disk):
        files = sample.reference, sample.first, sample.second
        options = {"known_sites": sample.known_sites, "gvcf": True, "keep": "bam"}
        gpf.germline(*files, output=disk / "out", **options).run(client, scratch=disk)

    with pytest.raises(gpf.InputError, match="of disk") as refusal:
        run(small_disk(500_000))
    need = float(re.search(r"about (\S+) MB", str(refusal.value))[1]) * MB
    run(small_disk(int(disk_space.MARGIN * need)))


@pytest.mark.full
def test_the_command_names_the_folder_in_which_a_file_grew_too_large(aligned, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    flags = "-o", tmp_path / "out.bam", "--scratch", tmp_path
    done = cli("markdup", aligned, *flags, status=1, preexec_fn=limit)
    assert f"Error: cannot write in {tmp_path}/" in done.stderr and "Traceback" not in done.stderr
