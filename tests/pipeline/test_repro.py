"""`causalmint repro` chooses which datasets to build at once. test_dvc.py runs it for real."""

import pytest

from causalmint.errors import CausalmintError
from causalmint.pipeline import repro, resources
from workspaces import TOYS, command

INGEST = ["ingest@toy", "ingest@toy_direct"]


@pytest.fixture
def calls(monkeypatch):
    found = []
    monkeypatch.setattr(
        repro, "_dvc_repro", lambda _, arguments, name=None: found.append(name or arguments)
    )
    monkeypatch.setattr(repro.loky, "cpu_count", lambda: 2)
    monkeypatch.setattr(resources, "machine_memory", lambda: 16e9)
    return found


@pytest.fixture
def outdated(copy):
    for name in TOYS:
        copy.set(f"datasets.{name}.sample.seed", 1)
    return copy


def run(workspace, *options):
    result = command("repro", *options, folder=workspace.root)
    assert result.exit_code == 0, result.output


def test_datasets_that_are_out_of_date_are_built_between_two_plain_runs(outdated, calls):
    run(outdated)
    first, *between, last = calls
    assert (first, sorted(between), last) == (INGEST, list(TOYS), [])


def test_one_such_dataset_or_one_job_is_left_to_dvc(copy, calls):
    copy.set("datasets.toy.sample.seed", 1)
    run(copy)
    copy.set("datasets.toy_direct.sample.seed", 1)
    run(copy, "--jobs", 1)
    assert calls == [[], []]


def test_new_code_makes_a_dataset_out_of_date(copy, calls, monkeypatch):
    monkeypatch.setattr("causalmint.pipeline.records.code_digest", lambda *_: "f" * 64)
    run(copy)
    assert len(calls) == 4


@pytest.mark.parametrize(
    ("key", "value"), [("device", "cuda"), ("device", "auto"), ("cluster", "local")]
)
def test_work_for_a_gpu_or_a_cluster_is_left_to_dvc(outdated, calls, monkeypatch, key, value):
    monkeypatch.setattr("shutil.which", {"nvidia-smi": "nvidia-smi"}.get)
    outdated.set(f"runtime.{key}", value)
    run(outdated)
    assert calls == [[]]


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [(resources, "machine_memory", lambda: 3e9), (repro, "FEW_VARIABLES", 2)],
)
def test_and_datasets_that_need_the_whole_machine(
    outdated, calls, monkeypatch, module, name, value
):
    monkeypatch.setattr(module, name, value)
    run(outdated)
    assert calls == [INGEST, []]


def test_no_dataset_begins_after_one_has_failed(tmp_path, monkeypatch):
    begun = []

    def fail(root, arguments, name):
        begun.append(name)
        raise CausalmintError(name)

    monkeypatch.setattr(repro, "_dvc_repro", fail)
    with pytest.raises(CausalmintError, match="first"):
        repro._build_at_once(tmp_path, ["first", "second"], jobs=1)
    assert begun == ["first"]


def test_a_failure_of_dvc_is_an_error(tmp_path, capsys):
    with pytest.raises(CausalmintError, match="toy was not built"):
        repro._dvc_repro(tmp_path, [], "toy")
    assert "[toy] ERROR: you are not inside of a DVC repository" in capsys.readouterr().err
