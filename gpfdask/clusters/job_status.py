"""Asks a batch system what has become of a job, and finds that job's log."""

import enum
import re
import subprocess
from collections import deque
from pathlib import Path
from typing import NamedTuple

ANSWER_SECONDS = 30
LOG_LINES = 10


class JobStatus(enum.Enum):
    LISTED = enum.auto()  # it waits or runs
    ENDED = enum.auto()  # or set aside for an error, so that it will not start
    UNKNOWN = enum.auto()  # ended a while ago, or sent on to another cluster


class BatchSystem(NamedTuple):
    query: str  # {} stands for the job's id
    ended: str | None  # patterns in the answer
    unknown: str | None
    logs: tuple[str, ...]  # the files that may hold the job's standard error


SYSTEMS = {
    "slurm": BatchSystem(
        "squeue --noheader --states=all --format=%t --jobs={}",
        r"^(CD|F|CA|TO|OOM|NF|BF|DL|PR)$",
        "Invalid job id",
        ("*-{}.err", "slurm-{}.out"),
    ),
    "pbs": BatchSystem(
        "qstat -f {}", "job_state = [CF]|Job has finished", "Unknown Job Id", ("*.e{}", "{}.*.ER")
    ),
    "sge": BatchSystem("qstat -j {}", "^error reason", "jobs do not exist", ("*.o{}",)),
    "lsf": BatchSystem("bjobs -noheader -o stat {}", "^(DONE|EXIT)", "is not found", ("*-{}.err",)),
    "moab": BatchSystem("checkjob {}", "^State: (Completed|Removed)", None, ("*.e{}", "{}.*.ER")),
    "oar": BatchSystem("oarstat -s -j {}", ": (Terminated|Error)", None, ("*.{}.stderr",)),
    "htcondor": BatchSystem("condor_q {} -af JobStatus", "^[345]$", r"\A\Z", ("worker-{}.err",)),
}


def status_of(kind: str, job_id: str) -> JobStatus | None:
    """Ask the batch system about a job. None if it gives no answer, as when it is busy."""
    system = SYSTEMS[kind]
    command = system.query.format(job_id).split()
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    for pattern, status in (system.ended, JobStatus.ENDED), (system.unknown, JobStatus.UNKNOWN):
        if pattern and re.search(pattern, done.stdout + done.stderr, re.MULTILINE):
            return status
    return None if done.returncode else JobStatus.LISTED


def describe_log(kind: str, job_id: str, folder: Path) -> str:
    """Where the log is, and its last lines."""
    found = (path for pattern in SYSTEMS[kind].logs for path in folder.glob(pattern.format(job_id)))
    if not (path := next(found, None)):
        return f"It left no log in {folder}; the nodes must be able to write there"
    try:
        with path.open(errors="replace") as log:
            lines = deque(filter(str.strip, log), LOG_LINES)
    except OSError as error:
        return f"Its log, {path}, cannot be read ({error.strerror})"
    tail = "".join(f"\n    {line.rstrip()}" for line in lines)
    return f"Its log, {path}, ends:{tail}" if tail else f"Its log, {path}, is empty"
