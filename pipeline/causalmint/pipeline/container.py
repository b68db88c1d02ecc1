"""A stage runs in this process, or in the container image that `runtime.container` names.

Docker, Podman and Apptainer are supported. A container sees only the workspace. Under Docker and
Podman it has no network.
"""

import csv
import io
import os
import shutil
import subprocess
from importlib import import_module
from pathlib import Path
from typing import cast

from causalmint.errors import CausalmintError
from causalmint.io.documents import write_json
from causalmint.io.hashing import hash_file, hash_json, hash_path
from causalmint.pipeline import catalogue
from causalmint.pipeline.digests import STAGE_MODULES, code_digest
from causalmint.pipeline.hardware import expects_gpu
from causalmint.pipeline.resources import check_generate
from causalmint.pipeline.tools import ToolFailed, run_tool
from causalmint.pipeline.workspace import Handoff, Workspace, scratch
from causalmint.progress import say
from causalmint.schema.release import Image, Stage
from causalmint.schema.sources import files_in
from causalmint.tables.files import locate, members

MOUNT_POINT = "/workspace"
FUSE = "/dev/fuse"
FORWARDED_VARIABLES = ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS")
GPU_STAGES = ("fit", "generate", "assess")


def run_stage(workspace: Workspace, stage: str, name: str | None) -> int:
    """Run a stage, for the dataset `name` if it takes one, and return its exit status.

    `fingerprint` is about the host, and so always runs there.
    """
    handoff = workspace.handoff
    if stage == "generate" and name and not handoff:
        check_generate(workspace, name)
    if stage != "fingerprint":
        if workspace.runtime.container:
            return _run_in_container(workspace.runtime.container, workspace, stage, name)
        if handoff and handoff.code_digest != _installed_digest(workspace, stage, name):
            raise CausalmintError(
                f"The image {handoff.image.name} holds another causalmint than the host, "
                "so DVC would track the wrong code.\nBuild it again with `make image`."
            )
    arguments = [name] if name else []
    import_module(STAGE_MODULES[stage]).run(workspace, *arguments)
    return 0


def choose_engine(wanted: str, image: str) -> str:
    """Return the engine that is `wanted` or, for "auto", the first that can run this image."""
    suitable = ["apptainer"] if image.endswith(".sif") else ["docker", "podman"]
    choices = suitable if wanted == "auto" else [wanted]
    engine = next(filter(shutil.which, choices), None)
    if engine is None:
        raise CausalmintError(
            f"runtime.container is set, but {' or '.join(choices)} is not on the PATH.\n"
            "Install it, name another in runtime.engine, or set runtime.container to null."
        )
    return engine


def identify_image(engine: str, image: str, root: Path) -> Image:
    """Return an image's name with its digest, since a name can be reused."""
    if engine == "apptainer":
        if not (root / image).is_file():
            raise CausalmintError(
                f"Apptainer needs a .sif file in runtime.container, and there is no {image}.\n"
                "Make one with `apptainer build`."
            )
        return Image(name=Path(image).name, digest=f"sha256:{hash_file(root / image)}")
    try:
        command = [engine, "image", "inspect", "--format", "{{.Id}}", image]
        digest = run_tool(command, root, f"{engine} image inspect")
    except ToolFailed as error:
        raise CausalmintError(f"{error}\nBuild {image} with `make image`, or pull it.") from None
    return Image(name=image, digest=f"sha256:{digest.removeprefix('sha256:')}")


def run_command(engine: str, image: str, root: Path, gpu: bool) -> list[str]:
    """Return the words that go before a command, to run it in an image.

    The command then sees only the workspace at `root`, and writes there as the user.
    """
    mount = _csv_row("type=bind", f"source={root.resolve()}", f"destination={MOUNT_POINT}")
    variables = [name for name in FORWARDED_VARIABLES if name in os.environ]
    options = ["--mount", mount]
    if engine == "apptainer":
        for name in variables:
            options += ["--env", _csv_row(f"{name}={os.environ[name]}")]
        options += ["--containall", "--pwd", MOUNT_POINT]
        if gpu:
            options.append("--nv")
        if os.getuid() != 0 and not os.access(FUSE, os.R_OK | os.W_OK):
            options.append("--unsquash")  # It cannot mount the image then, but can unpack it.
        return [engine, "exec", *options, str((root / image).resolve())]

    for name in variables:
        options += ["--env", name]
    options += ["--rm", "--init", "--network", "none", "--workdir", MOUNT_POINT]
    # Under a rootless engine, it is the container's root that stands for the user.
    user = "0:0" if _is_rootless(engine, root) else f"{os.getuid()}:{os.getgid()}"
    options += ["--user", user, "--security-opt", "label=disable"]
    if gpu:
        options += ["--gpus", "all"] if engine == "docker" else ["--device", "nvidia.com/gpu=all"]
    return [engine, "run", *options, image]


def _run_in_container(image: str, workspace: Workspace, stage: str, name: str | None) -> int:
    """Run `causalmint stage` in an image, and tell it in a file what it cannot find out there."""
    root = workspace.root
    device = workspace.runtime.device
    engine = choose_engine(workspace.runtime.engine, image)
    gpu = expects_gpu(device) and stage in GPU_STAGES
    with scratch(root, f"{name or ''}.container") as folder:
        handoff = Handoff(
            image=identify_image(engine, image, root),
            device=device,
            code_digest=_installed_digest(workspace, stage, name),
            sources=_copy_sources(workspace, name, folder) if name and stage == "ingest" else {},
        )
        handoff_file = folder / "handoff.json"
        write_json(handoff_file, handoff)
        command = [*run_command(engine, image, root, gpu), "causalmint", "stage", stage]
        if name:
            command.append(name)
        command += ["--handoff", handoff_file.relative_to(root).as_posix()]
        say(f"running in {handoff.image.name} through {engine}{', with the GPU' if gpu else ''}")
        return subprocess.call(command, cwd=root)


def _installed_digest(workspace: Workspace, stage: str, name: str | None) -> str:
    """Return the digest of a stage's code and the catalogue, which host and image must share."""
    kind = workspace.kind(name) if name else None
    return hash_json([code_digest(cast(Stage, stage), kind), hash_path(catalogue.FOLDER)])


def _copy_sources(workspace: Workspace, name: str, folder: Path) -> dict[str, str]:
    """Copy a dataset's source files to where a container can see them, for `Handoff.sources`."""
    copies = {}
    for file in files_in(workspace.dataset(name).source):
        key = hash_json(file.model_dump())
        original = locate(file, workspace.root)
        copy = folder / key / file.name
        for member in members(file, original):
            target = copy / member.relative_to(original)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(member, target)
        copies[key] = copy.relative_to(workspace.root).as_posix()
    return copies


def _csv_row(*cells: str) -> str:
    """Join cells as CSV. The engines read some options so, which lets a value hold a comma."""
    row = io.StringIO()
    csv.writer(row).writerow(cells)
    return row.getvalue().removesuffix("\r\n")


def _is_rootless(engine: str, root: Path) -> bool:
    if engine == "podman":
        return os.getuid() != 0
    return "rootless" in run_tool([engine, "info"], root, "docker info")
