"""Arrays are kept in Zarr v3 stores, and fitted models as JSON and safetensors.

Plain xarray reads a store, and loading a store or a model runs no code. Two stores with the same
content digest hold the same values, however they are chunked or compressed.
"""

import hashlib
import json
import math
import warnings
import zlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import xarray as xr
import zarr
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save
from zarr.codecs import ZstdCodec

from causalmint.errors import CausalmintError
from causalmint.io.documents import load_json, parse, write_json
from causalmint.io.hashing import CLUTTER_FILES, CLUTTER_FOLDERS, hash_json
from causalmint.schema.base import Stored

DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
SAMPLES_PER_SHARD = 128
SAMPLES_PER_CHUNK = 16
VALUES_FOR_OWN_CHUNK = 2**19
VALUES_READ_AT_ONCE = 2**24
SMALL_STORE_BYTES = 2**24
MOST_FILES_IN_A_FOLDER = 5000  # The Hub takes twice as many.
WRITE_CONFIG: Any = {"write_empty_chunks": True}  # Looking for them takes longer than writing.
CLUTTER_WARNING = f"Object at ({CLUTTER_FILES}|{CLUTTER_FOLDERS}) is not recognized"

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)
Sizes = tuple[int, ...]
Receipt = dict[str, tuple[list[tuple[int | None, int | None]], int]]
"""For each array of a part, this gives its start and stop along each axis, and its checksum."""


def open_store(path: Path, attributes: type[Stored]) -> xr.Dataset:
    """Open a store lazily, and validate its attributes.

    A missing shard reads as NaN with no error, so only a hash can tell that a store is whole.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", CLUTTER_WARNING)
        # Version 2 is never read, since its metadata can name pickle as a codec.
        data: xr.Dataset = xr.open_zarr(path, consolidated=False, chunks=None, zarr_format=3)
    parse(attributes, data.attrs, path)
    return data


def load_if_small(data: xr.Dataset) -> None:
    """Read a small store into memory, which is far quicker than reading it piece by piece."""
    if data.nbytes <= SMALL_STORE_BYTES:
        data.load()


def write_store(path: Path, data: xr.Dataset, attributes: Stored) -> None:
    """Write a new store, with each array as one chunk. `PartWriter` can add larger arrays."""
    group = zarr.create_group(path, zarr_format=3, attributes=attributes.model_dump(mode="json"))
    for name, variable in data.variables.items():
        array = _create_array(group, data, name, variable, in_parts=False)
        array[...] = variable.values


class PartWriter:
    """This adds parts to a store, each at the range of tasks and samples that it is labelled with.

    The first part of an array decides how many tasks its shards hold. Writing some of a shard
    rewrites all of it, so parts should hold whole shards.
    """

    def __init__(self, path: Path, coordinates: xr.Dataset) -> None:
        self.group = zarr.open_group(path, mode="r+")
        self.coordinates = coordinates
        self.arrays: dict[Hashable, zarr.Array[Any]] = {
            name: array.with_config(WRITE_CONFIG) for name, array in self.group.arrays()
        }

    def write(self, part: xr.Dataset) -> Receipt:
        """Write a part, and return the receipt by which `holds` can check it later."""
        ranges = {
            axis: slice(int(labels[0]), int(labels[-1]) + 1)
            for axis, labels in part.indexes.items()
            if axis in ("task", "sample")
        }
        receipt: Receipt = {}
        for name, variable in part.data_vars.variables.items():
            if name not in self.arrays:
                self.arrays[name] = _create_array(
                    self.group, self.coordinates, name, variable, in_parts=True
                )
            region = tuple(ranges.get(axis, slice(None)) for axis in variable.dims)
            self.arrays[name][region] = variable.values
            ends = [(span.start, span.stop) for span in region]
            receipt[str(name)] = (ends, _checksum(variable.values))
        return receipt

    def holds(self, receipt: Receipt) -> bool:
        """Say whether a part can still be read as it was written."""
        for name, (ends, checksum) in receipt.items():
            region = tuple(slice(start, stop) for start, stop in ends)
            if _checksum(self.arrays[name][region]) != checksum:
                return False
        return True


def _create_array(
    group: zarr.Group, data: xr.Dataset, name: Hashable, like: xr.Variable, in_parts: bool
) -> zarr.Array[Any]:
    """Create an empty array with the axes of `like`, which are as long as `data` has them."""
    sizes = {**like.sizes, **data.sizes}
    shape = tuple(sizes[axis] for axis in like.dims)
    chunks, shards = _chunks_and_shards(like, shape) if in_parts else (shape, None)
    coordinates = [
        str(label)
        for label, coordinate in data.coords.items()
        if label not in data.dims and set(coordinate.dims) <= set(like.dims)
    ]
    names_coordinates = bool(coordinates) and name not in data.coords
    return group.create_array(
        str(name),
        shape=shape,
        dtype=str if is_text(like) else like.dtype,
        chunks=chunks,
        shards=shards,
        chunk_key_encoding={"name": "default", "separator": _separator(shape, shards or chunks)},
        compressors=ZstdCodec(level=3),  # gzip would put the time in each chunk.
        fill_value=np.nan if like.dtype.kind == "f" else None,
        config=WRITE_CONFIG,
        dimension_names=[str(axis) for axis in like.dims],
        attributes={"coordinates": " ".join(coordinates)} if names_coordinates else {},
    )


def _separator(shape: Sizes, in_file: Sizes) -> Literal[".", "/"]:
    """Return "." for names such as c.0.3, unless an array has too many files for one folder.

    DVC finds such files far sooner than those in folders, such as c/0/3.
    """
    counts = (math.ceil(size / max(length, 1)) for size, length in zip(shape, in_file, strict=True))
    return "." if math.prod(counts) <= MOST_FILES_IN_A_FOLDER else "/"


def _chunks_and_shards(part: xr.Variable, shape: Sizes) -> tuple[Sizes, Sizes | None]:
    """Choose the chunks and any shards of an array, from its first part and its whole shape.

    A file holds as many tasks as the part does. An array with samples must be (task, sample, ...).
    """
    sizes = dict(zip(part.dims, shape, strict=True))
    in_file = tuple(part.sizes[axis] if axis == "task" else sizes[axis] for axis in part.dims)
    if _is_large_by_task(part):
        return (1, *in_file[1:]), in_file
    if "sample" in part.dims:
        tasks, *rest = in_file
        if part.ndim > 2 or tasks == 1:
            samples, *rest = rest
            in_chunk = min(SAMPLES_PER_CHUNK, samples)
            in_shard = SAMPLES_PER_SHARD if samples > SAMPLES_PER_CHUNK else samples
            return (1, in_chunk, *rest), (tasks, in_shard, *rest)
    return in_file, None


def _is_large_by_task(array: xr.Variable) -> bool:
    """Say whether each task has so many values, as with images, that it is a chunk of its own."""
    is_by_task = array.dims[:1] == ("task",) and "sample" not in array.dims
    return is_by_task and math.prod(array.shape[1:]) >= VALUES_FOR_OWN_CHUNK


def _checksum(values: Any) -> int:
    if is_text(values):
        return zlib.crc32(repr(values.tolist()).encode())
    return zlib.crc32(np.ascontiguousarray(values).data)


def is_text(array: xr.Variable | NDArray[Any]) -> bool:
    """Say whether an array holds strings, in any of numpy's three ways."""
    return array.dtype.kind in "OTU"


def by_shard(data: Labelled) -> Iterator[Labelled]:
    """Yield the samples in order, as many at a time as one shard holds."""
    for first in range(0, data.sizes["sample"], SAMPLES_PER_SHARD):
        yield data.isel(sample=slice(first, first + SAMPLES_PER_SHARD))


def task_slices(array: xr.Variable) -> list[slice]:
    """Cut an array (task, ...) into runs of tasks that are small enough to read at once.

    Their length is a power of two, so that few chunks are read twice.
    """
    tasks, *rest = array.shape
    fitting = max(VALUES_READ_AT_ONCE // max(math.prod(rest), 1), 1)
    length = 2 ** int(math.log2(fitting))
    return [slice(first, first + length) for first in range(0, tasks, length)]


def blocks(array: xr.Variable) -> Iterator[xr.Variable]:
    """Yield an array's values in C order, in pieces that are small enough to read at once."""
    if array.dims[:1] == ("task",) and "sample" not in array.dims:
        yield from (array[tasks] for tasks in task_slices(array))
    elif "sample" not in array.dims or array.ndim == 2:
        yield array
    else:
        axis = array.get_axis_num("sample")
        for outer in np.ndindex(array.shape[:axis]):
            for first in range(0, array.shape[axis], SAMPLES_PER_SHARD):
                yield array[(*outer, slice(first, first + SAMPLES_PER_SHARD))]


def content_digest(data: xr.Dataset) -> str:
    """Return the SHA-256 of the arrays' names, axes, shapes, types and values.

    Attributes, chunks and compression do not count.
    """
    digest, _ = digests(data)
    return digest


def digests(data: xr.Dataset) -> tuple[str, dict[str, str]]:
    """Return the content digest, and a digest of each array by its name, from one reading."""
    summaries = {str(name): _summary(array) for name, array in data.variables.items()}
    return hash_json(summaries), {name: hash_json(summaries[name]) for name in sorted(summaries)}


def _summary(array: xr.Variable) -> dict[str, Any]:
    """Describe an array, with a hash of its values as little-endian bytes or lines of JSON."""
    digest = hashlib.sha256()
    for block in blocks(array):
        if is_text(array):
            lines = (f"{json.dumps(text)}\n" for text in block.values.flat)
            digest.update("".join(lines).encode())
        else:
            digest.update(block.values.astype(array.dtype.newbyteorder("<")).tobytes())
    dtype = "string" if is_text(array) else array.dtype.name
    return {"dims": array.dims, "shape": array.shape, "dtype": dtype, "sha256": digest.hexdigest()}


@dataclass(frozen=True)
class Model:
    """A fitted model is the document model.json, and named arrays of weights."""

    description: dict[str, Any]
    weights: dict[str, NDArray[Any]]
    hidden: xr.Dataset | None = None
    """The values that replay needs and no method may see. There are none before sampling."""


def write_model(folder: Path, model: Model) -> None:
    """Write a model's description and weights into a new folder."""
    folder.mkdir()
    write_json(folder / DESCRIPTION, model.description)
    # safetensors writes an array's memory as it lies, whatever its strides.
    ordered = {name: array.copy(order="C") for name, array in model.weights.items()}
    (folder / WEIGHTS).write_bytes(save(ordered))


def read_model(folder: Path, hidden: Path | None = None) -> Model:
    """Read a model, with the store of hidden values at `hidden` if there is one."""
    hidden_values = open_store(hidden, Stored) if hidden and hidden.is_dir() else None
    description = load_json(folder / DESCRIPTION)
    try:
        weights = load((folder / WEIGHTS).read_bytes())
    except SafetensorError as error:
        raise CausalmintError(f"{folder / WEIGHTS} is damaged: {error}.") from None
    return Model(description, weights, hidden_values)
