"""The audit names each planted fault, even when every hash was redone and signed again."""

import base64
import json
import shutil

import pyarrow.parquet as pq
import pytest
import zarr
from google.protobuf.json_format import ParseDict
from in_toto_attestation.predicates.provenance.v1.provenance_pb2 import Provenance
from in_toto_attestation.v1 import statement, statement_pb2

from causalmint.io.documents import load_json
from causalmint.io.hashing import hash_path
from causalmint.release.manifest import read_manifest, write_manifest
from forging import edit_json, forge, replace
from workspaces import command, program, seal

SHARD = "toy/store.zarr/x/c.0.1.0.0"


def audit(folder, *options, passes):
    result = command("audit", folder, *options)
    assert result.exit_code == (0 if passes else 1), result.output
    return result.output


def rewrite_manifest(folder):
    manifest = read_manifest(folder)
    provenance = (folder / "provenance.json").read_bytes()
    for name in ("manifest.json", "provenance.json"):
        (folder / name).unlink()
    write_manifest(folder, manifest.version, manifest.datasets)
    (folder / "provenance.json").write_bytes(provenance)


def test_a_whole_release_passes_and_shows_its_lineage(sealed, key, built):
    output = audit(sealed, "--key", f"{key}.pub", "--replay", passes=True)
    assert "signed by the key that you gave. Its data replay." in output
    assert f"files.withheld.csv {hash_path(built.root / 'toy.csv')}" in output
    model, store = (hash_path(sealed / "toy" / part)[:8] for part in ("model", "store.zarr"))
    assert f"model {model} -> store.zarr {store}" in output
    assert "from git commit c0ffee" in output
    assert "{toy,toy_direct}/assessment.json: source, fidelity, long_windows, disclosure" in output
    assert "Another version wrote" not in output
    assert "Add --replay" not in output
    assert "warmup" not in output
    report = json.loads(audit(sealed, "--json", passes=True))
    assert (report["passed"], report["signature"], report["replayed"]) == (True, "unchecked", False)
    reasons = {(each["file"], each["field"]): each["reason"] for each in report["unchecked"]}
    assert reasons["toy/assessment.json", "fidelity"] == "These need the source data."
    assert reasons["toy/assessment.json", "certificate"] == "Add --replay to check these."


def test_the_statement_is_valid_in_toto_and_slsa(sealed, built):
    payload = json.loads(base64.b64decode(load_json(sealed / "provenance.json")["payload"]))
    statement.Statement.copy_from_pb(ParseDict(payload, statement_pb2.Statement())).validate()
    definition = ParseDict(payload["predicate"], Provenance()).build_definition
    assert payload["subject"][0]["digest"] == {"sha256": hash_path(sealed / "manifest.json")}
    assert definition.resolved_dependencies[1].digest["sha256"] == hash_path(built.root / "toy.csv")
    assert definition.external_parameters["params"]["datasets"]["toy"]["sample"]["count"] == 140
    assert "torch" in definition.internal_parameters["fit@toy"]["libraries"]


@pytest.mark.parametrize("state", ["unsigned", "unsealed"])
def test_without_a_signature_it_is_called_so_and_fails_only_with_a_key(sealed, key, state):
    if state == "unsealed":
        (sealed / "provenance.json").unlink()
    else:
        edit_json(sealed / "provenance.json", lambda envelope: envelope["signatures"].clear())
    assert state in audit(sealed, passes=True).splitlines()[-1]
    assert state in audit(sealed, "--key", f"{key}.pub", passes=False)


def test_a_wrong_key_and_an_edited_statement(sealed, key, tmp_path):
    command("keygen", tmp_path / "other")
    assert "signed by another key" in audit(sealed, "--key", tmp_path / "other.pub", passes=False)
    assert "is not a public key" in audit(sealed, "--key", key, passes=False)

    def edit(envelope):
        payload = base64.b64decode(envelope["payload"]).replace(b"c0ffee", b"decade")
        envelope["payload"] = base64.b64encode(payload).decode()

    edit_json(sealed / "provenance.json", edit)
    assert "signature is not valid" in audit(sealed, "--key", f"{key}.pub", passes=False)


def test_a_private_key_is_private_and_never_replaced(key):
    before = key.read_bytes()
    assert key.stat().st_mode & 0o077 == 0
    assert "never replaced" in command("keygen", key).output
    assert key.read_bytes() == before
    assert "never replaced" in command("keygen", "").output


def flip(path):
    content = bytearray(path.read_bytes())
    content[20] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda r: flip(r / SHARD), f"{SHARD} has changed"),
        (lambda r: (r / SHARD).unlink(), f"{SHARD} is missing"),
        (lambda r: (r / "toy/extra.py").touch(), "toy/extra.py is not in the manifest"),
        (lambda r: (r / "toy/link").symlink_to(r / "recipe"), "toy/link is not in the manifest"),
        (lambda r: (r / "a\nok  \x1b[2J").touch(), r"a\nok  \x1b[2J is not in the manifest"),
        (lambda r: replace(r / "README.md", "nature's", "nature"), "README.md has changed"),
        (lambda r: (r / "provenance.json").write_text("[]"), "is not a DSSE envelope"),
        (lambda r: (r / "manifest.json").unlink(), "has no manifest.json"),
        (
            lambda r: (replace(r / "README.md", "nature's", "nature"), rewrite_manifest(r)),
            "manifest.json is not the one that was sealed",
        ),
        *(
            (
                lambda r, path=path: replace(r / "manifest.json", '"README.md"', f'"{path}"'),
                f"{path}: not a plain path inside the release",
            )
            for path in ("../outside", "/outside")
        ),
    ],
)
def test_a_damaged_release(sealed, damage, message):
    damage(sealed)
    assert message in audit(sealed, passes=False)


def test_a_download_by_git_or_the_hubs_client_passes(sealed):
    for name in (".gitattributes", ".git/HEAD", ".cache/huggingface/x"):
        (sealed / name).parent.mkdir(parents=True, exist_ok=True)
        (sealed / name).touch()
    audit(sealed, passes=True)


def keep_rows(path, rows):
    pq.write_table(pq.read_table(path).take(rows), path)


def with_note(path):
    note = {"huggingface": '{"info": {"features": {"task": {"_type": "ClassLabel"}}}}'}
    pq.write_table(pq.read_table(path).replace_schema_metadata(note), path)


def as_zarr_2(store):
    shutil.rmtree(store)
    zarr.create_group(store, zarr_format=2)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        (
            "toy/test-00000.parquet",
            lambda p: keep_rows(p, [0, 2]),
            "Row 1 of the split test differs",
        ),
        ("toy/test-00000.parquet", lambda p: keep_rows(p, [0]), "test is only in the store"),
        ("toy/test-00000.parquet", with_note, "has other columns or metadata"),
        ("README.md", ("toy/test-*", "toy/train-*"), "do not point to each dataset's own splits"),
        ("toy/assessment.json", ('"probes": 128', '"probes": "x"'), "should be a valid integer"),
        ("toy/report.html", ("<h1>", "<h1>New "), "report.html is not the one that the stages"),
        ("toy/model/weights.safetensors", flip, "toy/model is not the one that the stages wrote"),
        ("toy/store.zarr", as_zarr_2, "FAIL  toy schemas\n      This could not be read"),
        ("toy/store.zarr/zarr.json", ('"name": "toy"', '"name": "b"'), "of another dataset"),
        ("toy/store.zarr/zarr.json", ('"seed": 0', '"seed": 1'), '"seed" in toy/store.zarr is not'),
        ("recipe/params.yaml", ("count: 140", "count: 141"), '"sample" in toy/store.zarr is not'),
        ("recipe/params.yaml", ("length: 10", "length: 11"), '"time" in toy/store.zarr is not'),
        ("recipe/params.yaml", ("burn_in:", "burn_in: 7"), '"burn_in" in toy/store.zarr is not'),
        (
            "recipe/params.yaml",
            ("0.6\n        validation: 0.2", "0.5\n        validation: 0.3"),
            '"split" in',
        ),
        ("README.md", ("  default: true", "  data_dir: b"), "README.md sets data_dir"),
        ("README.md", ("configs:", "dataset_info: {}\nconfigs:"), "README.md sets dataset_info"),
        (
            "README.md",
            ("configs:", "configs:\n- {config_name: toy, data_files: b}"),
            "do not point",
        ),
        ("README.md", ("nature's", "nature"), "body in README.md has"),
        ("README.md", ('"causalmint"]', '"certified"]'), "In README.md, tags."),
        ("toy/DATASHEET.md", ("no formal", "a formal"), 'DATASHEET.md has "There is a formal'),
        ("croissant.json", ("could do harm", "is safe"), "In croissant.json, rai:dataSocialImpact"),
        ("toy/store.zarr/zarr.json", ("An MLP", "A GRU"), 'method in store.zarr has "A GRU'),
        ("dataset_infos.json", lambda p: p.touch(), "is not part of a release's layout"),
        (
            "croissant.json",
            ('"contentUrl": "toy/test', '"contentUrl": "b/test'),
            "not the Parquet files",
        ),
        (SHARD, lambda p: p.unlink(), "The arrays of store.zarr have the digest"),
        ("recipe/params.yaml", ("epochs: 3", "epochs: 9"), "fit did not run with the recipe's"),
        ("recipe/params.yaml", ("lags: 3", "lags: 4"), "model.json are not the recipe's"),
        ("recipe/params.yaml", ("0.1.0", "0.2.0"), "give different versions"),
        ("recipe/params.yaml", ("  - toy\n", ""), "list different datasets"),
        (
            "recipe/params.yaml",
            ("sha256:", f"sha256: {'a' * 64}"),
            "files.withheld.csv that the recipe's",
        ),
        ("recipe/stages/package.json", ('"toy": ', '"b": '), "package did not read the datasets"),
        (
            "recipe/stages/toy/fit.json",
            ('"source.zarr"', '"b"'),
            "fit did not read the source.zarr",
        ),
    ],
)
def test_parts_that_disagree_under_a_good_signature(sealed, key, file, change, message):
    change(sealed / file) if callable(change) else replace(sealed / file, *change)
    rewrite_manifest(sealed)
    assert message in audit(seal(sealed, key), "--key", f"{key}.pub", passes=False)


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        (b'"epochs":3', b'"epochs":9', "params"),
        (b'"device":"cpu', b'"device":"cuda', "environments"),
    ],
)
def test_a_statement_about_another_build(sealed, old, new, part):
    def edit(envelope):
        payload = base64.b64decode(envelope["payload"]).replace(old, new)
        envelope["payload"] = base64.b64encode(payload).decode()

    edit_json(sealed / "provenance.json", edit)
    assert f"{part} in provenance.json are not those in recipe/" in audit(sealed, passes=False)


@pytest.mark.parametrize("altered", ["graph", "value"])
def test_only_replay_catches_a_thorough_forgery(sealed, key, altered):
    store = zarr.open_group(sealed / "toy_direct/store.zarr", mode="r+")
    if altered == "graph":
        store["graph"][0, 0, 1] = not store["graph"][0, 0, 1]
        store["lagged_graph"][0, 1:, 0, 1] = store["graph"][0, 0, 1]
    else:
        store["x"][0, 130, 4, 1] += 0.01
    forge(sealed / "toy_direct", key)
    audit(sealed, "--key", f"{key}.pub", passes=True)
    output = audit(sealed, "--key", f"{key}.pub", "--replay", passes=False)
    assert ('cause "a", effect "b"' if altered == "graph" else 'Sample 130, step 4, "b"') in output


@pytest.mark.slowest
def test_replay_passes_on_a_release_built_with_another_instruction_set(copy):
    stages = [["stage", s, name] for name in ("toy", "toy_direct") for s in ("fit", "generate")]
    code = f"import causalmint.cli as c; [c.main(s, standalone_mode=False) for s in {stages}]"
    program(copy.root, "python", "-c", code, ATEN_CPU_CAPABILITY="default")
    copy.build(["assess"])
    shutil.rmtree(copy.root / "data")
    (copy.root / "toy.csv").unlink()
    assert "on cpu (DEFAULT" in audit(copy.candidate, "--replay", passes=True)
