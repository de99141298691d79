import collections
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import gpfdask as gpf
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.shuffle_files import Index, Merge
from gpfdask.engine.tasks import opaque, tasks, total
from tests.workflows.test_resume import Assassin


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


NUMBERS = pa.schema({"number": pa.int64()})


def shuffled(client, folder, parts_by_chunk, count):
    """Number the rows, shuffle them, and check that each part gets its own, in order."""
    sizes = list(map(len, parts_by_chunk))
    numbers, parts = np.arange(sum(sizes)), np.concatenate(parts_by_chunk)
    chunks = zip(np.split(numbers, np.cumsum(sizes)[:-1]), parts_by_chunk, strict=True)
    tables = [opaque(addressed(pa.table([rows], NUMBERS), own)) for rows, own in chunks]
    arrived = client.gather(client.compute(shuffle("rows", tables, NUMBERS, count, folder)))
    expected = [numbers[parts == part].tolist() for part in range(count)]
    assert [table["number"].to_pylist() for table in arrived] == expected


@pytest.fixture
def accesses(monkeypatch):
    """Counts how often a shuffle's files are opened for reading, and read."""
    counts, plain_open = collections.Counter(), Path.open

    def counting_open(path, mode="r", *others, **options):
        file = plain_open(path, mode, *others, **options)
        if path.name.startswith("shuffle-") and mode == "rb":
            counts["opens"] += 1
            plain_read = file.read
            file.read = lambda size: counts.update(reads=1) or plain_read(size)
        return file

    monkeypatch.setattr(Path, "open", counting_open)
    return counts


def test_many_small_pieces_are_merged_into_few(client, tmp_path, accesses):
    shuffled(client, tmp_path, [np.arange(300)] * 128, 300)  # 38,400 pieces
    assert accesses == {"opens": 128 + 2 * 300, "reads": 128 + 2 * 300}
    assert len(list(tmp_path.iterdir())) == 2  # the senders' files are gone


def test_a_small_shuffle_reads_each_piece_once_and_no_empty_one(client, tmp_path, accesses):
    shuffled(client, tmp_path, [np.arange(first, first + 3) for first in range(20)], 30)
    assert accesses == {"opens": 60, "reads": 60}
    assert len(list(tmp_path.iterdir())) == 20


@pytest.mark.parametrize("kind", ["even", "skewed", "sorted", "empty"])
def test_rows_keep_their_parts_through_several_merges(client, tmp_path, monkeypatch, kind):
    limits = {"FEW_PIECES": 0, "FEW_SOURCES": 1, "MERGED_AT_ONCE": 5}
    for name, limit in limits.items():
        monkeypatch.setattr(f"gpfdask.engine.shuffle.{name}", limit)
    monkeypatch.setattr("gpfdask.engine.shuffle_files.SMALLEST_MERGED_FILE", 20_000)
    rng = np.random.default_rng(0)
    parts = {
        "even": rng.integers(0, 60, 5000),
        "skewed": rng.integers(0, 60, 50_000) * (rng.random(50_000) < 0.1),
        "sorted": np.sort(rng.integers(0, 60, 5000)),
        "empty": np.empty(0, int),
    }
    shuffled(client, tmp_path, np.array_split(parts[kind], 27), 60)


def test_a_merge_has_files_of_even_size_and_may_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr("gpfdask.engine.shuffle_files.SMALLEST_MERGED_FILE", 1)
    sizes, indexes = np.repeat([100, 1], 200), []
    for number in range(8):
        (path := tmp_path / str(number)).write_bytes(bytes([number]) * sizes.sum())
        indexes.append(Index.of(path, np.arange(400), sizes))
    merge = Merge.plan(indexes, 8, tmp_path / "merged")
    for _ in range(2):
        index = merge.finish([merge.write(number) for number in range(8)])
    assert [bytes(piece) for piece in index.between(399, 400).read()] == [bytes(range(8))]
    assert max(path.stat().st_size for path in tmp_path.iterdir()) <= sizes.sum() + 800


class Shuffling(gpf.Process):
    def run(self, run):
        table = opaque(addressed(pa.table([[1]], NUMBERS), np.array([0])))
        run.compute("shuffle", shuffle("rows", [table], NUMBERS, 1, run.scratch))
        run._remover.submit(int).result()  # files go beside the next step
        run.record.counts[self.name]["files"] = len(list(run.scratch.iterdir()))


@pytest.mark.parametrize("can_lose_workers", [False, True])
def test_files_stay_only_if_a_worker_can_be_lost(client, monkeypatch, can_lose_workers):
    monkeypatch.setattr("gpfdask.engine.run.Run.can_lose_workers", can_lose_workers)
    (pipeline := gpf.Pipeline()).add_process(Shuffling("shuffling", [], []))
    assert pipeline.run(client).counts["shuffling"]["files"] == can_lose_workers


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


@pytest.mark.full
def test_a_worker_may_die_at_any_step_of_a_merge(tmp_path, monkeypatch):
    monkeypatch.setattr("gpfdask.engine.shuffle.FEW_PIECES", 0)
    kinds = ["merge", "end the merge", "barrier", "receive"]
    (deaths := tmp_path / "deaths").mkdir()
    with gpf.local_client(cores=2, processes=2) as client:
        client.cluster.scheduler.allowed_failures = len(kinds)
        client.register_plugin(Assassin(kinds, deaths))
        shuffled(client, tmp_path, [np.arange(50)] * 20, 50)
    assert {path.name for path in deaths.iterdir()} == set(kinds)
    assert len(list(tmp_path.glob("shuffle-*-0"))) == 1
