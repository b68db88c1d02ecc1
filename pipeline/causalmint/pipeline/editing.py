"""Entries and datacards are written into a workspace here, for `add`, `copy` and `fingerprint`.

params.yaml keeps its comments and layout, and a datacard that is already there is never replaced.
"""

import shutil
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml.comments import CommentedMap

from causalmint.errors import CausalmintError
from causalmint.io.documents import Editable, compact, update_key
from causalmint.pipeline import catalogue
from causalmint.pipeline.workspace import Workspace, move_in, scratch
from causalmint.schema.base import DatasetName, nearest
from causalmint.schema.release import BLOCKS


def copy_from_catalogue(
    workspace: Workspace, name: str, new_name: str | None, only_datacard: bool
) -> list[str]:
    """Copy a catalogue dataset's entry and datacard into the workspace, and return the files.

    For a datacard, `name` may also be that of an entry which names the catalogue's under `from`.
    """
    new_name = new_name or name
    check_name(new_name)
    base = workspace.catalogue_name(name) if only_datacard else name
    if base not in catalogue.names():
        raise CausalmintError(
            f'The catalogue has no dataset "{name}". '
            f'The nearest is "{nearest(name, list(catalogue.names()))}", and `causalmint list` '
            "shows all."
        )
    if new_name in catalogue.names() and workspace.catalogue_name(new_name) != base:
        raise CausalmintError(f'"{new_name}" is another dataset. Choose another name.')
    datacard = catalogue.datacard_path(base).read_bytes()
    if only_datacard:
        path = workspace.own_datacard_path(new_name)
        if path.exists():
            raise CausalmintError(f"{path} is already there. Edit it, or remove it first.")
        return write_dataset(workspace, new_name, datacard)
    if new_name in workspace.own_entries:
        raise CausalmintError(
            f'params.yaml already has a dataset "{new_name}". Give a NEW_NAME, or use --datacard.'
        )
    return write_dataset(workspace, new_name, datacard, catalogue.entry(base))


def add_missing_blocks(workspace: Workspace) -> list[str]:
    """Give each listed dataset all its blocks in params.yaml, and return those that lacked any.

    DVC fails on a parameter that is missing. The new blocks are empty, and so change no dataset.
    """
    written = workspace.written_entries
    listed = workspace.params.release.datasets
    names = [name for name in listed if _missing_blocks(written.get(name, {}))]
    if not names:
        return []
    with scratch(workspace.root, ".add") as folder:
        params = Editable.read(workspace.params_path)
        entries = _entries_of(params)
        for name in names:
            if name not in entries:
                entries[name] = compact(catalogue.reference(name))
                entries[name].fa.set_flow_style()
            for block in reversed(_missing_blocks(entries[name])):
                # At the end, it would come below any comment that heads the next entry.
                entries[name].insert(pos=1, key=block, value={})
        (folder / "params.yaml").write_bytes(params.content())
        _replace_params(workspace, folder / "params.yaml")
    return names


def check_name(name: str) -> None:
    """Refuse a name that no dataset can have."""
    try:
        TypeAdapter(DatasetName).validate_python(name)
    except ValidationError:
        raise CausalmintError(
            f'"{name}" cannot name a dataset. Use lower-case letters, digits and _, beginning with '
            'a letter, and not "recipe".'
        ) from None


def write_dataset(
    workspace: Workspace,
    name: str,
    datacard: bytes,
    entry: dict[str, Any] | None = None,
    released: list[str] | None = None,
) -> list[str]:
    """Write a dataset's datacard and any entry, and return the files that were written.

    `released` is what `release.datasets` becomes. Both files are made in full before either is
    moved in, so that a full disk changes neither.
    """
    written = []
    with scratch(workspace.root, ".add") as folder:
        edited = folder / "params.yaml"
        if entry:
            edited.write_bytes(_edited_params(workspace, name, entry, released))
            written.append("params.yaml")
        if not workspace.own_datacard_path(name).exists():
            (folder / "datacard").write_bytes(datacard)
            move_in(folder / "datacard", workspace.own_datacard_path(name))
            written.append(f"datacards/{name}.yaml")
        if entry:
            _replace_params(workspace, edited)
    return written


def _edited_params(
    workspace: Workspace, name: str, entry: dict[str, Any], released: list[str] | None
) -> bytes:
    """Return the contents of params.yaml with this entry, and with these datasets listed."""
    params = Editable.read(workspace.params_path)
    if released:
        listed = params.data["release"]["datasets"]  # It is changed in place, to keep its comments.
        for removed in set(listed) - set(released):
            listed.remove(removed)
            _remove_reference(_entries_of(params), removed)
        if name not in listed:
            listed.append(name)
    entries = _entries_of(params)
    if entries and name not in entries:
        entries.yaml_set_comment_before_after_key(name, before="\n")
    if entries.get(name) == catalogue.reference(name):
        entries[name] = None  # Otherwise the full entry would be written on that one line.
    update_key(entries, name, entry)
    return params.content()


def _entries_of(params: Editable) -> Any:
    """Return the mapping `datasets` of params.yaml, ready for a new entry."""
    if not params.data.get("datasets"):
        params.data["datasets"] = CommentedMap()  # An empty one is written on a single line.
    return params.data["datasets"]


def _missing_blocks(entry: dict[str, Any]) -> list[str]:
    return [block for block in BLOCKS.values() if block not in entry]


def _remove_reference(entries: CommentedMap, name: str) -> None:
    """Remove an entry that only refers to the catalogue, unless a comment would go with it."""
    if entries.get(name) != catalogue.reference(name):
        return
    has_comment = name in entries.ca.items or entries[name].ca.items
    if not has_comment:
        del entries[name]


def _replace_params(workspace: Workspace, edited: Path) -> None:
    """Put this file in the place of params.yaml, or of the file that it links to, in one step."""
    shutil.copymode(workspace.params_path, edited)
    edited.replace(workspace.params_path.resolve())
