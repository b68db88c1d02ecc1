"""generate: the model to data/NAME/store.zarr, a part at a time.

Making a dataset's parts on Dask's workers. They send them back, and so need no shared disk.

The stores that `generate` is filling. They outlive an interruption, so that it can resume.

All that is needed to make a dataset's parts, here or on another machine.
"""

import logging
import pickle
import shutil
import threading
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import xarray as xr

from causalmint.errors import CausalmintError, needs_extra
from causalmint.generators.devices import choose_device, choose_threads, describe_device
from causalmint.generators.interface import Generated, generator_of
from causalmint.io.documents import load_json, write_json
from causalmint.io.hashing import hash_json
from causalmint.io.stores import Model, PartWriter, open_store, read_model, write_store
from causalmint.pipeline.digests import code_digest
from causalmint.pipeline.records import running
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import say, track
from causalmint.schema.base import Document, Stored
from causalmint.schema.layout import HIDDEN, MODEL, SOURCE, STORE
from causalmint.schema.stores import SourceAttributes, StoreAttributes


@dataclass(frozen=True)
class GenerationJob:
    kind: str
    params: Document
    model: Model
    real: xr.Dataset
    device: str
    """As `runtime.device` has it."""

    def start(self) -> tuple[Generated, str]:
        """With a description of the device that it takes here."""
        device = choose_device(self.device)
        choose_threads(device, self.real.sizes.get("variable", 0))
        generated = generator_of(self.kind).generate(self.params, self.model, self.real, device)
        return generated, describe_device(device)


DONE = "done"


class Unfinished:
    """The caller holds the dataset's lock. What a run with another `digest` left is removed."""

    def __init__(
        self, root: Path, name: str, digest: str, coordinates: xr.Dataset, attributes: Stored
    ) -> None:
        self.folder = root / ".scratch" / f"{name}.unfinished" / digest
        self.coordinates, self.attributes = coordinates, attributes
        self.done = len(list(self.folder.glob(f"{DONE}/*")))
        if self.done and not self._is_intact():
            say(f"{name}: the parts that an earlier run left are damaged, and are made again.")
            self.done = 0
        if not self.done:
            shutil.rmtree(self.folder.parent, ignore_errors=True)
            (self.folder / DONE).mkdir(parents=True)
            write_store(self.folder / STORE, coordinates, attributes)
            write_store(self.folder / HIDDEN, xr.Dataset(), Stored())
            self.writers = self._open()

    def fill(self, generated: Generated) -> None:
        """In order. A part is written while the next is made, and no more are held."""
        numbers = range(self.done, generated.count)
        parts = zip(track(numbers, "generating, parts"), generated.make(numbers), strict=True)
        with ThreadPoolExecutor(1) as writer:
            writing = writer.submit(lambda: None)
            for number, part in parts:
                writing.result()
                writing = writer.submit(self._write, number, part)
            writing.result()

    def move_to(self, folder: Path) -> None:
        (self.folder / DONE).rename(folder / DONE)  # first, so that nothing resumes from a half
        for partial in list(self.folder.rglob("*.partial")):  # what Zarr was writing when killed
            partial.unlink()
        for store in (STORE, HIDDEN):
            (self.folder / store).rename(folder / store)
        shutil.rmtree(self.folder.parent)

    def _open(self) -> dict[str, PartWriter]:
        return {
            STORE: PartWriter(self.folder / STORE, self.coordinates),
            HIDDEN: PartWriter(self.folder / HIDDEN, self.coordinates.reset_coords(drop=True)),
        }

    def _is_intact(self) -> bool:
        """A power cut can lose what was written before a part was marked as done."""
        try:
            self.writers, found = self._open(), open_store(self.folder / STORE, StoreAttributes)
            marks = (load_json(self.folder / DONE / str(n)) for n in range(self.done))
            return (
                StoreAttributes(**found.attrs) == self.attributes
                and all(found.variables[n].equals(v) for n, v in self.coordinates.variables.items())
                and all(self.writers[s].holds(mark[s]) for mark in marks for s in self.writers)
            )
        except Exception:  # Zarr and its codecs have no base class in common
            return False

    def _write(self, number: int, part: xr.Dataset) -> None:
        seen = part.drop_vars("hidden", errors="ignore")
        shares = {STORE: seen, HIDDEN: part.drop_vars(seen.data_vars)}
        receipts = {store: self.writers[store].write(share) for store, share in shares.items()}
        write_json(mark := self.folder / "mark", receipts)
        mark.rename(self.folder / DONE / str(number))


AHEAD = 2  # parts for each thread of the cluster
SECONDS_TO_CONNECT, SECONDS_FOR_WORKERS = 30, 600
RESUME = "Finished parts are kept, so run it again."

_started = threading.local()


@contextmanager
def spread(order: GenerationJob, cluster: str | None) -> Iterator[tuple[Generated, str]]:
    """As `order.start()`, but with a `cluster` its workers make the parts, on their own devices."""
    if not cluster:
        yield order.start()
        return
    with needs_extra("dask", "runtime.cluster"):
        import distributed
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its tracebacks repeat our message
    lost = (distributed.KilledWorker, distributed.CancelledError, distributed.comm.CommClosedError)
    with ExitStack() as stack:
        client = _connect(distributed, cluster, stack)
        code = code_digest("generate", order.kind)
        try:
            # As a task, so that the scheduler can send it again when its worker is lost.
            with warnings.catch_warnings(action="ignore"):  # that a large task is slow to send
                sent = client.submit(pickle.loads, pickle.dumps(order), pure=False)
                key = uuid4().hex
            outline, device = _result(client.submit(_outline, sent, key, code))

            def make(numbers: range) -> Iterator[xr.Dataset]:
                pending: deque[Any] = deque()
                for number in numbers:
                    # In turn, or Dask would keep them all on the worker that has the order.
                    slots = [w for w, n in sorted(client.nthreads().items()) for _ in range(n)]
                    turn = (
                        {"workers": slots[number % len(slots)], "allow_other_workers": True}
                        if slots
                        else {}
                    )
                    pending.append(client.submit(_part, sent, key, code, device, number, **turn))
                    if len(pending) > AHEAD * len(slots):
                        yield _result(pending.popleft())
                while pending:
                    yield _result(pending.popleft())

            yield replace(outline, make=make), device
        except lost as error:
            raise CausalmintError(f"The cluster failed: {error}\n{RESUME}") from None


def _connect(distributed: Any, cluster: str, stack: ExitStack) -> Any:
    address = cluster
    if cluster.startswith("local"):
        address = distributed.LocalCluster(
            n_workers=int(cluster.partition(":")[2] or distributed.system.CPU_COUNT),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # it serves HTTP even so
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(address)
    try:
        client = stack.enter_context(distributed.Client(address, timeout=SECONDS_TO_CONNECT))
        say(f"generating on {cluster}, which has {len(client.nthreads())} worker(s)")
        client.wait_for_workers(1, timeout=SECONDS_FOR_WORKERS)
    except OSError as error:
        raise CausalmintError(
            f"runtime.cluster: {cluster} cannot be used: {error}\n"
            "Start its scheduler and workers, or set runtime.cluster to local or null."
        ) from None
    return client


def _result(future: Any) -> Any:
    """Dask itself would wait for ever once the last worker is lost."""
    while True:
        with suppress(TimeoutError):
            return future.result(timeout=SECONDS_TO_CONNECT)
        try:
            future.client.wait_for_workers(1, timeout=SECONDS_FOR_WORKERS)
        except TimeoutError:
            raise CausalmintError(f"The cluster has no worker left.\n{RESUME}") from None


def _start(order: GenerationJob, key: str, code: str) -> tuple[Generated, str]:
    """On a worker: once for each thread."""
    if getattr(_started, "key", None) != key:
        if code_digest("generate", order.kind) != code:
            raise CausalmintError(
                "A worker has another causalmint than this machine, so DVC would track the wrong "
                "code.\nInstall the same one on every worker, and restart them."
            )
        _started.result, _started.key = order.start(), key
    return _started.result  # type: ignore[no-any-return]


def _outline(order: GenerationJob, key: str, code: str) -> tuple[Generated, str]:
    generated, device = _start(order, key, code)
    return replace(generated, make=Generated.make), device


def _part(order: GenerationJob, key: str, code: str, device: str, number: int) -> xr.Dataset:
    generated, own = _start(order, key, code)
    if own != device:
        raise CausalmintError(
            f"The workers differ: one has {device}, and another {own}.\n"
            "The recipe records one device, so use workers of one sort."
        )
    (part,) = generated.make(range(number, number + 1))
    return part


def run(workspace: Workspace, name: str) -> None:
    runtime, params = workspace.runtime, workspace.dataset(name)
    with running(workspace, "generate", name) as job:
        real = open_store(job.inputs / SOURCE, SourceAttributes).load()
        model = read_model(job.inputs / MODEL)
        order = GenerationJob(workspace.kind(name), params.sample, model, real, runtime.device)
        with spread(order, runtime.cluster) as (generated, job.device):
            attributes = StoreAttributes(
                name=name,
                kind=params.kind,
                method=generated.method,
                assumptions=generated.assumptions,
                step_seconds=real.attrs["step_seconds"],
                sampling=generated.sampling,
                time_steps=generated.time_steps,
            )
            digest = hash_json([job.digest, job.device])
            stores = Unfinished(workspace.root, name, digest, generated.coordinates, attributes)
            if stores.done:
                say(f"{name}: {stores.done} of {generated.count} parts were already made.")
            stores.fill(generated)
        stores.move_to(job.outputs)
