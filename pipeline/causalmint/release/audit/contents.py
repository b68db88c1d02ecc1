"""These checks compare one dataset's store, model and counts with its recipe.

A dataset is read once, as a `Released`, for all of them. Nothing here runs its model.
"""

import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow.parquet as pq
import xarray as xr
from pydantic_core import to_jsonable_python
from safetensors import safe_open

from causalmint.generators.interface import (
    NEEDS_SOURCE,
    Claims,
    Generator,
    Unchecked,
    generator_of,
)
from causalmint.io.documents import differences, load_json, parse, read_json
from causalmint.io.hashing import files_under
from causalmint.io.stores import (
    DESCRIPTION,
    WEIGHTS,
    Model,
    is_text,
    load_if_small,
    open_store,
    read_model,
)
from causalmint.pipeline.digests import code_digest
from causalmint.release.audit.pages import check_wording
from causalmint.release.audit.report import Check
from causalmint.release.cards import Facts
from causalmint.release.manifest import dataset_entry
from causalmint.release.recipe import Recipe
from causalmint.release.splits import row_schema, split_faults, split_files
from causalmint.schema.datacard import Datacard
from causalmint.schema.layout import ASSESSMENT, HIDDEN, MANIFEST, MODEL, STORE
from causalmint.schema.params import DatasetParams
from causalmint.schema.release import DatasetEntry, Stage, StageRecord
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.base import Assessment, Shapes, TaskType
from causalmint.tasks.registry import TASK_TYPES, read_assessment

KNOWN_SHUFFLE = [4, 6, 2, 7, 3, 5, 9, 0, 8, 1]
"""numpy has given this permutation of ten items for seed 0 since version 1.17."""
CHUNK_INDEX = re.compile(r"0|[1-9][0-9]*")
GROUP_KEYS = {"zarr_format", "node_type", "attributes", "consolidated_metadata"}
ARRAY_KEYS = {
    *("zarr_format", "node_type", "attributes", "shape", "data_type", "dimension_names"),
    *("chunk_grid", "chunk_key_encoding", "fill_value", "codecs", "storage_transformers"),
}
FROM_THE_SOURCE = ("source", "fidelity", "long_windows", "disclosure")
NO_CLAIMS = "The generator has no `claims` to say what these should be."

_current_digest = cache(code_digest)


@dataclass(frozen=True)
class Released:
    """This holds a dataset's documents, each valid by itself, and its part of the recipe."""

    name: str
    params: DatasetParams
    card: Datacard
    records: dict[Stage, StageRecord]
    store: xr.Dataset
    model: Model
    assessment: Assessment

    @classmethod
    def read(cls, folder: Path, recipe: Recipe) -> Self:
        """Read the dataset in `folder`. Its arrays stay on disk."""
        name = folder.name
        params = recipe.catalogue[name]
        store = open_store(folder / STORE, StoreAttributes)
        read_json(generator_of(params.kind).model_document, folder / MODEL / DESCRIPTION)
        return cls(
            name=name,
            params=params,
            card=parse(Datacard, recipe.datacards[name], f"recipe/datacards/{name}.yaml"),
            records=recipe.records[name],
            store=store,
            model=read_model(folder / MODEL, folder / MODEL / HIDDEN),
            assessment=read_assessment(folder / ASSESSMENT),
        )

    @property
    def generator(self) -> Generator:
        """The generator that the recipe names."""
        return generator_of(self.params.kind)

    @property
    def task_type(self) -> TaskType:
        """The generator's type of task."""
        return TASK_TYPES[self.generator.task_type]

    @property
    def facts(self) -> Facts:
        """What the card, the datasheet and the Croissant file are written from."""
        attributes = StoreAttributes.model_validate(self.store.attrs)
        return Facts(self.card, attributes, self.assessment, self.records["ingest"].sources)

    @property
    def figures(self) -> dict[str, Any]:
        """The assessment as JSON."""
        return self.assessment.model_dump(mode="json")

    def used_same(self, stage: Stage, library: str) -> bool:
        """Say whether the stage ran with the version of `library` that is installed here."""
        return self.records[stage].libraries.get(library) == version(library)

    def shuffled_as_here(self, stage: Stage) -> bool:
        """Say whether the stage's numpy is known to shuffle as the installed one does.

        numpy may change a random stream in a minor release. If the installed one still has the
        first stream, so has every earlier one. Of a later one nothing is known.
        """
        recorded = _minor_release(self.records[stage].libraries.get("numpy", ""))
        installed = _minor_release(version("numpy"))
        if recorded >= installed:
            return recorded == installed
        return bool(np.random.default_rng(0).permutation(10).tolist() == KNOWN_SHUFFLE)


def ran_this_code(record: StageRecord, kind: str | None = None) -> bool:
    """Say whether a stage ran the code that is installed here, and so wrote the same words."""
    return record.code_digest == _current_digest(record.stage, kind)


def check_schemas(check: Check, folder: Path, recipe: Recipe, read: dict[str, Released]) -> None:
    """Check that each document is valid by itself, and if so add the dataset to `read`."""
    dataset = Released.read(folder, recipe)
    check.faults += _metadata_faults(folder / STORE)
    check.faults += _metadata_faults(folder / MODEL / HIDDEN)
    with safe_open(folder / MODEL / WEIGHTS, framework="numpy") as weights:
        if weights.metadata():
            check.faults.append(
                f"{MODEL}/{WEIGHTS} has metadata in its header, which no model has."
            )
    read[dataset.name] = dataset


def check_values(check: Check, folder: Path, dataset: Released, entry: DatasetEntry) -> None:
    """Check the manifest's entry, and that the Parquet files hold the store's values."""
    load_if_small(dataset.store)
    measured = dataset_entry(dataset.store)
    digest = measured.content_digest
    stated = {"the manifest": entry.content_digest, ASSESSMENT: dataset.assessment.content_digest}
    check.faults += [
        f"The arrays of {STORE} have the digest {digest}, and {place} has {other}."
        for place, other in stated.items()
        if other != digest
    ]
    if entry.content_digest == digest and entry.arrays not in (None, measured.arrays):
        check.faults.append(f"The digests of the arrays in {MANIFEST} are not those of {STORE}.")
    conditions = measured.conditions
    if entry.conditions != conditions:
        check.faults.append(
            f"The conditions in {MANIFEST}, or their seed, are not those of {STORE}."
        )
    check.faults += split_faults(dataset.store, folder)
    check.faults += _column_faults(dataset, folder)
    if check.faults:
        return
    finding = "Parquet equals Zarr"
    if conditions:
        finding += ", and the rows under its published conditions were computed again"
    check.findings.append(f"{finding}. The content digest is {digest}.")


def check_contents(check: Check, dataset: Released) -> None:
    """Check that the dataset holds what its recipe asks for, says so, and holds nothing else."""
    _check_identity(check, dataset)
    if check.faults:
        return
    claims = None
    if dataset.generator.claims:
        same_numpy = dataset.shuffled_as_here("fit")
        claims = dataset.generator.claims(dataset.params, dataset.model, dataset.store, same_numpy)
    check.faults += _array_faults(dataset.store, dataset.task_type, claims)
    if claims:
        check.add(claims.verdict)
        _check_attributes(check, dataset, claims)
    else:
        fields = ("assumptions", "method", "step_seconds", "split", "warmup")
        check.unchecked += [Unchecked(STORE, name, NO_CLAIMS) for name in fields]
        check.unchecked.append(Unchecked(MODEL, "", NO_CLAIMS))
    if not check.faults:
        _check_counts(check, dataset)
    if not check.faults:
        check.findings.append("The arrays, assumptions and counts are those of the recipe.")


def _check_identity(check: Check, dataset: Released) -> None:
    """Check that the files are this dataset's, and in the formats of the stages that wrote them."""
    attributes = dataset.store.attrs
    assessment = dataset.assessment
    model = dataset.model
    if (
        attributes["name"] != dataset.name
        or attributes["kind"] != dataset.params.kind
        or assessment.name != dataset.name
        or assessment.form != dataset.task_type.name
    ):
        check.faults.append("The store or the assessment is that of another dataset.")
    formats: list[tuple[str, Stage, object]] = [
        (f"{MODEL}/{DESCRIPTION}", "fit", model.description.get("format_version")),
        (STORE, "generate", attributes.get("format_version")),
        (ASSESSMENT, "assess", assessment.format_version),
    ]
    if model.hidden is not None:
        formats.append((f"{MODEL}/{HIDDEN}", "generate", model.hidden.attrs.get("format_version")))
        if not dataset.task_type.has_hidden_variables:
            check.faults.append(f"Such a dataset has no {MODEL}/{HIDDEN}.")
    check.faults += [
        f"{file} is not in the format of the stage {stage}, which wrote it."
        for file, stage, number in formats
        if number != dataset.records[stage].format_version
    ]


def _check_attributes(check: Check, dataset: Released, claims: Claims) -> None:
    """Compare the store's attributes with what the generator says that they must be."""
    stated = dataset.facts.store
    expected: dict[str, object] = {"assumptions": claims.assumptions, "sampling": claims.sampling}
    if "step_seconds" not in {each.field for each in claims.verdict.unchecked}:
        expected["step_seconds"] = claims.step_seconds
    if "time_steps" in stated.model_fields_set:  # Earlier stores do not give them.
        expected["time_steps"] = claims.time_steps
    found = stated.model_dump(mode="json", include=set(expected))
    for difference in differences(found, to_jsonable_python(expected)):
        check.faults.append(f"In {STORE}, {difference}.")
    if stated.method != claims.method:
        exact = ran_this_code(dataset.records["generate"], dataset.params.kind)
        check_wording(check, STORE, "method", stated.method, claims.method, exact)


def _check_counts(check: Check, dataset: Released) -> None:
    """Count again what the assessment counts, and list what would need the source."""
    figures = dataset.figures
    counted = to_jsonable_python(dataset.task_type.counts(dataset.store))
    stated = {name: figures[name] for name in counted}
    check.faults += [f"In {ASSESSMENT}, {each}." for each in differences(stated, counted)]
    check.unchecked += [
        Unchecked(ASSESSMENT, name, NEEDS_SOURCE) for name in FROM_THE_SOURCE if name in figures
    ]


def _array_faults(store: xr.Dataset, task_type: TaskType, claims: Claims | None) -> list[str]:
    """Compare the arrays and coordinates with those of the type of task and of the generator."""
    arrays, coordinates = task_type.shapes(store)
    is_by_sample = "split" in store and store["split"].dims == ("sample",)
    split_axis = "sample" if is_by_sample else "task"
    coordinates["split"] = ((split_axis,), "text")
    claimed = claims.coordinates if claims else {}
    for name, (axis, labels) in claimed.items():
        coordinates[name] = ((axis,), _type_of(xr.Variable(axis, np.array(labels))))
    faults = _shape_faults("array", store.data_vars.variables, arrays)
    faults += _shape_faults("coordinate", store.coords.variables, coordinates)
    for name, (_, labels) in claimed.items():
        if name in store.variables and store[name].values.tolist() != labels:
            faults.append(f'"{name}" in {STORE} is not what the recipe and the model give.')
    return faults


def _shape_faults(noun: str, found: Any, expected: Shapes) -> list[str]:
    faults = [
        f'{STORE} holds the {noun} "{name}", which is no part of such a dataset.'
        for name in found
        if name not in expected
    ]
    for name, (axes, dtype) in expected.items():
        array = found.get(name)
        if array is None or array.dims != axes or _type_of(array) != dtype:
            faults.append(f"{STORE} should hold the {noun} {name}({', '.join(axes)}), as {dtype}.")
    return faults


def _type_of(array: xr.Variable) -> str:
    return "text" if is_text(array) else str(array.dtype.name)


def _column_faults(dataset: Released, folder: Path) -> list[str]:
    """Check each Parquet file's columns, and its metadata, which tells `datasets` how to decode."""
    expected = row_schema(dataset.store)
    faults = []
    for path in split_files(folder):
        found = pq.read_schema(path)
        has_same_metadata = (found.metadata or {}) == (expected.metadata or {})
        if found.names != expected.names or not has_same_metadata:
            faults.append(f"{path.name} has other columns or metadata than the store's rows.")
    return faults


def _metadata_faults(path: Path) -> list[str]:
    """Find what could make another reader see other things in a store than `load` does."""
    files = files_under(path)
    nodes = {
        name.removesuffix("/zarr.json"): load_json(file)
        for name, file in files.items()
        if re.fullmatch(r"[^/]+/zarr\.json", name)
    }
    faults = []
    for name, file in files.items():
        node, _, key = name.partition("/")
        if name == "zarr.json":
            faults += _group_faults(path.name, load_json(file))
        elif key == "zarr.json":
            faults += _node_faults(f"{path.name}/{node}", nodes[node], set(nodes))
        elif node not in nodes or not _is_chunk_of(nodes[node], key):
            faults.append(f"{path.name}/{name} is no part of an array.")
    return faults


def _group_faults(place: str, metadata: dict[str, Any]) -> list[str]:
    faults = _key_faults(place, metadata, GROUP_KEYS)
    if metadata.get("consolidated_metadata"):
        faults.append(f"{place} has consolidated metadata, which a release has not.")
    return faults


def _node_faults(place: str, metadata: dict[str, Any], arrays: set[str]) -> list[str]:
    if metadata["node_type"] != "array":
        return [f"{place} is not an array."]
    faults = _key_faults(place, metadata, ARRAY_KEYS)
    for key, value in metadata.get("attributes", {}).items():
        if key != "coordinates":
            faults.append(f'{place} has the attribute "{key}", which no array has.')
            continue
        names = str(value).split(" ")
        if len(set(names) & arrays) < len(names):
            faults.append(f'"coordinates" of {place} should name arrays of the store, each once.')
    return faults


def _key_faults(place: str, metadata: dict[str, Any], known: set[str]) -> list[str]:
    further = sorted(metadata.keys() - known)
    return [f'{place}/zarr.json has the key "{key}", which no release has.' for key in further]


def _is_chunk_of(metadata: dict[str, Any], key: str) -> bool:
    """Say whether a reader of the array would open the file `key`, such as c.0.3 or c/0/3."""
    if metadata["node_type"] != "array":
        return False
    encoding = metadata["chunk_key_encoding"]
    prefix, *indices = key.split(encoding["configuration"]["separator"])
    is_default = encoding["name"] == "default" and prefix == "c"
    if not is_default or not all(map(CHUNK_INDEX.fullmatch, indices)):
        return False
    lengths = metadata["chunk_grid"]["configuration"]["chunk_shape"]
    position = [int(index) for index in indices]
    if len(position) != len(lengths):
        return False
    axes = zip(position, lengths, metadata["shape"], strict=True)
    return all(index * length < size for index, length, size in axes)


def _minor_release(number: str) -> list[int]:
    return [int(part) for part in re.findall(r"[0-9]+", number)[:2]]
