"""Batch clusters, with a stand-in for SLURM that starts each job at once on this machine."""

import os
import stat
import subprocess
import sys
import time
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client, Security
from distributed.utils import Deadline

import gpfdask as gpf
from gpfdask.aligner.index import unique_kmers
from gpfdask.clusters.heartbeats import HeartbeatWatch
from gpfdask.clusters.job_renewal import Lifetime
from gpfdask.engine import preflight
from gpfdask.engine.disk_space import DiskUse
from gpfdask.engine.monitor import Monitor
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import tasks, total
from gpfdask.workflows.simulation import write_fasta
from tests.clusters.nodes import wait_until
from tests.clusters.test_cluster import DASK_PAGES, status_of
from tests.support import cli, tool, vcf_records

JOB = {"cores": 2, "memory": "3GB", "scheduler_options": {"host": "127.0.0.1"}}
SBATCH = 'script=$(cat "$1"); setsid bash -c "$script" &> "$0.log" & echo $! | tee -a "$0.jobs"'
SCANCEL = 'kill -- "-$1" || true'


def install(folder, patch, **programs):
    for name, text in ({"squeue": "echo PD"} | programs).items():
        (folder / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
        (folder / name).chmod(0o755)
    patch.setenv("PATH", str(folder), prepend=os.pathsep)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client with one job running, and that job's processes."""
    folder = tmp_path_factory.mktemp("batch")
    options = JOB | {"worker_extra_args": ["--host=127.0.0.1"], "shared_temp_directory": folder}
    with pytest.MonkeyPatch.context() as patch:
        install(folder, patch, sbatch=SBATCH, scancel=SCANCEL)
        with gpf.batch_client("slurm", 1, **options) as client:
            client.wait_for_workers(1, timeout=120)
            job = psutil.Process(int((folder / "sbatch.jobs").read_text()))
            processes = [job, *job.children(recursive=True)]
            (worker,) = client.run(os.getpid).values()
            yield client, processes
        psutil.wait_procs([p for p in processes if p.pid == worker], timeout=60)
        assert not psutil.pid_exists(worker)


def test_all_ports_need_the_key_or_serve_nothing(cluster):
    client, processes = cluster
    (worker,) = client.scheduler_info()["workers"].values()
    guarded = {client.scheduler.address, worker["nanny"], *client.nthreads()}
    assert {address.split("://")[0] for address in guarded} == {"tls"}
    sockets = [s for process in processes for s in process.net_connections()]
    listening = [s.laddr for s in sockets if s.status == psutil.CONN_LISTEN]
    plain = [one for one in listening if f"tls://{one.ip}:{one.port}" not in guarded]
    plain += [s.getsockname() for s in client.cluster.scheduler.http_server._sockets.values()]
    assert len(plain) == 2 and {host for host, _ in plain} == {"127.0.0.1"}
    assert {status_of(address, page) for address in plain for page in DASK_PAGES} == {404}


def test_a_client_without_the_key_is_refused(cluster):
    client, _ = cluster
    stranger = Security.temporary()
    stranger.tls_ca_file = client.security.tls_ca_file  # it trusts us, but we do not know it
    address, known = client.scheduler.address, set(client.cluster.scheduler.clients)
    for way, security in (address, stranger), (address.replace("tls", "tcp"), None):
        with pytest.raises(OSError):
            Client(way, security=security, timeout=1, set_as_default=False)
    assert set(client.cluster.scheduler.clients) == known


def test_only_the_user_can_read_the_key(cluster):
    words = cluster[0].cluster.job_script().split()
    assert stat.S_IMODE(Path(words[words.index("--tls-key") + 1]).stat().st_mode) == 0o600


def test_workers_get_the_memory_settings(cluster):
    found = cluster[0].run(lambda: dask.config.get("distributed.worker.memory.pause"))
    assert list(found.values()) == [False]
    ticks = cluster[0].run(lambda: dask.config.get("distributed.admin.tick.interval"))
    assert list(ticks.values()) == ["500ms"]


def test_a_worker_may_be_silent_for_five_minutes_of_the_schedulers_own_time(cluster):
    scheduler = cluster[0].cluster.scheduler
    assert scheduler.plugins[HeartbeatWatch.name].seconds == 300 and scheduler.worker_ttl is None


def test_a_tiny_estimate_is_in_words():
    assert preflight.Needs(core_hours=9e-5).estimate.endswith("take under 0.1 core-hours")


def test_the_records_are_those_of_a_local_run(cluster, client, sample, tmp_path):
    reads = sample.reference, sample.first, sample.second
    for name, own in ("local", client), ("batch", cluster[0]):
        record = gpf.germline(*reads, output=tmp_path / name).run(own)
    local, batch = (vcf_records(tmp_path / name / "variants.vcf.gz") for name in ("local", "batch"))
    assert batch == local and len(local) > 50
    assert record.shuffles.set_index("name").bytes["reads"] > 0
    assert not list((tmp_path / "batch").glob(".*"))


def test_the_check_lists_all_problems(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("unshared.fq").touch()  # a relative path is elsewhere for the worker
    ours = preflight.versions() | {"gpfdask": "0.0.0"}
    monkeypatch.setattr(preflight, "versions", lambda: ours)
    pipeline = gpf.Pipeline()
    disk = [DiskUse(shuffle=10**18)]
    pipeline.needs = preflight.Needs([Path("unshared.fq")], {"the index": 10**10}, disk, 14.2)
    with pytest.raises(gpf.InputError) as refusal:
        pipeline.run(cluster[0])
    _, version, file, memory, disk = str(refusal.value).splitlines()
    assert "not 0.0.0, on 1 of 1 workers" in version and "unshared.fq cannot be read" in file
    assert "10 GB for the index" in memory and "of disk" in disk
    assert pipeline.record.notes == ["The run should take about 14 core-hours"]
    assert list(tmp_path.iterdir()) == [tmp_path / "unshared.fq"]


def test_a_read_only_index_without_kmers_needs_a_shared_cache(
    cluster, tmp_path, monkeypatch, caplog
):
    (shelf := tmp_path / "shelf").mkdir()
    reference = write_fasta(shelf / "ref.fa", {"c": b"GATTACACCGTA" * 50})
    folder = gpf.index(reference)
    for path in folder.glob(f"{unique_kmers.NAME}.*"):  # as release 0.2.0 left it
        path.unlink()
    folder.chmod(0o555)
    (reads := tmp_path / "a.fq").write_text("@read\nACGT\n+\ncut")

    def refusal():
        with pytest.raises(gpf.InputError) as error:
            gpf.align(reference, reads, output=tmp_path / "a.bam").run(cluster[0])
        return str(error.value)

    assert str(reads) in refusal()  # with a shared cache, it gets as far as the reads
    monkeypatch.setenv("GPFDASK_CACHE", str(tmp_path / "own"))
    cause = f"{folder} lacks the unique k-mers", "0.2.0", "workers do not share"
    remedy = f"`gpfdask index {reference}`", "set GPFDASK_CACHE"
    message = refusal()
    assert [words for words in (*cause, *remedy) if words not in message] == []

    gpf.index(reference)
    assert f"your cache, {tmp_path / 'own'}, has the unique k-mers" in caplog.text
    assert refusal() == message

    folder.chmod(0o755)
    gpf.index(reference)
    folder.chmod(0o555)
    assert str(reads) in refusal()


def test_tasks_are_sized_for_jobs_that_are_still_queued(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, sbatch="echo 7", scancel=f"echo $1 > {tmp_path}/cancelled")
    with gpf.batch_client("slurm", 3, **JOB | {"cores": 8, "memory": "16GB"}) as client:
        run = Run(client, Monitor(None, None, None, False), tmp_path)
        assert (run.threads, run.memory.largest) == ([4] * 6, 8_000_000_000)
    assert (tmp_path / "cancelled").read_text() == "7\n"


def test_a_refused_job_is_reported(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, sbatch="echo 'invalid partition' >&2; exit 1")
    with pytest.raises(gpf.InputError, match=r"(?s)slurm took no job.*invalid partition"):
        gpf.batch_client("slurm", **JOB)


def test_a_job_that_is_refused_later_is_submitted_again(tmp_path, monkeypatch, caplog):
    (calls := tmp_path / "calls").touch()
    all_but_the_second = f"echo >> {calls}; n=$(wc -l < {calls}); ((n != 2)) && echo $n"
    install(tmp_path, monkeypatch, sbatch=all_but_the_second, scancel="true")
    monkeypatch.setattr("gpfdask.clusters.job_renewal.LOST_AFTER", 0)
    with gpf.batch_client("slurm", 2, **JOB) as client:
        _work = client.map(abs, range(100))
        deadline = Deadline.after(60)
        while {job.job_id for job in list(client.cluster.workers.values())} != {"1", "3"}:
            assert not deadline.expired
            time.sleep(0.1)
    assert caplog.text.count("slurm refused a job") == 1


def dying(folder, count):
    """Stand-ins for a SLURM whose first jobs fail, and whose later ones start."""
    sbatch = f"""cd {folder}; echo >> submitted; n=$(wc -l < submitted)
        if ((n > {count})); then {SBATCH}; exit; fi
        (seq 20; echo "no module for job $n") > slurm-$n.out; touch failed-$n; echo $n"""
    return {
        "sbatch": sbatch,
        "squeue": f"[[ -e {folder}/failed-${{4#--jobs=}} ]] && echo F || echo R",
        "scancel": f"[[ -e {folder}/failed-$1 ]] || {SCANCEL}",
    }


def test_two_jobs_may_die_before_they_connect(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    install(tmp_path, monkeypatch, **dying(tmp_path, 2))
    with gpf.batch_client("slurm", 1, worker_extra_args=["--host=127.0.0.1"], **JOB) as client:
        assert client.submit(abs, -1).result(timeout=120) == 1
    first, second = (note for name, _, note in caplog.record_tuples if name == "gpfdask")
    head, *log = first.split("\n    ")
    assert head == f"Job 1 ended before it connected. Its log, {tmp_path}/slurm-1.out, ends:"
    assert log == [*map(str, range(12, 21)), "no module for job 1"] and "job 2" in second


def test_the_third_ends_the_run_and_any_later_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    install(tmp_path, monkeypatch, **dying(tmp_path, 9))
    failure = {"expected_exception": gpf.WorkerLostError, "match": "(?s)3 jobs in a row.*for job 3"}
    with gpf.batch_client("slurm", 1, **JOB) as client:
        with pytest.raises(**failure):
            gpf.Pipeline().run(client)
        (pipeline := gpf.Pipeline()).add_process(Summing("sum", [], []))
        monkeypatch.setattr(pipeline, "_check", lambda run: None)  # as if a worker had been there
        with pytest.raises(**failure):
            pipeline.run(client)
    assert (tmp_path / "submitted").read_text() == "\n" * 3


class Summing(gpf.Process):
    def run(self, run):
        parts = tasks("part", abs, range(40))
        run.compute("sum", parts, [total(parts)])


def test_a_run_with_a_worker_goes_on_however_many_jobs_die(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    install(tmp_path, monkeypatch, **dying(tmp_path, 0))
    with gpf.batch_client("slurm", 2, worker_extra_args=["--host=127.0.0.1"], **JOB) as client:
        client.wait_for_workers(1, timeout=120)
        install(tmp_path, monkeypatch, **dying(tmp_path, 9))
        _wishes = client.map(abs, range(100), resources={"unobtainable": 1})
        wait_until(lambda: "for job 4" in caplog.text)
        time.sleep(3)  # in which the next would have been submitted, but for the pause
        assert client.submit(abs, -1).result(timeout=60) == 1
        assert (tmp_path / "submitted").read_text() == "\n" * 4


@pytest.mark.parametrize(("listings", "is_replaced"), [(0, False), (1, True)])
def test_a_job_that_is_not_listed_has_died_only_if_it_once_was(
    listings, is_replaced, tmp_path, monkeypatch, caplog
):
    """One that went to another cluster, by `--clusters`, is never listed."""
    (queries := tmp_path / "queries").touch()
    squeue = f"echo >> {queries}; (($(wc -l < {queries}) <= {listings})) && echo PD && exit"
    squeue += "\necho 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1"
    install(tmp_path, monkeypatch, sbatch="echo 7", scancel="true", squeue=squeue)
    with gpf.batch_client("slurm", 1, log_directory=str(tmp_path), **JOB):
        wait_until(lambda: len(queries.read_text()) >= 3)
    assert (f"Job 7 ended before it connected. It left no log in {tmp_path}" in caplog.text) == (
        is_replaced
    )


def test_a_dry_run_prints_the_script(sample, tmp_path):
    settings = {"DASK_JOBQUEUE__SLURM__QUEUE": "long", "DASK_JOBQUEUE__SLURM__CORES": "8"}
    flags = "-o", "out", "--cluster=slurm", "--memory=16GB", "--dry-run"
    reads = "-r", sample.reference, "-1", sample.first
    done = cli("run", *reads, *flags, cwd=tmp_path, env=os.environ | settings)
    assert "#SBATCH -p long" in done.stdout and "--nworkers 2" in done.stdout
    assert "--lifetime 1440s" in done.stdout and "core-hours" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["slurm", "pbs", "sge", "moab", "oar", "lsf", "htcondor"])
def test_each_kind_has_a_script(kind, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, lsid="echo 'IBM Spectrum LSF 10.1'")
    script = gpf.job_script(kind, **JOB, **{"disk": "1GB"} if kind == "htcondor" else {})
    assert "--tls-key" in script and "127.0.0.1:0" in script
    exports = "\n".join(line for line in script.splitlines() if line.startswith("export"))
    subprocess.run(["bash", "-ec", exports], check=True)


def test_a_sites_settings_count_under_their_older_names():
    older = {"env-extra": ["module load python"], "extra": ["--resources=a=1"]}
    settings = {f"jobqueue.slurm.{name}": own for name, own in older.items()}
    with dask.config.set(settings), pytest.warns(FutureWarning, match="renamed"):
        script = gpf.job_script("slurm", **JOB)
    assert "\nmodule load python\n" in script and "--resources=a=1" in script


@pytest.mark.parametrize(
    ("kind", "walltime", "seconds"),
    [
        ("slurm", "30", 1800),
        ("slurm", "30:10", 1810),
        ("slurm", "1-12", 129_600),
        ("pbs", 90, 90),
        ("pbs", "02:00:01", 7201),
        ("lsf", "01:30", 5400),
        ("oar", "2", 7200),
    ],
)
def test_walltimes_are_read_as_each_system_does(kind, walltime, seconds):
    assert Lifetime.within(walltime, kind) == Lifetime(seconds)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("slurm", {"cores": 2}, "give the cores and the memory of one job"),
        ("slurm", JOB | {"walltime": "soon"}, "'soon' is not a walltime"),
        ("slurm", JOB | {"qeueu": "long"}, "unexpected keyword argument 'qeueu'"),
        ("cloud", JOB, "there is no cluster 'cloud'"),
    ],
)
def test_bad_settings_are_refused(kind, options, message):
    with pytest.raises(gpf.InputError, match=message):
        gpf.job_script(kind, **options)


def test_ctrl_c_still_interrupts_once_clusters_are_imported():
    script = "import signal, gpfdask.clusters.batch; print(signal.getsignal(signal.SIGINT))"
    assert "default_int_handler" in tool(sys.executable, "-c", script)
