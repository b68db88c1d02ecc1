"""The real `dvc repro`, on the repository's own dvc.yaml."""

import json
import re
import shutil
import subprocess
import time

import pytest

from causalmint.io.documents import read_yaml
from causalmint.pipeline.digests import PACKAGE, code_files
from causalmint.pipeline.records import CONTRACTS
from causalmint.schema.release import BLOCKS
from workspaces import REPOSITORY, STAGES, TOYS, Workspace, command, contents, program


def dvc(workspace, *arguments, **options):
    return program(workspace.root, "dvc", *arguments, **options)


def repro(workspace, **variables):
    """The stages that ran."""
    ran = re.findall(r"Running stage '(.+)'", dvc(workspace, "repro", **variables))
    return set(ran) - {"fingerprint"}


def stale(workspace, **variables):
    """The stages that would run first, without running them."""
    dvc(workspace, "repro", "fingerprint", **variables)
    return set(json.loads(dvc(workspace, "status", "--json"))) - {"fingerprint"}


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    workspace = Workspace.create(tmp_path_factory.mktemp("dvc") / "élse where")
    absolute = [{"path": str(workspace.root / "toy.csv")}]  # which must not reach the release
    workspace.set("datasets.toy_direct.source.files", absolute)
    workspace.put_in_git()
    every_stage = {f"{stage}@{name}" for stage in STAGES for name in TOYS} | {"package"}
    output = program(workspace.root, "causalmint", "repro", "--jobs=2")
    ran = re.findall(r"Running stage '(.+)'", output)
    assert sorted(stage for stage in ran if stage != "fingerprint") == sorted(every_stage)
    assert "[toy] Running stage 'fit@toy'" in output
    return workspace


@pytest.fixture
def workspace(reproduced, tmp_path):
    return Workspace(shutil.copytree(reproduced.root, tmp_path / "workspace"))


@pytest.mark.slow
def test_separate_processes_in_another_folder_build_the_same_bytes(reproduced, built):
    assert contents(reproduced.candidate) == contents(built.candidate)


@pytest.mark.slow
def test_a_second_run_repeats_no_work_even_on_another_device(workspace):
    workspace.set("runtime.device", "auto")
    assert repro(workspace) == set()


@pytest.mark.slow
def test_a_new_seed_regenerates_one_dataset_without_refitting(workspace):
    before = contents(workspace.candidate)
    workspace.set("datasets.toy_direct.sample.seed", 1)
    assert repro(workspace) == {"generate@toy_direct", "assess@toy_direct", "package"}
    after = contents(workspace.candidate)
    changed = {name for name in before if before[name] != after[name]}
    assert "toy_direct/store.zarr/x/c.0.0.0.0" in changed
    assert not [name for name in changed if name.startswith(("toy/", "toy_direct/model"))]


@pytest.mark.slow
def test_dvc_sees_an_edited_block_without_a_new_fingerprint(workspace):
    workspace.set("datasets.toy.sample.seed", 1)
    assert set(json.loads(dvc(workspace, "status", "--json"))) == {"fingerprint", "generate@toy"}
    output = dvc(workspace, "repro", "--single-item", "generate@toy")
    assert re.findall(r"Running stage '(.+)'", output) == ["generate@toy"]


@pytest.mark.slow
def test_a_dataset_that_leaves_the_list_leaves_the_release(workspace):
    workspace.set("release.datasets", ["toy"])
    assert repro(workspace) == {"package"}
    assert not [name for name in contents(workspace.candidate) if "toy_direct" in name]


@pytest.mark.slow
def test_an_edited_source_file_or_datacard_is_noticed(workspace):
    workspace.set("title", "Another", "datacards/toy.yaml")
    assert stale(workspace) == {"assess@toy"}
    with (workspace.root / "toy.csv").open("a") as file:
        file.write("\n")
    assert stale(workspace) == {"assess@toy", "ingest@toy"}


@pytest.mark.slow
def test_an_upgrade_reruns_the_stages_whose_code_changed(workspace, tmp_path):
    upgraded = shutil.copytree(PACKAGE, tmp_path / "upgrade/causalmint")
    with (upgraded / "tasks/graph/templates/report.series.html").open("a") as file:
        file.write("\n")
    assert stale(workspace, PYTHONPATH=str(upgraded.parent)) == {"assess@toy", "assess@toy_direct"}


@pytest.mark.parametrize(
    ("module", "stages"),
    [
        ("tables/series.py", {"ingest"}),
        ("generators/causaltime/deepshap.py", {"fit"}),
        ("generators/causaltime/core/network.py", {"fit", "generate", "assess"}),
        ("generators/causaltime/generate.py", {"generate"}),
        ("generators/causaltime/core/sampling.py", {"fit", "generate"}),
        ("tasks/graph/certificate.py", {"assess", "package"}),
        ("generators/causaltime/core/__init__.py", {"fit", "generate", "assess"}),
        ("release/templates/datasheet.md", {"package"}),
        ("cli/building.py", set()),
    ],
)
def test_a_stage_depends_on_the_code_that_it_runs(module, stages):
    files = {stage: code_files(stage, "causaltime") for stage in STAGES}
    files["package"] = code_files("package")
    assert {stage for stage in files if f"causalmint/{module}" in files[stage]} == stages


@pytest.mark.slow
def test_a_misspelt_key_stops_the_run_before_any_work(workspace):
    workspace.set("datasets.toy.sample.sead", 1)
    output = dvc(workspace, "repro", code=255)
    assert 'sample.sead: unknown key. Did you mean "seed"?' in output
    assert "Traceback" not in output
    assert (workspace.root / "data/toy/store.zarr").exists()


@pytest.mark.slow
def test_metrics_and_plots_are_known_to_dvc(workspace):
    assert "discriminative_floor" in dvc(workspace, "metrics", "show")
    plots = json.loads(dvc(workspace, "plots", "show", "--json"))["data"]
    assert "data/toy/plots/embedding.svg" in plots


@pytest.mark.slow
def test_the_remote_gets_the_release_and_no_real_data(workspace, tmp_path):
    dvc(workspace, "remote", "add", "--default", "folder", str(tmp_path / "remote"))
    dvc(workspace, "push")
    pushed = set(contents(tmp_path / "remote").values())
    assert set(contents(workspace.candidate).values()) <= pushed
    assert (workspace.root / "data/toy/source.zarr/x/c.0.0.0").read_bytes() not in pushed


@pytest.mark.slow
def test_a_killed_stage_leaves_nothing_finished_and_the_next_run_recovers(workspace, built):
    workspace.set("datasets.toy.sample.count", 200_000)
    arguments = ["causalmint", "stage", "generate", "toy"]
    with subprocess.Popen(arguments, cwd=workspace.root, stderr=subprocess.DEVNULL) as process:
        while not any(workspace.root.glob(".scratch/toy.unfinished/*/done/1")):
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert not (workspace.root / "data/toy/store.zarr").exists()
    assert "generate of toy has not finished" in workspace.error("package")
    workspace.set("datasets.toy.sample.count", 140)
    repro(workspace)
    workspace.run("package")
    assert contents(workspace.candidate) == contents(built.candidate)


@pytest.mark.parametrize("stage", STAGES)
def test_dvc_yaml_lists_what_each_stage_reads_and_writes(stage):
    definition, contract = (
        read_yaml(REPOSITORY / "dvc.yaml")["stages"][stage]["do"],
        CONTRACTS[stage],
    )

    def under_data(*keys):
        entries = [entry for key in keys for entry in definition.get(key, [])]
        paths = [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]
        return {path.removeprefix("data/${item}/") for path in paths if path.startswith("data/")}

    assert under_data("deps") == set(contract.inputs)
    assert under_data("outs", "metrics", "plots") == {*contract.outputs, f"records/{stage}.json"}
    assert f".fingerprints/${{item}}.{stage}.json" in definition["deps"]
    if stage in BLOCKS:
        assert definition["params"] == ["datasets.${item}." + BLOCKS[stage]]


@pytest.mark.slow
def test_dvc_shows_and_sets_the_parameters_of_an_entry(workspace):
    workspace.commit()
    workspace.set("datasets.toy.model.lags", 2)
    changes = json.loads(dvc(workspace, "params", "diff", "--deps", "--json"))
    assert list(changes["params.yaml"]) == ["datasets.toy.model.lags"]
    program(workspace.root, "git", "checkout", "params.yaml")
    output = dvc(workspace, "exp", "run", "-S", "datasets.toy.sample.seed=1", "generate@toy")
    assert re.findall(r"Running stage '(.+)'", output) == ["fingerprint", "generate@toy"]


@pytest.mark.slow
def test_a_name_of_the_catalogue_is_all_that_params_yaml_needs(fresh):
    fresh.put_in_git()
    (fresh.root / "params.yaml").write_text("release: {version: 0.1.0, datasets: [acre_iid]}\n")
    ran = re.findall(r"Running stage '(.+)'", dvc(fresh, "repro", "fit"))
    assert ran == ["fingerprint", "ingest@acre_iid", "fit@acre_iid"]


@pytest.mark.slow
def test_datasets_of_the_catalogue_build_and_follow_it(tmp_path):
    root = tmp_path / "new"
    command("init", root)
    workspace = Workspace(root)
    upgraded = shutil.copytree(PACKAGE, tmp_path / "upgrade/causalmint")
    shipped = Workspace(upgraded / "catalogue")
    shipped.set("sample.count", 30, "entries/acre_iid.yaml")
    installed = {"PYTHONPATH": str(upgraded.parent)}
    workspace.set("datasets.seeded", {"from": "acre_iid", "sample": {"seed": 5}})
    workspace.set("release.datasets", ["acre_iid", "seeded"])
    assert len(repro(workspace, **installed)) == 9
    assert repro(workspace, **installed) == set()
    recipe = read_yaml(workspace.candidate / "recipe/params.yaml")["datasets"]["seeded"]
    assert (recipe["kind"], recipe["sample"]["count"], recipe["sample"]["seed"]) == ("acre", 30, 5)
    assert command("audit", workspace.candidate).exit_code == 0

    shipped.set("sample.seed", 1, "entries/acre_iid.yaml")
    shipped.set("sample.count", 7, "entries/acre_sys.yaml")
    assert stale(workspace, **installed) == {"generate@acre_iid"}
    command("copy", "seeded", "--datacard", folder=root)
    assert stale(workspace, **installed) == {"generate@acre_iid"}
    workspace.set("maintainer", "A lab", "datacards/seeded.yaml")
    assert stale(workspace, **installed) == {"generate@acre_iid", "assess@seeded"}
