"""Entries and datacards are written into a workspace here, for `causalmint add` and `copy`.

params.yaml keeps its comments and layout, and a datacard that is already there is never replaced.
"""

import shutil
from typing import Any

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml.comments import CommentedMap

from causalmint.errors import CausalmintError
from causalmint.io.documents import Editable, update_key
from causalmint.pipeline import catalogue
from causalmint.pipeline.workspace import Workspace, move_in, scratch
from causalmint.schema.base import DatasetName, nearest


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
            f'Did you mean "{nearest(name, list(catalogue.names()))}"?'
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
            shutil.copymode(workspace.params_path, edited)
            written.append("params.yaml")
        if not workspace.own_datacard_path(name).exists():
            (folder / "datacard").write_bytes(datacard)
            move_in(folder / "datacard", workspace.own_datacard_path(name))
            written.append(f"datacards/{name}.yaml")
        if entry:
            edited.replace(workspace.params_path.resolve())
    return written


def _edited_params(
    workspace: Workspace, name: str, entry: dict[str, Any], released: list[str] | None
) -> bytes:
    """Return the contents of params.yaml with this entry, and with these datasets listed."""
    params = Editable.read(workspace.params_path)
    if not params.data["datasets"]:
        params.data["datasets"] = CommentedMap()  # An empty one is written on a single line.
    elif name not in params.data["datasets"]:
        params.data["datasets"].yaml_set_comment_before_after_key(name, before="\n")
    update_key(params.data["datasets"], name, entry)
    if released:
        listed = params.data["release"]["datasets"]  # It is changed in place, to keep its comments.
        for removed in set(listed) - set(released):
            listed.remove(removed)
        if name not in listed:
            listed.append(name)
    return params.content()
