import os
import subprocess
import sys

import pytest

from tests.fuzz.targets import TARGETS
from tests.support import ROOT


@pytest.mark.full
def test_damaged_inputs_give_input_errors_only(tmp_path):
    command = [sys.executable, "-m", "tests.fuzz", "--seconds", "10", "--folder", tmp_path]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    # htslib's warnings quote damaged bytes.
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    assert done.stdout.count(" 0 faults") == len(TARGETS)
