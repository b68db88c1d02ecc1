"""Nothing may be lost to a kill, a full disk, a read-only folder, damage or a second build."""

import random
import shutil
import signal
import subprocess
from functools import partial
from unittest.mock import Mock

import pytest

from causalmint.pipeline import generate
from causalmint.pipeline.generate import PartialStores
from causalmint.pipeline.workspace import locked
from faults import Command, dies_at, no_privileges, no_room
from workspaces import STAGES, Workspace, command, contents, program, seal

EVERY_STAGE = [*((stage, "toy_direct") for stage in STAGES), ("package",)]
each_stage = pytest.mark.parametrize("stage", EVERY_STAGE, ids=lambda stage: stage[0])


@pytest.fixture
def workspace(copy):
    """Built, with a sealed version. Afterwards every output must be as it was."""
    seal(shutil.copytree(copy.candidate, copy.root / "release/0.1.0"))
    before = {part: contents(copy.root / part) for part in ("data", "release")}
    yield copy
    assert {part: contents(copy.root / part) for part in before} == before


def nothing_half_made(workspace, built):
    """Each output is whole or absent, and `package` takes only a whole dataset."""
    outputs = [*built.root.glob("data/toy_direct/[!r]*"), built.candidate]
    for whole in outputs:
        found = workspace.root / whole.relative_to(built.root)
        if found.is_dir():
            assert contents(found) == contents(whole), found
        elif found.exists():
            assert found.read_bytes() == whole.read_bytes(), found
    if contents(workspace.root / "data") != contents(built.root / "data"):
        assert "has not finished" in workspace.error("package")


@pytest.mark.slow
@each_stage
def test_a_stage_that_is_killed_at_random_moments(workspace, built, stage):
    """Each run goes further than the last, on what that one left, until one finishes."""
    rng, step, kills = random.Random(stage[0]), 2, 0
    while True:
        status, output = Command(
            workspace.root, "stage", *stage, fault=partial(dies_at, step)
        ).finish()
        if status != -signal.SIGKILL:
            break
        nothing_half_made(workspace, built)
        step, kills = step + rng.randint(1, step + 2), kills + 1
    assert (status, kills >= 2) == (0, True), output


@pytest.mark.slow
@each_stage
def test_a_full_disk(workspace, built, stage):
    status, output = Command(workspace.root, "stage", *stage, fault=partial(no_room, 4000)).finish()
    assert (status, output.splitlines()[-1]) == (1, "Make room on the disk, and run this again.")
    nothing_half_made(workspace, built)
    workspace.run(*stage)


@pytest.mark.slow
def test_a_disk_that_really_fills(built, tmp_path, monkeypatch):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "none", disk]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        workspace = Workspace(shutil.copytree(built.root, disk / "workspace"))
        for stage, left in [(("generate", "toy_direct"), 20_000), (("package",), 300_000)]:
            filler = disk / "filler"

            def fill(*_, filler=filler, left=left):
                filler.write_bytes(bytes(shutil.disk_usage(disk).free - left))

            with monkeypatch.context() as patch:
                if stage[0] == "generate":  # once it has checked for room and removed its old store
                    reading = generate.read_model
                    patch.setattr(
                        generate, "read_model", lambda at, read=reading: fill() or read(at)
                    )
                else:
                    fill()
                assert "Make room on the disk" in workspace.error(*stage)
            filler.unlink()
            nothing_half_made(workspace, built)
            workspace.run(*stage)
        assert contents(workspace.candidate) == contents(built.candidate)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "stage"),
    [
        (".scratch", ("generate", "toy_direct")),
        ("data/toy_direct", ("generate", "toy_direct")),
        ("data/toy_direct/records", ("ingest", "toy_direct")),
        ("release", ("package",)),
    ],
)
def test_a_read_only_folder(workspace, folder, stage):
    (workspace.root / folder).chmod(0o555)
    status, output = Command(workspace.root, "stage", *stage, fault=no_privileges).finish()
    (workspace.root / folder).chmod(0o755)
    assert (status, folder in output, "Check the permissions" in output) == (1, True, True), output
    workspace.run(*stage)


@pytest.mark.slow
def test_add_on_a_full_disk_changes_nothing(fresh):
    before = contents(fresh.root)
    status, output = Command(
        fresh.root, "add", "more", "toy.csv", fault=partial(no_room, 1000)
    ).finish()
    assert (status, "Make room" in output) == (1, True)
    assert {n: c for n, c in contents(fresh.root).items() if ".scratch" not in n} == before


@pytest.mark.parametrize(
    "file", ["store.zarr/x/c.0.0.0.0", "store.zarr/zarr.json", "store.zarr/time/c.0", "done/0"]
)
@pytest.mark.parametrize("damage", ["cut", "lost"])
def test_damaged_parts_are_not_resumed(workspace, monkeypatch, file, damage):
    with monkeypatch.context() as patch:
        patch.setattr(PartialStores, "move_to", Mock(side_effect=OSError("Stopped")))
        workspace.error("generate", "toy_direct")
    (path,) = workspace.root.glob(f".scratch/toy_direct.unfinished/*/{file}")
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:20])
    else:
        path.unlink()
    assert "are damaged, and are made again" in workspace.run("generate", "toy_direct")


@pytest.mark.parametrize(
    ("file", "reader", "writer"),
    [("source.zarr/x/c.0.0.0", "fit", "ingest"), ("store.zarr/x/c.0.0.0.0", "assess", "generate")],
)
def test_a_damaged_input_names_the_stage_to_repeat(copy, file, reader, writer):
    (copy.root / "data/toy_direct" / file).write_bytes(b"damaged")
    assert f"--force --single-item {writer}@toy_direct" in copy.error(reader, "toy_direct")


def test_package_does_not_copy_a_dataset_that_is_being_built(workspace):
    with locked(workspace.root, "toy"):
        assert "Another causalmint is working on toy" in workspace.error("package")


@pytest.mark.slow
def test_two_builds_at_once(workspace):
    """Both have generate and package to do. One may be told to wait."""
    workspace.put_in_git()
    workspace.run("fingerprint")
    program(workspace.root, "dvc", "commit", "--force")
    shutil.rmtree(workspace.root / ".dvc/cache")
    shutil.rmtree(workspace.root / "data/toy_direct/store.zarr")
    options = {"cwd": workspace.root, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    targets = ["dvc", "repro", "--single-item", "generate@toy_direct", "package"]
    builds = [subprocess.Popen(targets, text=True, **options) for _ in range(2)]
    outputs = [build.communicate()[0] for build in builds]
    for build, output in zip(builds, outputs, strict=True):
        assert not build.returncode or "is busy" in output or "Unable to acquire lock" in output, (
            output
        )
        assert "Traceback" not in output
    program(workspace.root, *targets)
    assert command("audit", workspace.candidate).exit_code == 0
