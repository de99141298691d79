"""Runs the programs of BLAST+, and leaves none running when its task is given up."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from gpfdask.clusters.workers import worker_folder
from gpfdask.engine.cancellation import end_if_given_up
from gpfdask.errors import InputError, WorkerLostError

ATTEMPTS = 3
WATCH_SECONDS = 0.2
# A data loader looks up the names that it does not find at NCBI; even "blastdb" does, where there
# is no local nr or nt. The database that is searched needs no loader.
OFFLINE = {"BLAST_USAGE_REPORT": "false", "NCBI_CONFIG__BLAST__DATA_LOADERS": "none"}
# These would change BLAST+'s batches and shortlists, which the merge has to know.
NOT_INHERITED = "BATCH_SIZE", "ADAPTIVE_CBS"
REASON = re.compile(r"^.*error:.*", re.IGNORECASE | re.MULTILINE)  # its usage text comes before


def require(program: str) -> None:
    if not shutil.which(program):
        raise InputError(
            f"{program} is not on the PATH. Install NCBI BLAST+ here and on every worker:"
            " `apt install ncbi-blast+`, `conda install -c bioconda blast` or `brew install blast`"
        )


def search_path() -> tuple[Path, ...]:
    """Where BLAST+ would look for a database: here, and in the BLASTDB of the shell or .ncbirc."""
    require("blastdbcmd")
    command = ["blastdbcmd", "-show_blastdb_search_path"]
    done = subprocess.run(command, env=os.environ | OFFLINE, capture_output=True)
    if done.returncode:
        raise _failure(command[0], done.stderr.decode(errors="replace"))
    folders = ["", *os.fsdecode(done.stdout).rstrip("\n").split(os.pathsep)]
    return tuple(dict.fromkeys(Path(folder).absolute() for folder in folders))


@contextlib.contextmanager
def workplace() -> Iterator[Path]:
    """A folder to run in. There all names are plain: BLAST+ splits paths at spaces and quotes."""
    with TemporaryDirectory(prefix="blast-", dir=worker_folder()) as folder:
        yield Path(folder)


def run(command: Sequence[str], output: Path, folders: Sequence[Path] = ()) -> list[str]:
    """Run in the folder of `output`, which gets what it prints. Return its warnings.

    A program that is killed is run again. It looks for databases and taxa in `folders`.
    """
    require(program := command[0])
    inherited = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    environment = inherited | OFFLINE | {"BLASTDB": os.pathsep.join(map(str, folders))}
    for _ in range(ATTEMPTS):
        status, messages = _attempt(command, output, environment)
        if status == 0:
            return [line.strip() for line in messages.splitlines() if line.strip()]
        if status > 0:
            raise _failure(program, messages)
    raise WorkerLostError(
        f"{program} died {ATTEMPTS} times in one task ({signal.strsignal(-status)})."
        " If it ran out of memory, use fewer cores or a smaller -max_target_seqs"
    )


def _failure(program: str, messages: str) -> InputError:
    reason = found[0] if (found := REASON.search(messages)) else messages[-500:]
    return InputError(f"{program}: {reason.strip().removeprefix('Error: ')}")


def _attempt(command: Sequence[str], output: Path, environment: dict[str, str]) -> tuple[int, str]:
    with (
        output.open("wb") as file,
        subprocess.Popen(
            command,
            cwd=output.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.PIPE,
        ) as process,
    ):
        try:
            while True:
                end_if_given_up()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    _, messages = process.communicate(timeout=WATCH_SECONDS)
                    return process.returncode, messages.decode(errors="replace")
        finally:
            process.kill()
