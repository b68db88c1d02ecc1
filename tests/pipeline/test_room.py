"""A request beyond the disk or memory is refused before anything is touched, and no other is."""

import re
import shutil

import pytest

import causalmint
import systems
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime import params as series
from causalmint.generators.causaltime.core.sampling import BATCH
from causalmint.generators.dynamics import params as dynamics
from causalmint.generators.dynamics.chaotic import papers_systems
from causalmint.io.documents import read_yaml
from causalmint.io.stores import SAMPLES_PER_SHARD
from causalmint.pipeline import catalogue, resources
from causalmint.pipeline.digests import code_files
from causalmint.pipeline.records import has_run, running
from causalmint.pipeline.workspace import Workspace as Opened
from causalmint.release.splits import write_splits
from workspaces import REPOSITORY, Workspace, contents, program

MB, GB = 10**6, 10**9
HUGE = {"count": 10_000_000, "length": 100_000}
LARGE = {"count": 10_000, "length": 1000}  # for toy_direct, a store of 193 MB


@pytest.fixture
def has(monkeypatch):
    """Sets the free disk and the memory of the machine."""

    def set_to(disk=100 * GB, memory=16 * GB):
        monkeypatch.setattr(resources, "free_disk", lambda folder: disk)
        monkeypatch.setattr(resources, "machine_memory", lambda: memory)

    set_to()
    return set_to


def outputs(workspace):
    return contents(workspace.root / "data") | contents(workspace.candidate)


@pytest.mark.parametrize("stage", [["fingerprint"], ["generate", "toy_direct"]])
def test_a_huge_request_is_refused_with_its_size_and_leaves_the_earlier_output(built, copy, stage):
    copy.set("datasets.toy_direct.sample", HUGE)
    said = copy.error(*stage)
    assert "10,000,000 samples of 100,000 steps, a store of at least 19.2 TB" in said
    assert "Lower sample.count or sample.length" in said
    assert outputs(copy) == outputs(built)


@pytest.mark.slow
def test_dvc_stops_before_it_deletes_anything(built, copy):
    copy.put_in_git()
    copy.set("datasets.toy.sample", HUGE)
    copy.set("datasets.toy.model.seed", 1)
    assert "a store of at least" in program(copy.root, "dvc", "repro", code=255)
    assert outputs(copy) == outputs(built)


@pytest.mark.slow
@pytest.mark.parametrize("links", ["copy", "symlink"])
def test_generate_alone_under_dvc_replaces_its_output_only_once_it_has_checked(built, copy, links):
    copy.put_in_git()
    (copy.root / ".dvc/config.local").write_text(f"[cache]\ntype = {links}\n")
    copy.run("fingerprint")
    program(copy.root, "dvc", "commit", "--force", "generate@toy_direct")
    store = copy.root / "data/toy_direct/store.zarr"
    assert (store / "zarr.json").is_symlink() == (links == "symlink")
    cached = contents(copy.root / ".dvc/cache/files")
    alone = ["dvc", "repro", "--force", "--single-item", "generate@toy_direct"]

    copy.set("datasets.toy_direct.sample", HUGE)
    assert "Nothing was changed" in program(copy.root, *alone, code=255)
    assert outputs(copy) == outputs(built)

    copy.set("datasets.toy_direct.sample", {"count": 5, "length": 10})
    program(copy.root, *alone)
    assert len(contents(store)) < len(contents(built.root / "data/toy_direct/store.zarr"))
    assert cached.items() <= contents(copy.root / ".dvc/cache/files").items()


def test_a_refusal_does_not_claim_to_have_kept_a_store_that_is_gone(copy):
    copy.set("datasets.toy_direct.sample", HUGE)
    assert "Nothing was changed" in copy.error("generate", "toy_direct")
    shutil.rmtree(copy.root / "data/toy_direct/store.zarr")
    assert "Nothing was changed" not in copy.error("generate", "toy_direct")


def test_a_stage_frees_its_earlier_output_first_and_leaves_none_if_it_fails(copy):
    def fail():
        with running(Opened(copy.root), "generate", "toy") as job:
            assert not contents(job.outputs)
            raise CausalmintError("It failed.")

    with pytest.raises(CausalmintError, match="It failed"):
        fail()
    for output in ("store.zarr", "hidden.zarr", "records/generate.json"):
        assert not (copy.root / "data/toy" / output).exists()


COUPLED = {"family": "coupled", "nodes": 10, "graphs": 10_000}
BEYOND = {
    "tasks": ("toy", {"model.graph": {"method": "random", "tasks": 1000}, "sample": LARGE}),
    "networks": ("networks", {"model": COUPLED, "sample": {}}),
    "flows": ("flows", {"sample": {"count": 10_000, "length": 1_000_000}}),
    "climate": ("climate", {"sample": {"count": 10_000, "length": 1_000_000}}),
    "images": ("blickets", {"sample": {"count": 1_000_000, "render": True}}),
}


@pytest.mark.parametrize("case", BEYOND)
def test_every_kind_is_refused_before_its_source_is_read(tmp_path, has, case):
    name, changes = BEYOND[case]
    workspace = systems.create(tmp_path, [name])
    blickets = {"kind": "acre", "source": {}, "model": {"regime": "iid"}, "sample": {}}
    workspace.set("datasets.blickets", blickets)
    shutil.copy(tmp_path / "datacards/toy.yaml", tmp_path / "datacards/blickets.yaml")
    workspace.run("fingerprint")
    for key, value in changes.items():
        workspace.set(f"datasets.{name}.{key}", value)
    for source in ("toy.csv", "indices.nc"):
        (tmp_path / source).unlink()
    assert re.match(rf"{name} asks for .* at least [\d.]+ [GT]B", workspace.error("fingerprint"))


def test_a_source_is_read_where_its_width_decides(fresh, has):
    fresh.set("datasets.toy_direct.sample", LARGE)
    has(disk=400 * MB)  # enough for two variables, and the source has six
    assert "a store of at least 192.6 MB" in fresh.error("fingerprint")
    assert not (fresh.root / "data").exists()
    has(disk=600 * MB)
    fresh.run("fingerprint")


@pytest.mark.parametrize("more", [{"counterfactual": {}}, {"measured": {}}])
def test_counterfactuals_and_measurements_count(copy, has, more):
    has(disk=600 * MB)
    copy.set("datasets.toy_direct.sample", LARGE)
    copy.run("fingerprint")
    copy.set("datasets.toy_direct.sample", LARGE | more)
    assert "has room for" in copy.error("fingerprint")


def test_datasets_that_fit_one_by_one_are_added_up(copy, has):
    has(disk=1300 * MB)
    copy.set("datasets.toy.sample", LARGE)
    copy.run("fingerprint")
    copy.set("datasets.toy_direct.sample", LARGE)
    assert "the candidate of 2 datasets" in copy.error("fingerprint")


@pytest.mark.slow
def test_dvcs_cache_counts_unless_it_links(copy, has):
    copy.put_in_git()
    copy.set("datasets.toy_direct.sample", LARGE)
    has(disk=600 * MB)
    (copy.root / ".dvc/config.local").write_text("[cache]\ntype = copy\n")
    assert "and DVC's cache would take at least 961.7 MB" in copy.error("fingerprint")
    (copy.root / ".dvc/config.local").write_text("[cache]\ntype = hardlink\n")
    copy.run("fingerprint")


def test_a_cache_on_another_disk_is_checked_there(copy, has, monkeypatch, tmp_path):
    copy.put_in_git()
    copy.set("datasets.toy_direct.sample", LARGE)
    other = tmp_path / "other"
    (copy.root / ".dvc/config.local").write_text(f"[cache]\ndir = {other}\ntype = copy\n")
    monkeypatch.setattr(resources, "same_disk", lambda *_: False)
    monkeypatch.setattr(resources, "free_disk", lambda folder: 300 * MB if folder == other else GB)
    assert f"The disk of {other} has room for 300.0 MB" in copy.error("fingerprint")


@pytest.mark.parametrize("stage", [["fingerprint"], ["generate", "toy"]])
@pytest.mark.parametrize("sample", [{"length": 100_000}, {"burn_in": 100_000}])
def test_one_very_long_sample_needs_a_whole_batch_of_memory(built, copy, has, stage, sample):
    has(memory=GB)
    copy.set("datasets.toy.sample", {"count": 1} | sample)
    assert "at least 1.2 GB of memory. This machine allows 1.0 GB" in copy.error(*stage)
    assert outputs(copy) == outputs(built)


def test_a_task_of_a_dynamical_system_must_fit_in_memory(tmp_path, has):
    workspace = systems.create(tmp_path, ["flows"])
    workspace.set("datasets.flows.sample", {"count": 200, "length": 1_000_000})
    assert "19.2 GB of memory" in workspace.error("fingerprint")


def test_what_is_built_is_not_refused(copy, has):
    has(disk=0, memory=0)
    copy.run("fingerprint")


def test_the_room_of_replaced_outputs_and_of_finished_parts_counts(copy, has):
    copy.set("datasets.toy.sample.seed", 1)
    has(disk=150_000)  # The store and the candidate take 193 kB, and the old store gives 98.
    copy.run("fingerprint")
    has(disk=0)
    assert "has room for" in copy.error("fingerprint")  # The old candidate stays until the end.
    resources.check_generate(Opened(copy.root), "toy")
    (copy.root / "data/toy/store.zarr").rename(copy.root / "aside")
    assert "has room for" in copy.error("generate", "toy")
    shutil.copytree(copy.root / "aside", copy.root / ".scratch/toy.unfinished/a")
    resources.check_generate(Opened(copy.root), "toy")


def test_the_whole_catalogue_fits_a_small_machine(tmp_path, has, monkeypatch):
    """None of its sources is here, so none may need to be read."""
    shutil.copy(REPOSITORY / "params.yaml", tmp_path)
    Workspace(tmp_path).set("release.datasets", list(catalogue.names()))
    monkeypatch.setattr(resources, "_source_variables", lambda _, name: pytest.fail(f"read {name}"))
    has(disk=52 * GB, memory=2 * GB)
    resources.check_build(Opened(tmp_path))


@pytest.mark.parametrize("name", ["toy", "toy_direct"])
def test_an_estimate_is_a_little_under_the_real_size(built, name):
    estimate = resources._footprint(Opened(built.root), name, 6)
    arrays = [built.root / "data" / name / "store.zarr" / array for array in ("x", "warmup")]
    assert 0.7 < estimate.store / sum(map(resources._size, arrays)) <= 1
    parquet = sum(file.stat().st_size for file in (built.candidate / name).glob("*.parquet"))
    assert 0.4 < estimate.parquet / parquet <= 1


def test_the_estimate_counts_the_rows_under_conditions(built, copy, tmp_path):
    conditions = [{"noise": 0.5}, {"noise": 1.0}, {"hide": 2, "average": 2}, {"length": 100}]
    clean = resources._footprint(Opened(built.root), "toy_direct", 6)
    copy.set("datasets.toy_direct.sample.conditions", conditions)
    estimate = resources._footprint(Opened(copy.root), "toy_direct", 6)
    assert estimate.store == clean.store
    data = causalmint.load(built.candidate, "toy_direct").load()
    write_splits(data.assign_attrs(sampling={"seed": 0, "conditions": conditions}), tmp_path)
    parquet = sum(file.stat().st_size for file in tmp_path.glob("*.parquet"))
    assert 0.4 < estimate.parquet / parquet <= 1


@pytest.mark.parametrize("stage", ["fit", "generate"])
@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"hide": ["aa"]}, 'Did you mean "a"?'),
        ({"hide": 50}, "fewer than 2 of the 6 observed"),
        ({"average": 2}, "residual series cannot be subsampled"),
        ({"length": 10**9}, "is more than there is"),
    ],
)
def test_a_condition_that_cannot_apply_is_refused_first(built, copy, stage, condition, message):
    copy.set("datasets.toy.sample.conditions", [condition])
    assert message in copy.error(stage, "toy")
    assert outputs(copy) == outputs(built)


def test_no_model_is_fitted_again_for_a_change_to_conditions(copy):
    copy.set("datasets.toy.sample.conditions", [{"hide": ["a"]}])
    resources.check_published_conditions(Opened(copy.root), "toy")
    assert has_run(Opened(copy.root), "fit", "toy")
    assert not [file for file in code_files("fit", "causaltime") if "graph/conditions" in file]


def test_the_estimates_know_the_generators_shapes():
    assert series.SAMPLES_PER_BATCH == BATCH["cpu"] == SAMPLES_PER_SHARD
    assert len(papers_systems()) == dynamics.PAPERS_SYSTEMS
    release = REPOSITORY / "tests/releases/1/dynamics"
    for name, params in Opened(release / "recipe").params.datasets.items():
        model = read_yaml(release / name / "model/model.json")
        shape = len(model["groups"]) + len(model["left_out"]), len(model["variables"])
        assert dynamics._shape(params.model, 10) == shape


@pytest.mark.parametrize(
    ("own", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step\n3:cpu:/", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_a_batch_job_is_the_memory(tmp_path, monkeypatch, own, file):
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(own)
    (tmp_path / "memory.max").write_text("max\n")
    assert resources.machine_memory() > 100 * MB
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{MB}\n")
    assert resources.machine_memory() == MB
