"""`causalmint init`, outside the checkout."""

import os
import zipfile

import pytest

from causalmint.io.documents import load_json, read_yaml
from causalmint.pipeline import catalogue
from causalmint.pipeline.init import template_files
from packages import OFFLINE, PIP, as_repository, as_wheel
from workspaces import REPOSITORY, Workspace, command, contents, program, toy_table

pytestmark = pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="needs a git checkout")


def package_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {n: archive.read(n) for n in archive.namelist() if n.startswith("causalmint/")}


def install(source, folder):
    """The environment in which this copy comes before the checkout's."""
    program(".", *PIP, "install", *OFFLINE, "--no-compile", "--target", folder, source)
    return {"PYTHONPATH": str(folder), "PATH": f"{folder}/bin{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.slowest
def test_a_wheel_a_git_url_and_the_checkout_make_one_workspace_that_builds(tmp_path, built):
    source = as_repository(tmp_path / "source")
    wheel = as_wheel(source, tmp_path / "dist")
    assert command("init", tmp_path / "checkout").exit_code == 0
    origins = {
        "wheel": wheel,
        "git": f"git+{source.as_uri()}",
        "vendored": next((tmp_path / "checkout/vendor").iterdir()),
    }
    for name, origin in origins.items():
        variables = install(origin, tmp_path / f"site-{name}")
        program(tmp_path, "causalmint", "init", name, **variables)
        root = tmp_path / name
        files = contents(root)
        assert all(files[n] == (REPOSITORY / n).read_bytes() for n in template_files())
        assert {"Dockerfile", "Makefile", "requirements.lock", "datacards/README.md"} < set(files)
        assert package_in(next((root / "vendor").iterdir())) == package_in(wheel)
        assert not program(root, "git", "status", "--porcelain")

    workspace = Workspace.create(root)  # the toys, in place of the catalogue
    workspace.set("release.datasets", ["toy_direct"])
    program(root, "dvc", "repro", **variables)
    ours, theirs = (load_json(w.candidate / "manifest.json") for w in (workspace, built))
    assert ours["datasets"]["toy_direct"] == theirs["datasets"]["toy_direct"]
    assert "--no-deps --force-reinstall vendor/causalmint-" in program(root, "make", "-n", "repro")


def test_a_folder_that_holds_anything_is_left_alone(tmp_path):
    (tmp_path / "mine").write_text("precious")
    assert "is not an empty folder" in command("init", tmp_path).output
    assert contents(tmp_path) == {"mine": b"precious"}


def test_without_a_git_identity_the_files_are_staged(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_NAME", "")
    assert "staged but not committed" in command("init", ".", folder=tmp_path).output
    assert "A  dvc.yaml" in program(tmp_path, "git", "status", "--porcelain")


def test_a_new_workspace_holds_little_more_than_what_its_user_adds(tmp_path):
    root = tmp_path / "new"
    command("init", root)
    release = read_yaml(root / "params.yaml")["release"]
    assert release["datasets"] == read_yaml(REPOSITORY / "params.yaml")["release"]["datasets"]
    assert release["hub_repo"] is None
    assert "params.yaml" not in Workspace(root).run("fingerprint")

    toy_table().to_csv(root / "toy.csv", index=False)
    assert command("add", "mine", "toy.csv", folder=root).exit_code == 0
    ours, _, theirs = (root / "params.yaml").read_text().partition("\ndatasets:\n  mine:\n")
    assert len(ours.splitlines()) <= 10 < len(theirs.splitlines())
    assert list(read_yaml(root / "params.yaml")["datasets"]) == ["mine"]
    assert set(contents(root / "datacards")) == {"README.md", "mine.yaml"}


def test_add_keeps_an_example_that_was_edited_or_has_a_comment(tmp_path):
    command("init", tmp_path)
    path = tmp_path / "params.yaml"
    edited = path.read_text().replace("sample: {}}", "sample: {seed: 1}}", 1)
    path.write_text(f"{edited.rstrip()}  # A note.\n")
    toy_table().to_csv(tmp_path / "toy.csv", index=False)
    assert command("add", "mine", "toy.csv", folder=tmp_path).exit_code == 0
    assert list(read_yaml(path)["datasets"]) == ["weather", "weather_direct", "mine"]
    assert "# A note." in path.read_text()


def test_the_vendored_wheel_holds_the_catalogue(tmp_path):
    command("init", tmp_path)
    vendored = package_in(next((tmp_path / "vendor").iterdir()))
    shipped = contents(catalogue.FOLDER)
    assert "entries/aqi.yaml" in shipped
    assert {name: vendored[f"causalmint/catalogue/{name}"] for name in shipped} == shipped
