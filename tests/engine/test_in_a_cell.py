"""What a notebook's cell shows of long work, of Stop and of errors, in a real kernel."""

import pytest
from jupyter_client.manager import start_new_kernel

PATIENCE = 120
SETUP = """
import time, dask, numpy as np, gpfdask as gpf
from gpfdask import arrays

client = gpf.local_client(cores=2)
dask.config.set({"gpfdask.block-size": 800})
x = arrays.DelayedArray(np.ones((200, 200)))
"""


@pytest.fixture(scope="module")
def run_cell():
    manager, kernel = start_new_kernel(startup_timeout=PATIENCE)

    def run(code, stop_at=None):
        """The contents of the cell's outputs. Stop is pressed at the first of the type given."""
        outputs = []

        def hear(message):
            if message["msg_type"] not in ("status", "execute_input"):
                outputs.append(message["content"])
                if message["msg_type"] == stop_at and len(outputs) == 1:
                    manager.interrupt_kernel()

        kernel.execute_interactive(code, output_hook=hear, timeout=PATIENCE, stop_on_error=False)
        return outputs

    assert run(SETUP) == []
    yield run
    kernel.stop_channels()
    manager.shutdown_kernel(now=True)


def test_long_work_shows_a_bar_and_stops_with_one_line(run_cell):
    *bar, error = run_cell("arrays.block_apply(lambda _: time.sleep(0.2), x)", "display_data")
    assert list(bar[0]["data"]) == ["text/plain"]
    assert "read the matrix" in bar[0]["data"]["text/plain"]
    assert bar[-1]["data"] == {"text/plain": ""}
    assert len({output["transient"]["display_id"] for output in bar}) == 1
    assert (error["ename"], error["traceback"]) == ("KeyboardInterrupt", ["Stopped."])
    assert run_cell("import gc; gc.collect(); time.sleep(0.3)") == []


def test_an_error_shows_as_its_message(run_cell):
    (error,) = run_cell("gpf.local_client(memory='some')")
    assert error["traceback"] == [
        "InputError: 'some' is not a usable amount of memory, such as 8GB"
    ]
