"""Feed damaged inputs to each parser and decoder. Nothing but InputError may come out.

    NUMBA_BOUNDSCHECK=1 python -m tests.fuzz --seconds 600 [TARGET ...]

The input of the present case is always in the folder, so it is there after a crash or a hang.
"""

import faulthandler
import itertools
import tempfile
import time
import traceback
from pathlib import Path
from random import Random

import click

from gpfdask.errors import InputError
from tests.fuzz.mutations import mutated
from tests.fuzz.targets import TARGETS

HANG_SECONDS = 120


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=10.0, help="Processor time for each target.")
@click.option("--seed", default=0)
@click.option("--folder", type=Path, default=lambda: tempfile.mkdtemp(prefix="gpfdask-fuzz-"))
def main(names, seconds, seed, folder):
    faulthandler.enable()
    faults = sum(fuzz(name, seconds, Random(seed), folder / name) for name in names or TARGETS)
    raise SystemExit(faults > 0)


def fuzz(name, seconds, rng, folder):
    """Return the number of distinct faults. Each is printed, and its input kept."""
    folder.mkdir(parents=True, exist_ok=True)
    sound, read = TARGETS[name](folder)
    for content in sound:  # this also compiles the kernels, before the clock starts
        read(content)
    start, refused, faults = time.process_time(), 0, set()
    for case in itertools.count(1):
        (folder / "case").write_bytes(content := mutated(rng.choice(sound), rng))
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            read(content)
        except InputError:
            refused += 1
        except Exception as error:
            if (place := tuple(traceback.format_tb(error.__traceback__))) not in faults:
                faults.add(place)
                kept = (folder / "case").replace(folder / f"fault-{case}")
                print(f"{kept}\n{traceback.format_exc()}", flush=True)
        if (spent := time.process_time() - start) > seconds:
            break
    faulthandler.cancel_dump_traceback_later()
    print(
        f"{name}: {spent:.0f} s, {case} cases, {refused} refused, {len(faults)} faults", flush=True
    )
    return len(faults)


main()
