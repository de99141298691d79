import numpy as np
import pyarrow as pa
import pytest

from gpfdask.engine import file_shuffle
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import opaque, total


@pytest.mark.parametrize("by_files", [False, True])
@pytest.mark.parametrize("count", [1, 2, 9])
def test_each_row_arrives_in_exactly_its_part(client, count, by_files, tmp_path, monkeypatch):
    monkeypatch.setattr(file_shuffle, "FEWEST_FILES", 2)
    schema = pa.schema({"number": pa.int64()})
    chunks = np.split(np.arange(0, 300, 3), [0, 40, 41])  # some chunks and parts stay empty
    tables = [opaque(addressed(pa.table([chunk], schema), chunk % count)) for chunk in chunks]
    with file_shuffle.using(tmp_path if by_files else None):
        arrived = client.gather(client.compute(shuffle(tables, schema, count)))
    assert len(list(tmp_path.iterdir())) == 2 * by_files
    expected = [[n for n in range(0, 300, 3) if n % count == part] for part in range(count)]
    assert [sorted(table["number"].to_pylist()) for table in arrived] == expected


def test_a_total_keeps_the_order_of_its_parts(client):
    parts = [opaque([number]) for number in range(40)]
    assert client.compute(total(parts)).result() == list(range(40))
