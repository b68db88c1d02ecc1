"""Altering a release as a careful forger would: every derived file and hash is made again."""

import contextlib
import shutil

import xarray as xr
from pydantic_core import to_jsonable_python

from causalmint.generators.interface import generator_of
from causalmint.io.documents import load_json, read_yaml, write_json, write_yaml
from causalmint.io.hashing import hash_path
from causalmint.io.stores import content_digest, open_store, write_store
from causalmint.release.audit.contents import Released
from causalmint.release.cards import describe_release, render_card, render_datasheet
from causalmint.release.manifest import write_manifest
from causalmint.release.recipe import Recipe
from causalmint.release.splits import write_splits
from causalmint.schema.base import Stored
from causalmint.schema.release import DatasetEntry
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.registry import TASK_TYPES
from workspaces import seal


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def edit_json(path, change):
    document = load_json(path)
    change(document)
    write_json(path, document)


def save_store(path, data):
    """Write `data` in place of a store, whether or not its attributes are valid."""
    shutil.rmtree(path, ignore_errors=True)
    write_store(path, data, Stored())
    edit_json(path / "zarr.json", lambda group: group.update(attributes=data.attrs))


def edit_store(path, change):
    """Replace a store by what `change` returns for it."""
    data = xr.open_zarr(path, consolidated=False, chunks=None).load()
    save_store(path, change(data))


def one_dataset(release, name, folder):
    """Copy a release without its other datasets, and return the dataset's folder in the copy."""
    params = read_yaml(release / "recipe/params.yaml")
    others = [other for other in params["datasets"] if other != name]
    shutil.copytree(release / name, folder / name)
    ignored = shutil.ignore_patterns(*others, *(f"{other}.yaml" for other in others))
    shutil.copytree(release / "recipe", folder / "recipe", ignore=ignored)
    params["release"]["datasets"] = [name]
    params["datasets"] = {name: params["datasets"][name]}
    write_yaml(folder / "recipe/params.yaml", params)
    package = folder / "recipe/stages/package.json"
    edit_json(package, lambda record: record.update(params=params["release"]))
    redo_pages(folder)
    redo_hashes(folder)
    return folder / name


def figures_of(store):
    """Return the fields of an assessment that a forger can work out from an altered store."""
    figures = {"content_digest": content_digest(store)}
    with contextlib.suppress(Exception):  # the store may be too damaged
        task_type = TASK_TYPES[generator_of(store.attrs["kind"]).task_type]
        figures |= task_type.counts(store)
        figures["difficulty"] = task_type.measure_difficulty(store)
    return to_jsonable_python(figures)


def redo_figures(dataset):
    """Make a dataset's assessment and Parquet files agree with its store."""
    store = open_store(dataset / "store.zarr", StoreAttributes).load()
    edit_json(dataset / "assessment.json", lambda stated: stated.update(figures_of(store)))
    for table in dataset.glob("*.parquet"):
        table.unlink()
    write_splits(store, dataset)


def redo_pages(release):
    """Write the datasheets, the reports, the card and the Croissant file again."""
    recipe = Recipe.read(release / "recipe")
    read = {name: Released.read(release / name, recipe) for name in recipe.records}
    datasets = {name: dataset.facts for name, dataset in read.items()}
    stores = {name: dataset.store for name, dataset in read.items()}
    for name, facts in datasets.items():
        (release / name / "DATASHEET.md").write_text(render_datasheet(facts, recipe.release))
        report = facts.task_type.render_report_text(facts.assessment, facts.store, facts.card)
        (release / name / "report.html").write_text(report)
    (release / "README.md").write_text(render_card(datasets, recipe.release, recipe.history))
    described = describe_release(release, datasets, stores, recipe.release)
    write_json(release / "croissant.json", described)


def redo_hashes(release, key=None):
    """Make the stages' records, the manifest and the seal agree with the files."""
    params = read_yaml(release / "recipe/params.yaml")
    entries = {}
    for name, entry in params["datasets"].items():
        folder = release / name
        hashes = {file: hash_path(folder / file) for file in ("assessment.json", "report.html")}
        hashes["store.zarr"] = hash_path(folder / "store.zarr")
        hashes["model"] = hash_path(folder / "model", without="hidden.zarr")
        if (folder / "model/hidden.zarr").exists():
            hashes["hidden.zarr"] = hash_path(folder / "model/hidden.zarr")
        for path in (release / "recipe/stages" / name).iterdir():
            record = load_json(path)
            for files in (record["inputs"], record["outputs"]):
                files.update({file: hashes[file] for file in files if file in hashes})
            write_json(path, record)
        store = xr.open_zarr(folder / "store.zarr", consolidated=False, chunks=None)
        sampling = store.attrs.get("sampling") or {}
        conditions = None
        if sampling.get("conditions"):
            conditions = {"seed": sampling["seed"], "settings": sampling["conditions"]}
        entries[name] = DatasetEntry(
            kind=entry["kind"], content_digest=content_digest(store), conditions=conditions
        )
    digests = {name: entry.content_digest for name, entry in entries.items()}
    edit_json(release / "recipe/stages/package.json", lambda record: record.update(inputs=digests))
    for stale in ("manifest.json", "provenance.json"):
        (release / stale).unlink(missing_ok=True)
    write_manifest(release, params["release"]["version"], entries)
    return seal(release, key)


def forge(dataset, key=None):
    """Make the whole release agree with one dataset's altered store, and return the release."""
    redo_figures(dataset)
    redo_pages(dataset.parent)
    return redo_hashes(dataset.parent, key)
