"""A fitted model on disk: JSON and safetensors, so that loading one runs no code.

The digest by which two stores are known to hold the same values.

Zarr v3 stores that plain xarray reads, with validated attributes.
"""

import hashlib
import json
import math
import warnings
import zlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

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

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)
Receipt = dict[str, tuple[list[tuple[int | None, int | None]], int]]
"""By array, where a part lies along each axis, and its checksum."""

SAMPLES_PER_SHARD = 128
SAMPLES_PER_CHUNK = 16
VALUES_FOR_OWN_CHUNK = 2**19
WRITING: Any = {"write_empty_chunks": True}  # looking for them takes longer than writing
ABOUT_CLUTTER = f"Object at ({CLUTTER_FILES}|{CLUTTER_FOLDERS}) is not recognized"


def write_store(path: Path, data: xr.Dataset, attributes: Stored) -> None:
    group = zarr.create_group(path, zarr_format=3, attributes=attributes.model_dump(mode="json"))
    for name, variable in data.variables.items():
        _create(group, data, name, variable, in_parts=False)[...] = variable.values


class PartWriter:
    """Adds parts to a store, each at the run of tasks and samples that it is labelled with.

    The first part of an array decides how many tasks its shards hold. Writing some of a shard
    rewrites all of it, so parts should hold whole shards.
    """

    def __init__(self, path: Path, coordinates: xr.Dataset) -> None:
        self.group, self.coordinates = zarr.open_group(path, mode="r+"), coordinates
        self.arrays: dict[Hashable, zarr.Array[Any]] = {
            name: array.with_config(WRITING) for name, array in self.group.arrays()
        }

    def write(self, part: xr.Dataset) -> Receipt:
        receipt: Receipt = {}
        runs = {
            dim: slice(int(labels[0]), int(labels[-1]) + 1)
            for dim, labels in part.indexes.items()
            if dim in ("task", "sample")
        }
        for name, variable in part.data_vars.variables.items():
            if name not in self.arrays:
                self.arrays[name] = _create(self.group, self.coordinates, name, variable, True)
            place = tuple(runs.get(dim, slice(None)) for dim in variable.dims)
            self.arrays[name][place] = variable.values
            receipt[str(name)] = [(s.start, s.stop) for s in place], _checksum(variable.values)
        return receipt

    def holds(self, receipt: Receipt) -> bool:
        """Whether a part can still be read as it was written."""
        return all(
            _checksum(self.arrays[name][tuple(slice(*ends) for ends in place)]) == checksum
            for name, (place, checksum) in receipt.items()
        )


def open_store(path: Path, attributes: type[Stored]) -> xr.Dataset:
    """Open lazily. A missing shard reads as NaN with no error: only a hash can tell."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ABOUT_CLUTTER)
        # Never version 2, whose metadata can name pickle as a codec.
        data: xr.Dataset = xr.open_zarr(path, consolidated=False, chunks=None, zarr_format=3)
    parse(attributes, data.attrs, path)
    return data


def by_shard(data: Labelled) -> Iterator[Labelled]:
    for first in range(0, data.sizes["sample"], SAMPLES_PER_SHARD):
        yield data.isel(sample=slice(first, first + SAMPLES_PER_SHARD))


def blocks(array: xr.Variable) -> Iterator[xr.Variable]:
    """The array in C order, in pieces of at most one shard."""
    if _is_large_by_task(array):
        yield from (array[task] for task in range(array.shape[0]))
        return
    if "sample" not in array.dims or array.ndim == 2:
        yield array
        return
    axis = array.get_axis_num("sample")
    for outer in np.ndindex(array.shape[:axis]):
        for first in range(0, array.shape[axis], SAMPLES_PER_SHARD):
            yield array[(*outer, slice(first, first + SAMPLES_PER_SHARD))]


def _create(
    group: zarr.Group, data: xr.Dataset, name: Hashable, like: xr.Variable, in_parts: bool
) -> zarr.Array[Any]:
    """An empty array with the axes of `like`, as long as `data` has them."""
    shape = tuple((dict(like.sizes) | dict(data.sizes))[dim] for dim in like.dims)
    chunks, shards = shape, None
    if in_parts:
        chunks = tuple(
            like.sizes[d] if d == "task" else n for d, n in zip(like.dims, shape, strict=True)
        )
    if in_parts and "sample" in like.dims and (like.ndim > 2 or chunks[0] == 1):
        samples, rest = min(SAMPLES_PER_CHUNK, shape[1]), chunks[2:]
        in_shard = SAMPLES_PER_SHARD if shape[1] > SAMPLES_PER_CHUNK else samples
        shards, chunks = (chunks[0], in_shard, *rest), (1, samples, *rest)
    if in_parts and _is_large_by_task(like):
        shards, chunks = chunks, (1, *chunks[1:])
    labels = [
        str(label)
        for label, coordinate in data.coords.items()
        if label not in data.dims and set(coordinate.dims) <= set(like.dims)
    ]
    return group.create_array(
        str(name),
        shape=shape,
        dtype=str if is_text(like) else like.dtype,
        chunks=chunks,
        shards=shards,
        compressors=ZstdCodec(level=3),  # gzip would put the time in each chunk
        fill_value=np.nan if like.dtype.kind == "f" else None,
        config=WRITING,
        dimension_names=[str(dim) for dim in like.dims],
        attributes={"coordinates": " ".join(labels)} if labels and name not in data.coords else {},
    )


def _is_large_by_task(array: xr.Variable) -> bool:
    """Such as images. Each task is then a chunk of its own."""
    by_task = array.dims[:1] == ("task",) and "sample" not in array.dims
    return by_task and math.prod(array.shape[1:]) >= VALUES_FOR_OWN_CHUNK


def _checksum(values: Any) -> int:
    if values.dtype.kind in "OTU":
        return zlib.crc32(repr(values.tolist()).encode())
    return zlib.crc32(np.ascontiguousarray(values).data)


def is_text(array: xr.Variable) -> bool:
    return array.dtype.kind in "OTU"


def content_digest(data: xr.Dataset) -> str:
    """SHA-256 of the decoded arrays: names, axes, shapes, types and values, but no attributes."""
    return hash_json({str(name): _describe(array) for name, array in data.variables.items()})


def _describe(array: xr.Variable) -> dict[str, Any]:
    digest = hashlib.sha256()
    for block in blocks(array):
        if is_text(array):
            digest.update(b"".join(f"{json.dumps(text)}\n".encode() for text in block.values.flat))
        else:
            digest.update(block.values.astype(array.dtype.newbyteorder("<")).tobytes())
    dtype = "string" if is_text(array) else array.dtype.name
    return {"dims": array.dims, "shape": array.shape, "dtype": dtype, "sha256": digest.hexdigest()}


DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


@dataclass(frozen=True)
class Model:
    description: dict[str, Any]
    weights: dict[str, NDArray[Any]]
    hidden: xr.Dataset | None = None
    """Once there are samples: what replay needs of them, and no method may see."""


def write_model(folder: Path, model: Model) -> None:
    folder.mkdir()
    write_json(folder / DESCRIPTION, model.description)
    # safetensors writes an array's memory as it lies, whatever its strides.
    ordered = {name: array.copy(order="C") for name, array in model.weights.items()}
    (folder / WEIGHTS).write_bytes(save(ordered))


def read_model(folder: Path, hidden: Path | None = None) -> Model:
    states = open_store(hidden, Stored) if hidden and hidden.is_dir() else None
    try:
        return Model(load_json(folder / DESCRIPTION), load((folder / WEIGHTS).read_bytes()), states)
    except SafetensorError as error:
        raise CausalmintError(f"{folder / WEIGHTS} is damaged: {error}.") from None
