"""The Dockerfile, built with buildah on a Debian base made here: `make test-container`.

It needs root, and a host whose Python is that of the Debian release, since the image installs
wheels that the host's pip has fetched. No engine, registry or GPU is involved.
"""

import os
import shutil
import sys

import pytest

from causalmint.metadata.documents import load_json
from packages import PIP, as_repository, as_wheel
from workspaces import REPOSITORY, Workspace, command, program

DEBIAN = {11: "bookworm", 13: "trixie"}
USER = 4321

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
    program(REPOSITORY, *PIP, "wheel", "-q", *lock, "-w", folder / "wheels", ".", "hatchling")
    next((folder / "wheels").glob("causalmint-*")).unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTAINERS_STORAGE_CONF", str(folder / "storage.conf"))
        release = DEBIAN[sys.version_info.minor]
        program(folder, "debootstrap", "--variant=minbase", release, "root")
        (folder / "root/etc/pip.conf").write_text("[global]\nno-index=true\nfind-links=/wheels\n")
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
    locked = set((REPOSITORY / "requirements.lock").read_text().lower().split())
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
