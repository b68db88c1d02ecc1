"""The stage `generate` runs a dataset's model, and writes data/NAME/store.zarr a part at a time.

The finished parts outlive an interruption, so that the stage can resume. They are made in this
process or by the workers of a Dask cluster, which send them back and so need no shared disk.
"""

import pickle
import shutil
import threading
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.interface import Generated, generator_of
from causalmint.io.cluster import connected, result_of
from causalmint.io.documents import load_json, write_json
from causalmint.io.hashing import hash_json
from causalmint.io.stores import Model, PartWriter, open_store, read_model, write_store
from causalmint.pipeline.digests import code_digest
from causalmint.pipeline.hardware import device_for, set_up
from causalmint.pipeline.records import running
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import say, track
from causalmint.schema.base import Document, Stored
from causalmint.schema.layout import HIDDEN, MODEL, SOURCE, STORE
from causalmint.schema.stores import SourceAttributes, StoreAttributes

DONE = "done"
"""This folder holds a file of checksums for each finished part, named by the part's number."""
PARTS_AHEAD = 2
"""This many parts are submitted ahead for each thread of a cluster."""
RESUME = "Finished parts are kept, so run it again."

_worker_thread = threading.local()


def run(workspace: Workspace, name: str) -> None:
    """Generate a dataset, or the parts of it that an interrupted run did not finish."""
    runtime = workspace.runtime
    params = workspace.dataset(name)
    with running(workspace, "generate", name) as work:
        real = open_store(work.inputs / SOURCE, SourceAttributes).load()
        model = read_model(work.inputs / MODEL)
        job = GenerationJob(params.kind, params.sample, model, real, runtime.device)
        with _started(job, runtime.cluster) as (generated, device):
            work.device = device
            attributes = StoreAttributes(
                name=name,
                kind=params.kind,
                method=generated.method,
                assumptions=generated.assumptions,
                step_seconds=real.attrs["step_seconds"],
                sampling=generated.sampling,
                time_steps=generated.time_steps,
            )
            digest = hash_json([work.digest, device])
            stores = PartialStores(workspace.root, name, digest, generated.coordinates, attributes)
            if stores.done:
                say(f"{name}: {stores.done} of {generated.count} parts were already made.")
            stores.fill(generated)
        stores.move_to(work.outputs)


@dataclass(frozen=True)
class GenerationJob:
    """A job holds all that is needed to make a dataset's parts, here or on another machine."""

    kind: str
    params: Document
    model: Model
    real: xr.Dataset
    device: str
    """The device that is asked for, as `runtime.device` has it."""

    def start(self) -> tuple[Generated, str]:
        """Return the dataset, ready to make its parts, and a description of the device used."""
        generator = generator_of(self.kind)
        device = device_for(generator, self.device)
        description = set_up(generator, device, self.real.sizes.get("variable", 0))
        return generator.generate(self.params, self.model, self.real, device), description


class PartialStores:
    """These are the store and the store of hidden variables, while they are being filled.

    The parts of an earlier run are kept if it had the same `digest` and they are intact. The
    caller must hold the dataset's lock.
    """

    def __init__(
        self, root: Path, name: str, digest: str, coordinates: xr.Dataset, attributes: Stored
    ) -> None:
        self.folder = root / ".scratch" / f"{name}.unfinished" / digest
        self.coordinates = coordinates
        self.attributes = attributes
        self.done = len(list(self.folder.glob(f"{DONE}/*")))
        if self.done and not self._reopen():
            say(f"{name}: the parts that an earlier run left are damaged, and are made again.")
            self.done = 0
        if not self.done:
            shutil.rmtree(self.folder.parent, ignore_errors=True)
            (self.folder / DONE).mkdir(parents=True)
            write_store(self.folder / STORE, coordinates, attributes)
            write_store(self.folder / HIDDEN, xr.Dataset(), Stored())
            self.writers = self._open()

    def fill(self, generated: Generated) -> None:
        """Add the missing parts in order. One is written while the next is made, and no more."""
        numbers = range(self.done, generated.count)
        parts = zip(track(numbers, "generating, parts"), generated.make(numbers), strict=True)
        with ThreadPoolExecutor(1) as writer:
            writing = writer.submit(lambda: None)
            for number, part in parts:
                writing.result()
                writing = writer.submit(self._write, number, part)
            writing.result()

    def move_to(self, folder: Path) -> None:
        """Move the finished stores into `folder`, and remove what is left of the work."""
        # This goes first, so that no later run resumes from stores that are half moved.
        (self.folder / DONE).rename(folder / DONE)
        for leftover in list(self.folder.rglob("*.partial")):  # Zarr leaves these when killed.
            leftover.unlink()
        for store in (STORE, HIDDEN):
            (self.folder / store).rename(folder / store)
        shutil.rmtree(self.folder.parent)

    def _open(self) -> dict[str, PartWriter]:
        return {
            STORE: PartWriter(self.folder / STORE, self.coordinates),
            HIDDEN: PartWriter(self.folder / HIDDEN, self.coordinates.reset_coords(drop=True)),
        }

    def _reopen(self) -> bool:
        """Open the stores of an earlier run, and say whether they are intact.

        A power cut can lose what was written before a part was marked as done.
        """
        try:
            self.writers = self._open()
            found = open_store(self.folder / STORE, StoreAttributes)
            coordinates = self.coordinates.variables.items()
            return (
                StoreAttributes(**found.attrs) == self.attributes
                and all(found.variables[name].equals(values) for name, values in coordinates)
                and all(self._holds(number) for number in range(self.done))
            )
        except Exception:  # The errors of Zarr and its codecs have no base class in common.
            return False

    def _holds(self, number: int) -> bool:
        """Say whether both stores still hold a finished part as it was written."""
        checksums = load_json(self.folder / DONE / str(number))
        return all(writer.holds(checksums[store]) for store, writer in self.writers.items())

    def _write(self, number: int, part: xr.Dataset) -> None:
        """Write a part to both stores, and only then mark it as done."""
        visible = part.drop_vars("hidden", errors="ignore")
        checksums = {
            STORE: self.writers[STORE].write(visible),
            HIDDEN: self.writers[HIDDEN].write(part.drop_vars(visible.data_vars)),
        }
        marker = self.folder / "mark"
        write_json(marker, checksums)
        marker.rename(self.folder / DONE / str(number))


@contextmanager
def _started(job: GenerationJob, cluster: str | None) -> Iterator[tuple[Generated, str]]:
    """Start a job here or, with a `cluster`, have its workers make the parts on their devices."""
    if not cluster:
        yield job.start()
        return
    with connected(cluster, "generating", RESUME) as client:
        # The job goes as a task, so that the scheduler can send it again if its worker is lost.
        with warnings.catch_warnings(action="ignore"):  # Dask warns that it is large.
            sent = client.submit(pickle.loads, pickle.dumps(job), pure=False)
        arguments = (sent, uuid4().hex, code_digest("generate", job.kind))
        outline, device = result_of(client.submit(_outline_on_worker, *arguments), RESUME)
        make = partial(_parts_from_cluster, client, (*arguments, device))
        yield replace(outline, make=make), device


def _parts_from_cluster(
    client: Any, arguments: tuple[Any, ...], numbers: range
) -> Iterator[xr.Dataset]:
    """Yield these parts in order. `arguments` are those of `_part_on_worker` but the number.

    The threads get parts in turn, or Dask would keep them all on the worker that has the job.
    """
    pending: deque[Any] = deque()
    for number in numbers:
        threads = []
        for worker, count in sorted(client.nthreads().items()):
            threads += [worker] * count
        placement = {}
        if threads:
            placement = {"workers": threads[number % len(threads)], "allow_other_workers": True}
        pending.append(client.submit(_part_on_worker, *arguments, number, **placement))
        if len(pending) > PARTS_AHEAD * len(threads):
            yield result_of(pending.popleft(), RESUME)
    while pending:
        yield result_of(pending.popleft(), RESUME)


def _start_on_worker(job: GenerationJob, job_id: str, code: str) -> tuple[Generated, str]:
    """Start a job once in each thread of a worker, provided that its code has this digest."""
    if getattr(_worker_thread, "job_id", None) != job_id:
        if code_digest("generate", job.kind) != code:
            raise CausalmintError(
                "A worker has another causalmint than this machine, so DVC would track the wrong "
                "code.\nInstall the same one on every worker, and restart them."
            )
        _worker_thread.started = job.start()
        _worker_thread.job_id = job_id
    started: tuple[Generated, str] = _worker_thread.started
    return started


def _outline_on_worker(job: GenerationJob, job_id: str, code: str) -> tuple[Generated, str]:
    """Return what `job.start` does, but for the function that makes parts, which cannot be sent."""
    generated, device = _start_on_worker(job, job_id, code)
    return replace(generated, make=Generated.make), device


def _part_on_worker(
    job: GenerationJob, job_id: str, code: str, device: str, number: int
) -> xr.Dataset:
    """Make one part, provided that this worker has the same `device` as the first."""
    generated, own_device = _start_on_worker(job, job_id, code)
    if own_device != device:
        raise CausalmintError(
            f"The workers differ: one has {device}, and another {own_device}.\n"
            "The recipe records one device, so use workers of one sort."
        )
    (part,) = generated.make(range(number, number + 1))
    return part
