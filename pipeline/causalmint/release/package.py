"""The stage `package` gathers every dataset of release.datasets into release/candidate."""

from pathlib import Path

from causalmint.io.documents import write_json, write_yaml
from causalmint.io.hashing import files_under
from causalmint.io.stores import load_if_small, open_store
from causalmint.pipeline.digests import code_digest
from causalmint.pipeline.records import as_published, checked_records, library_versions
from causalmint.pipeline.workspace import Workspace, copy_files, locked, move_in, scratch
from causalmint.progress import say, track
from causalmint.release.cards import (
    DATASHEET,
    Facts,
    describe_release,
    render_card,
    render_datasheet,
)
from causalmint.release.manifest import dataset_entry, write_manifest
from causalmint.release.splits import write_splits
from causalmint.schema.base import Stored
from causalmint.schema.layout import ASSESSMENT, CARD, CROISSANT, HIDDEN, MODEL, REPORT, STORE
from causalmint.schema.release import DatasetEntry, StageRecord
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.registry import read_assessment


def run(workspace: Workspace) -> None:
    """Build the candidate in a scratch folder, and move it into place once it is whole."""
    release = workspace.params.release
    with scratch(workspace.root, ".package") as folder:
        built = folder / "candidate"
        (built / "recipe" / "datacards").mkdir(parents=True)
        datasets = {}
        entries = {}
        for name in track(release.datasets, "packaging"):
            with locked(workspace.root, name):  # What was checked must be what is copied.
                facts = _add_dataset(workspace, name, built)
            datasets[name] = facts
            entries[name] = dataset_entry(facts.store, facts.assessment.content_digest)
        _write_recipe(workspace, entries, built / "recipe")
        (built / CARD).write_bytes(render_card(datasets, release).encode())
        stores = {name: open_store(built / name / STORE, StoreAttributes) for name in datasets}
        write_json(built / CROISSANT, describe_release(built, datasets, stores, release))
        write_manifest(built, release.version, entries)
        move_in(built, workspace.candidate)
    say(f"{workspace.candidate} holds {', '.join(release.datasets)}")


def _add_dataset(workspace: Workspace, name: str, release: Path) -> Facts:
    """Write one dataset's folder, and its part of the recipe."""
    records = checked_records(workspace, name)
    data = workspace.data(name)
    folder = release / name
    for part in (STORE, MODEL):
        copy_files(files_under(data / part), folder / part)
    if open_store(data / HIDDEN, Stored).data_vars:
        copy_files(files_under(data / HIDDEN), folder / MODEL / HIDDEN)
    copy_files({part: data / part for part in (ASSESSMENT, REPORT)}, folder)
    store = open_store(folder / STORE, StoreAttributes)
    load_if_small(store)
    write_splits(store, folder)
    facts = Facts(
        workspace.datacard(name),
        StoreAttributes.model_validate(store.attrs),
        read_assessment(folder / ASSESSMENT),
        records["ingest"].sources,
    )
    datasheet = render_datasheet(facts, workspace.params.release)
    (folder / DATASHEET).write_bytes(datasheet.encode())

    write_yaml(release / "recipe" / "datacards" / f"{name}.yaml", as_published(facts.card))
    stages = release / "recipe" / "stages" / name
    stages.mkdir(parents=True)
    for stage, record in records.items():
        write_json(stages / f"{stage}.json", record)
    return facts


def _write_recipe(workspace: Workspace, entries: dict[str, DatasetEntry], recipe: Path) -> None:
    release = as_published(workspace.params.release)
    datasets = {name: as_published(workspace.dataset(name)) for name in entries}
    write_yaml(recipe / "params.yaml", {"release": release, "datasets": datasets})
    record = StageRecord(
        stage="package",
        params=release,
        sources=[],
        inputs={name: entry.content_digest for name, entry in entries.items()},
        outputs={},
        code_digest=code_digest("package"),
        libraries=library_versions("jinja2", "pyarrow", "zarr"),
        device="cpu",
        image=workspace.image,
    )
    write_json(recipe / "stages" / "package.json", record)
