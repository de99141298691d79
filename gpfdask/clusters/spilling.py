"""Stops a run whose workers cannot spill. Dask would only log that, and outgrow the memory."""

import logging
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

from distributed import Client, Worker, WorkerPlugin

from gpfdask.errors import DiskFullError
from gpfdask.storage.files import full_disk

SPILL_LOG = logging.getLogger("distributed.spill")
TOPIC = "gpfdask-spills"

# Shared by a client's runs, since it can have only one handler for a topic.
_failures = WeakKeyDictionary[Client, list[tuple[int, str]]]()


class SpillWatch:
    """Hears of the spills that fail from now on."""

    def __init__(self, client: Client) -> None:
        if client not in _failures:
            failures = _failures[client] = []
            client.subscribe_topic(TOPIC, lambda event: failures.append(event[1]))
            with suppress(OSError):  # a worker that is lost does not keep it from the others
                client.register_plugin(_Reporter())
        self._failures = _failures[client]
        self._earlier = len(self._failures)

    def check(self) -> None:
        for failure in self._failures[self._earlier :]:
            raise DiskFullError(*failure)


class _Reporter(WorkerPlugin):
    """Passes a worker's full disk from Dask's log on to the client. It stays for other runs."""

    name, idempotent = TOPIC, True

    def setup(self, worker: Worker) -> None:
        self.worker = worker
        SPILL_LOG.addFilter(self._report)

    def teardown(self, worker: Worker) -> None:
        SPILL_LOG.removeFilter(self._report)

    def _report(self, record: logging.LogRecord) -> bool:
        cause, folder = record.exc_info and record.exc_info[1], Path(self.worker.local_directory)
        if isinstance(cause, OSError) and (error := full_disk(cause, folder)):
            message = f"{error}. The worker {self.worker.address} spills there"
            self.worker.log_event(TOPIC, (error.errno, message))
        return True
