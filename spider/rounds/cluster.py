"""The connection to Dask. This is the only place in the coordinator that knows of it."""

import json
import logging
import os
import re
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any

from spider.errors import SpiderError, UsageError
from spider.rounds import remote
from spider.rounds.segment import Order
from spider.wording import how_to_install

CONNECT_TIMEOUT = 5
_NEEDS_DASK = f"--cluster needs Dask: {how_to_install('cluster')}"


class SegmentLostError(Exception):
    """Its worker died, or it could not be brought here. Its URLs still wait in the crawl db."""


@contextmanager
def connect(address: str, scratch: str) -> Iterator["Cluster"]:
    try:
        import distributed
    except ImportError:
        raise UsageError(_NEEDS_DASK) from None
    dask_api: Any = distributed
    logger = logging.getLogger("distributed")
    with ExitStack() as cleanup:
        cleanup.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)  # we report failures ourselves, without tracebacks
        target: Any = address
        if address.startswith("local:") or address == "local":
            target = cleanup.enter_context(_local_cluster(address, scratch))
        try:
            client = dask_api.Client(target, timeout=CONNECT_TIMEOUT, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"--cluster {address}: {error}") from None
        except (OSError, TypeError, RuntimeError):
            raise SpiderError(f"cannot reach a Dask scheduler at {address}") from None
        yield Cluster(cleanup.enter_context(client), address)


@contextmanager
def _local_cluster(address: str, scratch: str) -> Iterator[Any]:
    import dask.config
    import distributed

    if not re.fullmatch(r"local:[1-9][0-9]{0,2}", address):
        raise UsageError(f"--cluster {address}: expected local:N, with N from 1 to 999")
    # Ctrl-C goes to the whole process group, and the workers must outlive it until we end them.
    # They inherit this mask. The resource tracker would lift it if it started later.
    resource_tracker.ensure_running()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    config = {
        "logging": {"distributed": "critical"},
        "temporary-directory": scratch,
        **{f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")},
    }
    with dask.config.set(config):
        try:
            cluster = distributed.LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=int(address.removeprefix("local:")),
                threads_per_worker=1,
                host="127.0.0.1",  # or Dask aims a socket at a public address, to learn its own
                # Whoever can reach a worker can make it run any code, and loopback is open to all
                # accounts. So the processes accept only a certificate that is made for this run.
                protocol="tls://",
                security=True,
                dashboard_address=None,
                worker_dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL + 1,
            )
        except ImportError:
            raise UsageError(_NEEDS_DASK) from None
        except RuntimeError as error:
            raise SpiderError(f"the local workers did not start: {error}") from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        with cluster:
            yield cluster


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._tasks: dict[str, tuple[Any, str]] = {}  # by segment: its future, and the worker meant

    def workers(self) -> list[str]:
        with suppress(Exception):
            if self._client.status == "running":
                return list(self._client.nthreads())
        raise SpiderError(f"lost the Dask scheduler at {self._address}. The same command resumes.")

    def start(self, order: Order, workers: list[str], on_end: Callable[[Order], None]) -> None:
        """Calls `on_end` on one of Dask's threads."""
        # A task that has seceded counts for nothing with the scheduler, so we spread them.
        load = Counter(worker for _, worker in self._tasks.values())
        worker = min(workers, key=load.__getitem__)
        # As one string, or Dask would search the whole list of URLs for futures.
        future = self._client.submit(
            remote.fetch,
            json.dumps(vars(order)),
            pure=False,
            workers=[worker],
            allow_other_workers=True,
        )
        self._tasks[order.id] = future, worker
        future.add_done_callback(lambda _: on_end(order))

    def collect(self, order: Order, folder: str) -> None:
        """Bring a finished segment's files into `folder`."""
        future, _ = self._tasks.pop(order.id)
        try:
            try:
                worker = future.result(timeout=6 * CONNECT_TIMEOUT)
            finally:
                future.release()  # or Dask would fetch it all again if that worker died
        except SpiderError as error:
            raise SpiderError(f"on a worker: {error}") from None
        except Exception as error:
            raise self._lost(order, error) from None
        for name in remote.FILES:
            private = os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT, 0o600)
            with open(private, "wb") as file:
                while file.write(self._read(order, worker, name, file.tell())) == remote.PIECE:
                    pass
        self.discard(order.mirror, order.id, [worker])

    def discard(self, mirror: str, id: str = "", workers: list[str] | None = None) -> None:
        """On these workers, or on all."""
        with suppress(Exception):  # a worker that is gone fetches nothing either
            self._client.run(
                remote.discard, mirror, id, not workers, workers=workers, on_error="ignore"
            )

    def wrap_up(self, mirror: str) -> None:
        with suppress(Exception):
            self._client.run(remote.wrap_up, mirror, on_error="ignore")

    def abandon(self, mirror: str) -> None:
        for id, (future, _) in self._tasks.items():
            future.release()
            self.discard(mirror, id)

    def _read(self, order: Order, worker: str, name: str, offset: int) -> bytes:
        try:
            pieces = self._client.run(
                remote.read, order.mirror, order.id, name, offset, workers=[worker]
            )
            return bytes(pieces[worker])
        except Exception as error:
            raise self._lost(order, error) from None

    def _lost(self, order: Order, error: Exception) -> SegmentLostError:
        self.discard(order.mirror, order.id)
        return SegmentLostError(f"{type(error).__name__}: {error}"[:300])
