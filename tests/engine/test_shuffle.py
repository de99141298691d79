import numpy as np
import pyarrow as pa
import pytest

import gpfdask as gpf
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import opaque, tasks, total


@pytest.mark.parametrize("count", [1, 2, 9])
def test_each_row_arrives_in_exactly_its_part(client, count, tmp_path, monkeypatch):
    monkeypatch.setattr("gpfdask.engine.tasks.ENOUGH_BATCHES", 2)
    schema = pa.schema({"number": pa.int64()})
    chunks = np.split(np.arange(0, 300, 3), [0, 40, 41])  # some chunks and parts stay empty
    tables = [opaque(addressed(pa.table([chunk], schema), chunk % count)) for chunk in chunks]
    arrived = client.gather(client.compute(shuffle("rows", tables, schema, count, tmp_path)))
    assert len(list(tmp_path.iterdir())) == 2
    expected = [[n for n in range(0, 300, 3) if n % count == part] for part in range(count)]
    assert [sorted(table["number"].to_pylist()) for table in arrived] == expected


class Summing(gpf.Process):
    def run(self, run):
        parts = tasks("invert", lambda number: 1 / number, range(40))
        run.gather("sum", [total(parts)], watch=parts)


def test_a_failure_below_a_tree_of_sums_leaves_the_cluster_usable(client):
    kept = client.submit(abs, -1)
    (pipeline := gpf.Pipeline()).add_process(Summing("summing", [], []))
    with pytest.raises(ZeroDivisionError):
        pipeline.run(client)
    assert client.submit(abs, kept).result() == 1


def test_a_total_keeps_the_order_of_its_parts(client):
    parts = [opaque([number]) for number in range(40)]
    assert client.compute(total(parts)).result() == list(range(40))
