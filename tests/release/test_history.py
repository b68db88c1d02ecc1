"""A release's card lists the changes between the versions that are sealed in its workspace."""

import pytest

from causalmint.errors import CausalmintError
from causalmint.io.documents import load_json, write_yaml
from causalmint.pipeline.workspace import Workspace
from causalmint.release import checks
from causalmint.release.audit.run import audit
from causalmint.release.manifest import read_manifest
from forging import edit_json, redo_hashes, replace


def pretend_sealed(workspace, version, change=dict):
    datasets = change(load_json(workspace.candidate / "manifest.json")["datasets"])
    meta = {"manifest": version[-1] * 64, "provenance": "0" * 64, "datasets": datasets}
    write_yaml(workspace.root / f"release/{version}.dvc", {"outs": [], "meta": meta})


def without_strength(datasets):
    del datasets["toy"]["arrays"]["strength"]
    return datasets


@pytest.fixture
def third(copy):
    pretend_sealed(copy, "0.0.9", lambda datasets: {"old_one": datasets["toy"]})
    pretend_sealed(copy, "0.0.10", without_strength)
    pretend_sealed(copy, "0.1.0")  # This version itself, and a later one, are no part of it.
    pretend_sealed(copy, "0.2.0")
    write_yaml(copy.root / "release/0.0.5.dvc", {"outs": []})
    copy.run("package")
    return copy


def faults(release):
    return "\n".join(fault for check in audit(str(release)).checks for fault in check.faults)


def test_the_card_lists_each_step_and_the_first_version_has_no_list(built, third):
    rows = (third.candidate / "README.md").read_text().splitlines()
    assert [row for row in rows if row.startswith("| 0.")] == [
        "| 0.1.0 | 0.0.10 | nothing | in toy, the array strength was added |",
        "| 0.0.10 | 0.0.9 | old_one was removed | toy was added; toy_direct was added |",
    ]
    assert "## Changes" not in (built.candidate / "README.md").read_text()


def test_an_audit_holds_the_card_to_the_history(third):
    assert faults(third.candidate) == ""
    replace(third.candidate / "README.md", "old_one was removed", "nothing")
    assert "old_one was removed" in faults(redo_hashes(third.candidate))


def test_an_audit_checks_the_digest_of_each_array(copy):
    edit_json(copy.candidate / "manifest.json", lambda each: without_strength(each["datasets"]))
    assert "The digests of the arrays in manifest.json are not" in faults(copy.candidate)


def test_a_version_that_the_card_cannot_list_is_named(copy, monkeypatch, capsys):
    monkeypatch.setattr(checks, "all_seals", lambda _: {"0.0.1": read_manifest(copy.candidate)})
    checks.require_step(Workspace(copy.root))
    assert "this branch lacks 0.0.1" in capsys.readouterr().err
    pretend_sealed(copy, "0.0.1")
    checks.require_step(Workspace(copy.root))
    assert not capsys.readouterr().err


def test_a_version_that_is_sealed_later_makes_the_candidate_stale(copy):
    fingerprint = copy.root / ".fingerprints/package.json"
    copy.run("fingerprint")
    before = fingerprint.read_bytes()
    pretend_sealed(copy, "0.1.0")
    copy.run("fingerprint")
    assert fingerprint.read_bytes() == before
    pretend_sealed(copy, "0.0.1")
    copy.run("fingerprint")
    assert fingerprint.read_bytes() != before
    with pytest.raises(CausalmintError, match="its card lists other earlier versions"):
        checks._require_fresh(Workspace(copy.root))
