"""Stand-ins for the answers of each batch system. test_slurm.py asks a real one."""

import pytest

from gpfdask.clusters.job_status import JobStatus, describe_log, status_of
from tests.clusters.test_batch import install

LISTED, ENDED, UNKNOWN = JobStatus


@pytest.mark.parametrize(
    ("kind", "program", "answer", "exit_status", "status"),
    [
        ("slurm", "squeue", "CF\n", 0, LISTED),
        ("slurm", "squeue", "CG\n", 0, LISTED),
        ("slurm", "squeue", "OOM\n", 0, ENDED),
        ("slurm", "squeue", "slurm_load_jobs error: Socket timed out\n", 1, None),
        ("pbs", "qstat", "Job Id: 7.head\n    job_state = Q\n", 0, LISTED),
        ("pbs", "qstat", "Job Id: 7.head\n    job_state = C\n", 0, ENDED),
        ("pbs", "qstat", "qstat: 7.head Job has finished, use -x or -H\n", 35, ENDED),
        ("pbs", "qstat", "qstat: Unknown Job Id 7.head\n", 153, UNKNOWN),
        ("sge", "qstat", "job_number: 7\n", 0, LISTED),
        ("sge", "qstat", "Following jobs do not exist:\n7\n", 1, UNKNOWN),
        ("sge", "qstat", "job_number: 7\nerror reason    1: no such folder\n", 0, ENDED),
        ("htcondor", "condor_q", "5\n", 0, ENDED),
        ("lsf", "bjobs", "PEND\n", 0, LISTED),
        ("lsf", "bjobs", "EXIT\n", 0, ENDED),
        ("moab", "checkjob", "job 7\n\nState: Idle\n", 0, LISTED),
        ("moab", "checkjob", "job 7\n\nState: Completed\n", 0, ENDED),
        ("oar", "oarstat", "7: Waiting\n", 0, LISTED),
        ("oar", "oarstat", "7: Error\n", 0, ENDED),
        ("htcondor", "condor_q", "1\n", 0, LISTED),
        ("htcondor", "condor_q", "", 0, UNKNOWN),
    ],
)
def test_answers(kind, program, answer, exit_status, status, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, **{program: f"printf %s '{answer}'; exit {exit_status}"})
    assert status_of(kind, "7") is status


def test_only_the_jobs_own_log_is_shown(tmp_path):
    for name in ("slurm-17.out", "slurm-71.out", "dask-worker-7.out", "reads-7.fq"):
        (tmp_path / name).write_text("another's")
    assert "left no log" in describe_log("slurm", "7", tmp_path)
    (log := tmp_path / "dask-worker-7.err").touch()
    assert describe_log("slurm", "7", tmp_path) == f"Its log, {log}, is empty"
    log.write_bytes(b"not text: \xff\n")
    assert describe_log("slurm", "7", tmp_path).endswith("ends:\n    not text: \ufffd")
