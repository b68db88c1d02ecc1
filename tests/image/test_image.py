"""The Dockerfile, built with buildah on a Debian base made here: `make test-container`.

It needs root, and a host whose Python is that of the Debian release, since the image installs
wheels that the host's pip has fetched. No registry or GPU is involved. Apptainer is the real one,
and buildah stands in for Podman.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import distributed
import pytest

import systems
from causalmint.io.documents import load_json
from causalmint.io.hashing import hash_file
from causalmint.pipeline.container import run_command
from packages import PIP, as_repository, as_wheel
from workspaces import REPOSITORY, Workspace, command, program

DEBIAN = {11: "bookworm", 13: "trixie"}
USER, NOBODY = 4321, 65534  # Apptainer needs a user with a name
PIP_CONF = "[global]\nno-index=true\nfind-links=/wheels\n"
# The Dockerfile pins these itself, since they are not in the lock.
MAOOAM = re.findall(r"\w+==[\d.]+", (REPOSITORY / "Dockerfile").read_text())

# What `podman run` would do with our options, by way of buildah.
PODMAN = """#!{python}
import os, sys
if sys.argv[1] == "image":
    os.execvp("buildah", ["buildah", "inspect", "--format", "{{{{.FromImageID}}}}", sys.argv[-1]])
options = [x for o in ("--mount", "--workdir") for x in (o, sys.argv[sys.argv.index(o) + 1])]
options = [x.replace("--workdir", "--workingdir") for x in options]
options[1] += ",rw"
inside = sys.argv[sys.argv.index("causalmint"):]
run = ["buildah", "run", "--isolation", "chroot", "--user", "{user}:{user}", *options]
os.execvp("buildah", [*run, "{container}", *inside])
"""

# The real Apptainer, as a user without privileges.
APPTAINER = """#!/bin/sh
exec setpriv --reuid {user} --regid {user} --clear-groups env HOME={home} {apptainer} "$@"
"""
# One start of the image for everything, since each start unpacks it.
IN_THE_IMAGE = """
id -u
causalmint audit release/candidate --replay
for name in flows maooam images; do
    causalmint stage ingest $name
    causalmint stage fit $name
    causalmint stage generate $name
done
python -c "import XRO"
"""


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """A folder with buildah's storage, which holds the image `base`, and the wheels to install."""
    assert os.getuid() == 0, "This needs root."
    assert shutil.which("buildah") and shutil.which("debootstrap"), "Install both."  # noqa: PT018
    folder = tmp_path_factory.mktemp("image")
    (folder / "storage.conf").write_text(
        f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/graph"\nrunroot = "{folder}/run"\n'
    )
    lock = ["--constraint", "requirements.lock"]
    fetch = [*PIP, "wheel", "-q", *lock, "-w", folder / "wheels"]
    program(REPOSITORY, *fetch, ".[dask,dynamics,rdata,render]", "hatchling")
    program(REPOSITORY, *fetch, "--no-deps", *MAOOAM)
    next((folder / "wheels").glob("causalmint-*")).unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTAINERS_STORAGE_CONF", str(folder / "storage.conf"))
        release = DEBIAN[sys.version_info.minor]
        program(folder, "debootstrap", "--variant=minbase", release, "root")
        (folder / "root/etc/pip.conf").write_text(PIP_CONF)
        container = program(folder, "buildah", "from", "scratch").strip()
        program(folder, "buildah", "add", container, "root", "/")
        program(folder, "buildah", "config", "--env", "PATH=/usr/sbin:/usr/bin:/bin", container)
        program(folder, "buildah", "commit", "--rm", container, "base")
        yield folder
    shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def _free_the_disk(tools):
    """Without overlays, each image and container is a whole copy, of about 3 GB."""
    yield
    program(tools, "buildah", "rm", "--all")
    names = program(tools, "buildah", "images", "--noheading", "--format", "{{.Name}}").split()
    for name in set(names) - {"localhost/base"}:
        program(tools, "buildah", "rmi", name)


def build(tools, context, tag, *options):
    """A container of the image that `make image` builds."""
    arguments = f"--isolation chroot --pull-never --volume {tools}/wheels:/wheels:ro"
    arguments += f" --build-arg BASE=localhost/base {' '.join(options)}"
    program(context, "make", "image", "ENGINE=buildah", f"IMAGE={tag}", f"BUILD_ARGS={arguments}")
    return program(tools, "buildah", "from", "--pull-never", tag).strip()


def inside(container, *arguments):
    return program(".", "buildah", "run", "--isolation", "chroot", container, *arguments)


@pytest.mark.parametrize("origin", ["checkout", "workspace"])
def test_dvc_repro_runs_its_stages_in_the_image(tools, origin, tmp_path):
    root = tmp_path / "context"
    if origin == "checkout":
        as_repository(root)
    else:
        command("init", root)
    (root / "patients.csv").write_text("real data")
    container = build(tools, root, origin)
    assert inside(container, "id", "-u") == "10001\n"
    assert "patients.csv" not in inside(container, "ls", "/opt/source")
    locked = set((REPOSITORY / "requirements.lock").read_text().lower().split()) | {*MAOOAM}
    installed = inside(container, "pip", "--no-cache-dir", "freeze", "--exclude", "causalmint")
    unlocked = {line.partition("+")[0] for line in installed.lower().split()} - locked
    assert not [line for line in unlocked if not line.startswith(("nvidia", "cuda", "triton"))]

    workspace = Workspace.create(root)
    workspace.set("release.datasets", ["toy"])
    workspace.set("runtime", {"container": origin, "engine": "podman"})
    (podman := tmp_path / "podman").write_text(
        PODMAN.format(python=sys.executable, user=USER, container=container)
    )
    podman.chmod(0o755)
    for folder in (root, root / ".scratch", root / "release"):  # the host's side runs as root
        folder.mkdir(exist_ok=True)
        folder.chmod(0o777)
    program(root, "dvc", "repro", PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert (root / "data/toy/source.zarr/zarr.json").stat().st_uid == USER
    record = load_json(workspace.candidate / "recipe/stages/toy/fit.json")
    image = program(".", "buildah", "inspect", "--format", "{{.FromImageID}}", origin).strip()
    assert record["image"] == {"name": origin, "digest": f"sha256:{image}"}
    assert command("audit", workspace.candidate, "--replay").exit_code == 0


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_source_can_be_given(tools, origin, tmp_path):
    source, root = as_repository(tmp_path / "source"), tmp_path / "context"
    command("init", root)
    shutil.rmtree(root / "vendor")
    given = as_wheel(source, root).name if origin == "wheel" else "git+file:///source"
    container = build(
        tools, root, origin, f"--build-arg SOURCE={given} --volume {source}:/source:ro"
    )
    assert "causalmint, version" in inside(container, "causalmint", "--version")


@pytest.fixture(scope="module")
def sif(tools):
    """The checkout's image as a .sif file, in a folder that any user can enter."""
    assert shutil.which("apptainer"), "Install Apptainer, such as 1.4.5 from conda-forge."
    build(tools, as_repository(tools / "checkout"), "sif")
    archive = f"docker-archive:{tools}/image.tar"
    program(tools, "buildah", "push", "sif", archive)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        image = Path(folder, "causalmint.sif")
        quick = ["--disable-cache", "--mksquashfs-args", "-comp lz4"]
        program(tools, "apptainer", "build", *quick, image, archive)
        (tools / "image.tar").unlink()
        yield image


@pytest.fixture
def unprivileged(sif, monkeypatch):
    """A workspace in which `apptainer` runs as nobody. The host's side stays root."""
    folder = Path(tempfile.mkdtemp(dir=sif.parent))
    (folder / "home").mkdir()
    script = APPTAINER.format(
        user=NOBODY, home=folder / "home", apptainer=shutil.which("apptainer")
    )
    (folder / "apptainer").write_text(script)
    workspace = systems.create(folder / "workspace", ["toy"])
    (workspace.root / ".scratch").mkdir()
    program(folder, "chmod", "-R", "a+rwx", ".")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("APPTAINER_UNSQUASH", "1")  # a host that is root would not ask for it
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    umask = os.umask(0)
    yield workspace
    os.umask(umask)


def test_apptainer_runs_the_pipeline_a_replay_and_every_extra(sif, unprivileged):
    workspace, root = unprivileged, unprivileged.root
    workspace.put_in_git()
    program(root, "dvc", "repro", CAUSALMINT_CONTAINER=str(sif))
    assert (root / "data/toy/model/model.json").stat().st_uid == NOBODY
    record = load_json(workspace.candidate / "recipe/stages/toy/fit.json")
    assert record["image"] == {"name": sif.name, "digest": f"sha256:{hash_file(sif)}"}
    assert command("audit", workspace.candidate, "--replay").exit_code == 0

    others = {
        "flows": ("dynamics", {"family": "chaotic", "systems": ["Lorenz"]}, {"length": 40}),
        "maooam": ("dynamics", {"family": "maooam", "spin_up": 10_000}, {"length": 40}),
        "images": ("acre", {"regime": "iid"}, {"count": 1, "render": True}),
    }
    for name, (kind, model, sample) in others.items():
        entry = {"kind": kind, "source": {}, "model": model, "sample": sample}
        workspace.set(f"datasets.{name}", entry)
    start = run_command("apptainer", str(sif), root, gpu=False)
    said = program(root, *start, "sh", "-ec", IN_THE_IMAGE)
    assert str(NOBODY) in said.splitlines()
    for name in others:
        assert (root / "data" / name / "records/generate.json").is_file()


def test_a_dask_worker_in_the_image_generates_what_the_host_certifies(sif, unprivileged):
    workspace, root = unprivileged, unprivileged.root
    for stage in ("ingest", "fit"):
        workspace.run(stage, "toy")
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=0, dashboard_address=None, **loopback) as cluster:
        options = ["--nthreads", "1", "--host", "127.0.0.1", "--no-dashboard", "--no-nanny"]
        start = run_command("apptainer", str(sif), root, gpu=False)
        worker = subprocess.Popen([*start, "dask", "worker", cluster.scheduler_address, *options])
        try:
            # The only worker is the image's, so it makes every part.
            variables = {"CAUSALMINT_CLUSTER": cluster.scheduler_address}
            program(root, "causalmint", "stage", "generate", "toy", **variables)
            with distributed.Client(cluster) as client:
                assert list(client.run(os.getuid).values()) == [NOBODY]
        finally:
            worker.terminate()
            worker.wait()
    assert "it is certified" in workspace.run("assess", "toy")
