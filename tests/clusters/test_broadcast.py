import threading

import pytest

from gpfdask.clusters.workers import on_each_worker


def test_each_worker_answers(client):
    assert on_each_worker(client, abs, -3) == dict.fromkeys(client.nthreads(), 3)


def test_the_functions_own_error_is_not_taken_for_a_lost_worker(client, tmp_path):
    with pytest.raises(FileNotFoundError):
        on_each_worker(client, (tmp_path / "absent").read_bytes)


def test_the_event_loop_is_left_free_for_heartbeats(client):
    assert on_each_worker(client, threading.get_ident) != client.run(threading.get_ident)
