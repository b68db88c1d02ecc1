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
from causalmint.release.earlier_candidate import EarlierCandidate
from causalmint.release.manifest import dataset_entry, write_manifest
from causalmint.release.splits import write_splits
from causalmint.release.versions import Datasets, history_of
from causalmint.schema.base import Stored
from causalmint.schema.layout import (
    ASSESSMENT,
    CARD,
    CROISSANT,
    HIDDEN,
    HISTORY,
    MODEL,
    REPORT,
    STORE,
)
from causalmint.schema.release import DatasetEntry, History, Stage, StageRecord
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.registry import read_assessment


def run(workspace: Workspace) -> None:
    """Build the candidate in a scratch folder, and move it into place once it is whole."""
    release = workspace.params.release
    record = _own_record(workspace)
    earlier = EarlierCandidate.read_if_usable(workspace.candidate, record)
    with scratch(workspace.root, ".package") as folder:
        built = folder / "candidate"
        (built / "recipe" / "datacards").mkdir(parents=True)
        datasets = {}
        entries = {}
        for name in track(release.datasets, "packaging"):
            with locked(workspace.root, name):  # What was checked must be what is copied.
                records = checked_records(workspace, name)
                entry = earlier.link_data(name, records["generate"], built) if earlier else None
                if entry is None:
                    entry = _add_data(workspace.data(name), built / name)
                entries[name] = entry
                datasets[name] = _add_documents(workspace, name, records, built)
        history = history_up_to(workspace, entries)
        _write_recipe(workspace, entries, record, built / "recipe")
        if history:
            write_json(built / "recipe" / HISTORY, history)
        (built / CARD).write_bytes(render_card(datasets, release, history).encode())
        stores = {name: open_store(built / name / STORE, StoreAttributes) for name in datasets}
        write_json(built / CROISSANT, describe_release(built, datasets, stores, release))
        write_manifest(built, release.version, entries)
        move_in(built, workspace.candidate)
    say(f"{workspace.candidate} holds {', '.join(release.datasets)}")


def history_up_to(workspace: Workspace, entries: Datasets) -> History | None:
    """Return the changes from the workspace's first sealed version to one with these datasets."""
    earlier = {number: seal.datasets for number, seal in workspace.earlier_seals().items()}
    return history_of({**earlier, workspace.params.release.version: entries})


def _add_data(data: Path, folder: Path) -> DatasetEntry:
    """Copy a dataset's store, write its Parquet files, and return its entry in the manifest."""
    copy_files(files_under(data / STORE), folder / STORE)
    store = open_store(folder / STORE, StoreAttributes)
    load_if_small(store)
    write_splits(store, folder)
    return dataset_entry(store)


def _add_documents(
    workspace: Workspace, name: str, records: dict[Stage, StageRecord], release: Path
) -> Facts:
    """Write a dataset's model, its pages, and its part of the recipe."""
    data = workspace.data(name)
    folder = release / name
    copy_files(files_under(data / MODEL), folder / MODEL)
    if open_store(data / HIDDEN, Stored).data_vars:
        copy_files(files_under(data / HIDDEN), folder / MODEL / HIDDEN)
    copy_files({part: data / part for part in (ASSESSMENT, REPORT)}, folder)
    store = open_store(folder / STORE, StoreAttributes)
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


def _own_record(workspace: Workspace) -> StageRecord:
    """Return this stage's record, as yet without the datasets that it read."""
    return StageRecord(
        stage="package",
        params=as_published(workspace.params.release),
        sources=[],
        inputs={},
        outputs={},
        code_digest=code_digest("package"),
        libraries=library_versions("jinja2", "pyarrow", "scipy", "zarr"),
        device="cpu",
        image=workspace.image,
    )


def _write_recipe(
    workspace: Workspace, entries: Datasets, record: StageRecord, recipe: Path
) -> None:
    datasets = {name: as_published(workspace.dataset(name)) for name in entries}
    write_yaml(recipe / "params.yaml", {"release": record.params, "datasets": datasets})
    inputs = {name: entry.content_digest for name, entry in entries.items()}
    write_json(recipe / "stages" / "package.json", record.model_copy(update={"inputs": inputs}))
