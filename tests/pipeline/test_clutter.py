"""What a file manager leaves behind harms nothing, and no data can hide behind its names."""

import shutil
import warnings

import datasets
import pytest
from dvc.repo import Repo

import causalmint
from causalmint.io.stores import content_digest
from pinned import RELEASES
from workspaces import Workspace, command, contents, program

CLUTTER = [
    ".DS_Store",
    "._zarr.json",
    "._test-00000.parquet",
    "Icon\r",
    "Thumbs.db",
    "desktop.ini",
    "Desktop.ini",
    ".directory",
    "zarr.json:Zone.Identifier",
    "__MACOSX/x/._zarr.json",
    ".ipynb_checkpoints/README-checkpoint.md",
    "@eaDir/zarr.json@SynoEAStream",
]


def litter(root):
    for folder in [root, *(path for path in root.rglob("*") if path.is_dir())]:
        for name in CLUTTER:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(b"\0\5\26\7")


@pytest.fixture
def release(tmp_path):
    return shutil.copytree(RELEASES / "1/pairs", tmp_path / "release")


def test_a_littered_release_loads_quietly_and_passes_its_audit(release, tmp_path):
    digest = content_digest(causalmint.load(release, "couples"))
    litter(release)
    with warnings.catch_warnings(action="error"):
        assert content_digest(causalmint.load(release, "couples")) == digest
    result = command("audit", release, "--key", RELEASES / "1/pairs.pub", "--replay")
    assert result.exit_code == 0, result.output
    rows = datasets.load_dataset(str(release), "couples", cache_dir=tmp_path / "cache")
    assert rows.num_rows == {"test": 9}


@pytest.mark.parametrize("name", ["__MACOSX", ".DS_Store", "._x", ".ipynb_checkpoints"])
@pytest.mark.parametrize("linked", [False, True])
def test_an_array_under_such_a_name_is_refused(release, name, linked):
    store = release / "couples/store.zarr"
    if linked:
        (store / name).symlink_to(store / "weight")
    else:
        shutil.copytree(store / "weight", store / name)
    with pytest.raises(causalmint.CausalmintError, match="is not in the manifest"):
        causalmint.load(release, "couples")
    assert "is not in the manifest" in command("audit", release).output


@pytest.mark.parametrize("name", ["test-00001.parquet", "test-._.parquet", "@eaDir/test.parquet"])
def test_a_stray_table_is_refused(release, name):
    (release / "couples/@eaDir").mkdir()
    shutil.copy(release / "couples/test-00000.parquet", release / "couples" / name)
    assert f"couples/{name} is not in the manifest" in command("audit", release).output


def test_a_littered_workspace_packages_the_same_release(copy, built):
    litter(copy.root / "data/toy")
    copy.run("package")
    assert contents(copy.candidate) == contents(built.candidate)


def test_git_and_dvc_overlook_the_same_files(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.put_in_git()
    folder = tmp_path / "datacards"
    folder.mkdir()
    litter(folder)
    (folder / "Icons").touch()
    status = program(tmp_path, "git", "status", "--porcelain", "--untracked-files", "datacards")
    assert status == "?? datacards/Icons\n"
    with Repo(str(tmp_path)) as repo:
        assert list(repo.dvcignore.find(repo.fs, str(folder))) == [str(folder / "Icons")]
