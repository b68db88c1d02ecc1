"""The manual's example of a plug-in, as a package of its own."""

import importlib
import json
import os
import sys
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from ruamel.yaml import YAML

import processes
from causalmint.generators import interface
from causalmint.generators.autoregressive import SampleParams
from causalmint.pipeline import digests
from causalmint.plugins import Settings, series_generator
from manual import blocks
from workspaces import Workspace, command, program, seal

PAGE = "docs/new-kind.md"
FILES = dict(code.removeprefix("# ").split("\n", 1) for _, code in blocks(PAGE, "toml|python"))
ENTRY = YAML(typ="safe").load(blocks(PAGE, "yaml")[0][1])


def workspace_with(root, entries):
    workspace = Workspace.create(root)
    (root / "toy.csv").rename(root / "plant.csv")
    for name in entries:
        (root / f"datacards/{name}.yaml").write_bytes((root / "datacards/toy.yaml").read_bytes())
    workspace.set("datasets", entries)
    workspace.set("release.datasets", list(entries))
    return workspace


class Site:
    """A folder on this process's path, in which packages can be installed and removed."""

    def __init__(self, folder):
        self.folder = folder
        self.module = folder / "sparse_var.py"

    def install(self, code=FILES["sparse_var.py"], package="sparse-var", kind="var"):
        info = self.folder / f"{package.replace('-', '_')}-1.0.0.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0.0\n")
        (info / "entry_points.txt").write_text(
            f"[causalmint.generators]\n{kind} = sparse_var:GENERATOR\n"
        )
        self.module.write_text(code)
        self.forget()

    def uninstall(self):
        for info in self.folder.glob("*.dist-info"):
            (info / "entry_points.txt").unlink(missing_ok=True)
        self.forget()

    def forget(self):
        sys.modules.pop("sparse_var", None)
        importlib.invalidate_caches()
        for function in (interface.installed_kinds, interface.params_document):
            function.cache_clear()


@pytest.fixture
def site(tmp_path, monkeypatch):
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    site = Site(folder)
    site.install()
    yield site
    site.uninstall()


@pytest.fixture
def linear(site, tmp_path):
    return workspace_with(tmp_path / "workspace", ENTRY)


def test_the_example_is_short():
    assert sum(len(code.splitlines()) for code in FILES.values()) < 80


def test_an_audit_names_the_package_that_loading_and_scoring_do_without(linear, site, undrawn):
    linear.set("datasets.linear.sample", {"count": 130, "length": 4})  # too short for fidelity
    linear.build()
    release = seal(linear.candidate)
    assert "values follow from the model" in command("audit", release, "--replay").output
    assert command("audit", release).exit_code == 0

    site.uninstall()
    audit = command("audit", release)
    assert audit.exit_code == 1
    assert "made by the package sparse-var 1.0.0. It is not installed." in audit.output
    np.save(linear.root / "guess.npy", np.eye(6))
    assert command("score", release, "linear", linear.root / "guess.npy").exit_code == 0

    site.install(package="other-var")
    assert "installed here comes from other-var" in command("audit", release).output


@pytest.mark.parametrize(
    ("right", "wrong", "stage", "message"),
    [
        ("[::-1] != 0", "[::-1].swapaxes(1, 2)", "assess", "lagged_graph is transposed"),
        ("[::-1] != 0", " != 0", "assess", "lagged_graph"),
        ("[::-1] != 0", "[0]", "generate", "`graph` returned the shape (6, 6)"),
        ('weights["scale"] * now', 'weights["scale"] * now[0]', "generate", "`step` returned"),
        ("past = (history", "past = 50 * (history", "generate", "The generator diverged"),
        ("* noise", "* np.random.normal(size=noise.shape)", "assess", "The certificate failed"),
        ('"error": error', '"error": error, "rows": x', "fit", '"rows", which holds 900 real'),
        ('"error": error', '"error": error, "rows": x[0].T', "fit", "real steps"),
        ('"error": error', '"error": error, "note": "text"', "fit", '"note", which is not numbers'),
        ("import numpy as np", "import absent", "ingest", "sparse-var cannot be imported"),
        ("GENERATOR = series", "GENERATOR = 1\nseries", "ingest", "should be a Generator"),
    ],
)
def test_a_faulty_plug_in_is_stopped(linear, site, right, wrong, stage, message):
    assert FILES["sparse_var.py"].count(right) == 1
    site.install(FILES["sparse_var.py"].replace(right, wrong))
    linear.set("datasets.linear.model.penalty", 0.02)
    linear.set("datasets.linear.sample", {"count": 20, "length": 10})
    stages = ["ingest", "fit", "generate", "assess"]
    for earlier in stages[: stages.index(stage)]:
        linear.run(earlier, "linear")
    assert message in linear.error(stage, "linear")


def test_a_broken_plug_in_stops_only_the_workspaces_that_use_it(site, fresh):
    site.install("import absent")
    fresh.run("fingerprint")


def test_a_plug_in_cannot_take_the_name_of_another_kind(site, fresh):
    site.install(kind="causaltime")
    assert 'causalmint and sparse-var each have a kind "causaltime"' in fresh.error("fingerprint")


def test_an_install_without_entry_points_says_to_install_again(site, fresh, monkeypatch):
    monkeypatch.setattr(interface, "entry_points", lambda group: [])
    site.forget()
    assert "generators are not registered" in fresh.error("fingerprint")


def test_the_digest_covers_a_plug_ins_own_files_and_no_other_librarys(site):
    helpers = site.folder / "var_helpers"
    helpers.mkdir()
    files = [helpers / "__init__.py", helpers / "table.csv", site.module]
    for file in files:
        file.touch()
    site.install("import var_helpers\n" + FILES["sparse_var.py"])
    for file in files:
        before = [digests.code_digest(stage, kind) for stage, kind in STAGES_AND_KINDS]
        file.write_text(file.read_text() + "\n# An edit.\n")
        after = [digests.code_digest(stage, kind) for stage, kind in STAGES_AND_KINDS]
        assert np.not_equal(before, after).tolist() == [True, True, False]
    top_levels = {name.split("/")[0] for name in digests.code_files("fit", "var")}
    assert top_levels == {"causalmint", "sparse_var.py", "var_helpers"}


STAGES_AND_KINDS = [("fit", "var"), ("assess", "var"), ("fit", "causaltime")]


def shared_noise(seen):
    """A generator in which the first two variables share a draw. It notes what `fit` is given."""
    return series_generator(
        "shared",
        settings=Settings,
        fit=lambda settings, x: seen.append(x) or {},
        step=lambda weights, history, noise: history[:, -1] / 2 + noise[:, [0, 0, 2, 3, 4, 5]],
        graph=lambda weights: [np.eye(6)],
        method="A test.",
        assumptions=[],
    )


def episodes(count):
    x = processes.simulate(count * 30).reshape(count, 30, -1)
    return xr.Dataset({"x": (("episode", "time", "variable"), x)}, {"variable": processes.NAMES})


def test_fit_sees_no_held_out_episode():
    seen = []
    shared_noise(seen).fit(Settings(), episodes(20), "cpu")
    assert [len(x) for x in seen] == [16]


def test_a_sample_depends_on_its_number_alone_and_shared_noise_is_confounding():
    generator = shared_noise([])
    model = generator.fit(Settings(), episodes(2), "cpu")
    few, many = (
        next(generator.generate(SampleParams(count=count), model, None, "cpu").parts())
        for count in (3, 200)
    )
    xr.testing.assert_equal(few["x"], many["x"].isel(sample=slice(3)))
    assert np.argwhere(many["confounded"].values[0]).tolist() == [[0, 1], [1, 0]]


def test_series_without_a_mechanism_are_not_released(linear, site, monkeypatch):
    linear.set("datasets.linear.sample", {"count": 5, "length": 5})
    for stage in ("ingest", "fit", "generate"):
        linear.run(stage, "linear")
    module = sys.modules["sparse_var"]
    monkeypatch.setattr(module, "GENERATOR", replace(module.GENERATOR, mechanism=None))
    assert "needs a certificate" in linear.error("assess", "linear")


@pytest.mark.slow
def test_an_installed_package_and_a_system_of_formulas_reach_an_audited_release(tmp_path):
    package = tmp_path / "sparse-var"
    package.mkdir()
    for name, code in FILES.items():
        (package / name).write_text(code)
    site = tmp_path / "site"
    install = ["pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target"]
    program(tmp_path, *install, site, package)
    (formulas,) = (code for _, code in blocks("docs/dynamics.md", "yaml") if "lorenz:" in code)
    workspace = workspace_with(tmp_path / "workspace", ENTRY | YAML(typ="safe").load(formulas))
    workspace.put_in_git()

    def run(*arguments):
        path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")]).rstrip(os.pathsep)
        return program(workspace.root, *arguments, PYTHONPATH=path)

    run("dvc", "repro")
    workspace.commit()
    run("causalmint", "release")
    audit = run("causalmint", "audit", "release/0.1.0", "--replay")
    assert audit.count("values follow from the model") == 2
    assert "var_granger" in (workspace.root / "release/0.1.0/linear/DATASHEET.md").read_text()

    with (site / "sparse_var.py").open("a") as file:
        file.write("# An edit.\n")
    run("dvc", "repro", "fingerprint")
    assert "fit@linear" in json.loads(run("dvc", "status", "--json"))
