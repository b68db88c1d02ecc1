"""Seeded properties of params and manifests. Those of tables are in test_tables.py."""

import copy
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from causalmint.errors import CausalmintError
from causalmint.generators.interface import params_document
from causalmint.io.documents import Editable, compact, parse, read_yaml, write_yaml
from causalmint.pipeline import catalogue
from causalmint.release.manifest import file_faults, read_manifest, write_manifest
from causalmint.schema.release import Manifest
from workspaces import REPOSITORY

ENTRIES = {name: catalogue.entry(name) for name in catalogue.names()}
SHIPPED = read_yaml(REPOSITORY / "params.yaml") | {"datasets": ENTRIES}
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
VALUES = st.recursive(
    SCALARS, lambda s: st.lists(s, max_size=2) | st.dictionaries(SCALARS, s, max_size=2)
)
NAMES = st.text(st.sampled_from("ab é#%?*[.日"), min_size=1, max_size=4).filter(
    lambda n: n.strip(".")
)
FILES = st.dictionaries(
    st.tuples(st.sampled_from(["x", "y/z"]), NAMES).map("/".join), st.binary(max_size=9), min_size=1
)


def places(node):
    """Every (container, key) at any depth."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def with_one(name):
    release = SHIPPED["release"] | {"datasets": [name]}
    return copy.deepcopy(
        SHIPPED | {"release": release, "datasets": {name: SHIPPED["datasets"][name]}}
    )


@settings(max_examples=400)
@given(st.sampled_from(list(SHIPPED["datasets"])), VALUES, st.data())
def test_any_value_in_params_is_refused_with_a_message_or_survives_the_recipe(name, value, data):
    params = with_one(name)
    node, key = data.draw(st.sampled_from(list(places(params))))
    node[key] = value
    try:
        parsed = parse(params_document(), params, "params.yaml")
    except CausalmintError as error:
        message = str(error)
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "params.yaml"
            write_yaml(path, parsed.model_dump(mode="json"))
            assert parse(params_document(), read_yaml(path), path) == parsed
        return
    assert message.startswith("params.yaml: ")


@given(st.sampled_from(list(SHIPPED["datasets"])), st.data())
def test_any_misspelt_key_is_named(name, data):
    params = with_one(name)
    keys = [(n, k) for n, k in places(params) if isinstance(k, str)]
    node, key = data.draw(st.sampled_from(keys))
    free = [
        params["datasets"][name].get(block, {}).get(k)
        for block, k in [("source", "valid"), ("model", "clocks"), ("model", "transforms")]
    ]
    # A misspelt gauge or column is refused once its file is read, and a part may have any name.
    free += [node[key] for node, key in keys if key in ("starts", "parts", "columns")]
    assume(not any(node is names for names in [params["datasets"], *free]))
    node[f"{key}x"] = node.pop(key)
    with pytest.raises(CausalmintError, match=key):
        parse(params_document(), params, "params.yaml")


@settings(max_examples=200)
@given(
    st.text(st.characters(exclude_categories=["Cs", "Cc", "Zl", "Zp"]))
    | st.sampled_from(["no", "1e3", "null", "a: b", "0o7", "?0", ":a", "- a", "2020-01-01"])
)
def test_any_text_that_add_writes_in_params_is_read_back(text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "params.yaml"
        path.write_text("datasets:\n  old: {}  # a note\n")
        params = Editable.read(path)
        params.data["datasets"]["new"] = compact({"drop": [text], "time": text})
        path.write_bytes(params.content())
        assert read_yaml(path)["datasets"] == {"old": {}, "new": {"drop": [text], "time": text}}


@given(FILES, st.sampled_from(["change", "lose", "add"]), st.data())
def test_a_manifest_finds_any_one_change_and_nothing_else(files, change, data):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        write_manifest(folder, "1.0.0", {})
        manifest = read_manifest(folder)
        assert file_faults(folder, manifest) == {}
        name = data.draw(st.sampled_from(sorted(files)))
        if change == "add":
            name += "~"
        content = data.draw(st.binary(max_size=9).filter(lambda new: new != files.get(name)))
        if change == "lose":
            (folder / name).unlink()
        else:
            (folder / name).write_bytes(content)
        assert list(file_faults(folder, manifest)) == [name]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["a", "..", ".", "/", "\\", "C:", "\0"]), max_size=5).map("".join))
def test_no_path_in_a_manifest_leaves_the_release(path):
    listed = {"version": "1.0.0", "datasets": {}, "files": {path: {"size": 0, "sha256": "0" * 64}}}
    try:
        parse(Manifest, json.loads(json.dumps(listed)), "manifest.json")
    except CausalmintError:
        return
    assert Path("/release") in Path("/release", path).resolve().parents
