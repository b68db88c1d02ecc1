"""A Dask cluster is joined here, and its results are waited for."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from causalmint.errors import CausalmintError, needs_extra
from causalmint.progress import say

SECONDS_TO_CONNECT = 30
SECONDS_FOR_WORKERS = 600


@contextmanager
def connected(cluster: str, activity: str, advice: str) -> Iterator[Any]:
    """Yield a client of a cluster that has a worker. A local cluster is started first.

    Args:
        cluster: The value of `runtime.cluster`.
        activity: What the cluster is for, such as "generating".
        advice: What the user should do if the cluster fails.
    """
    with needs_extra("dask", "runtime.cluster"):
        import distributed
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # It would repeat our messages.
    lost = (distributed.KilledWorker, distributed.CancelledError, distributed.comm.CommClosedError)
    with ExitStack() as stack:
        address = cluster
        if cluster.startswith("local"):
            address = stack.enter_context(_local_cluster(distributed, cluster))
        try:
            client = stack.enter_context(distributed.Client(address, timeout=SECONDS_TO_CONNECT))
            say(f"{activity} on {cluster}, which has {len(client.nthreads())} worker(s)")
            client.wait_for_workers(1, timeout=SECONDS_FOR_WORKERS)
        except OSError as error:
            raise CausalmintError(
                f"runtime.cluster: {cluster} cannot be used: {error}\n"
                "Start its scheduler and workers, or set runtime.cluster to local or null."
            ) from None
        try:
            yield client
        except lost as error:
            raise CausalmintError(f"The cluster failed: {error}\n{advice}") from None


def result_of(future: Any, advice: str) -> Any:
    """Wait for a future while the cluster has workers. Dask itself would wait for ever."""
    while True:
        with suppress(TimeoutError):
            return future.result(timeout=SECONDS_TO_CONNECT)
        try:
            future.client.wait_for_workers(1, timeout=SECONDS_FOR_WORKERS)
        except TimeoutError:
            raise CausalmintError(f"The cluster has no worker left.\n{advice}") from None


def _local_cluster(distributed: Any, cluster: str) -> Any:
    _, _, workers = cluster.partition(":")
    return distributed.LocalCluster(
        n_workers=int(workers or distributed.system.CPU_COUNT),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # It serves HTTP even so.
        memory_limit=None,
        silence_logs=logging.CRITICAL,
    )
