"""Running a stage: here, or in the image that `runtime.container` names.

Docker, Podman and Apptainer: how each names an image, and runs a command in it.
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
from causalmint.pipeline.resources import check_generate
from causalmint.pipeline.tools import ToolFailed, run_tool
from causalmint.pipeline.workspace import Handoff, Workspace, scratch
from causalmint.progress import say
from causalmint.schema.release import Image, Stage
from causalmint.schema.sources import files_in
from causalmint.tables.files import locate, members

INSIDE = "/workspace"
FUSE = "/dev/fuse"
PASSED_ON = ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS")


def choose_engine(wanted: str, image: str) -> str:
    usual = ["apptainer"] if image.endswith(".sif") else ["docker", "podman"]
    choices = usual if wanted == "auto" else [wanted]
    for engine in filter(shutil.which, choices):
        return engine
    raise CausalmintError(
        f"runtime.container is set, but {' or '.join(choices)} is not on the PATH.\n"
        "Install it, name another in runtime.engine, or set runtime.container to null."
    )


def identify(engine: str, image: str, root: Path) -> Image:
    """An image's name can be reused, so its digest is recorded too."""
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
    """Up to the command itself. It sees the workspace alone, and writes as the user."""
    shared = ["--mount", _csv_row("type=bind", f"source={root.resolve()}", f"destination={INSIDE}")]
    for name in filter(os.environ.__contains__, PASSED_ON):
        shared += [
            "--env",
            _csv_row(f"{name}={os.environ[name]}") if engine == "apptainer" else name,
        ]
    if engine == "apptainer":
        options = ["--containall", "--pwd", INSIDE, *(["--nv"] if gpu else [])]
        if os.getuid() != 0 and not os.access(FUSE, os.R_OK | os.W_OK):
            options.append("--unsquash")  # it cannot mount the image then, but can unpack it
        return [engine, "exec", *shared, *options, str((root / image).resolve())]
    options = ["--rm", "--init", "--network", "none", "--workdir", INSIDE]
    # Under a rootless engine, it is the container's root that stands for the user.
    user = "0:0" if _is_rootless(engine, root) else f"{os.getuid()}:{os.getgid()}"
    options += ["--user", user, "--security-opt", "label=disable"]
    if gpu:
        options += ["--gpus", "all"] if engine == "docker" else ["--device", "nvidia.com/gpu=all"]
    return [engine, "run", *shared, *options, image]


def _csv_row(*cells: str) -> str:
    """The engines read some options as one, so a value can hold a comma."""
    csv.writer(row := io.StringIO()).writerow(cells)
    return row.getvalue().removesuffix("\r\n")


def _is_rootless(engine: str, root: Path) -> bool:
    if engine == "podman":
        return os.getuid() != 0
    return "rootless" in run_tool([engine, "info"], root, "docker info")


def run_stage(workspace: Workspace, stage: str, name: str | None) -> int:
    """Returns the exit status. `fingerprint` is about the host, and always runs there."""
    arguments = [name] if name else []
    if stage == "generate" and name and not workspace.handoff:
        check_generate(workspace, name)
    if stage != "fingerprint":
        code = code_digest(cast(Stage, stage), workspace.kind(name) if name else None)
        code = hash_json([code, hash_path(catalogue.FOLDER)])
        if image := workspace.runtime.container:
            return _run_in(image, workspace, stage, name, code)
        if workspace.handoff and workspace.handoff.code_digest != code:
            raise CausalmintError(
                f"The image {workspace.handoff.image.name} holds another causalmint than the host, "
                "so DVC would track the wrong code.\nBuild it again with `make image`."
            )
    import_module(STAGE_MODULES[stage]).run(workspace, *arguments)
    return 0


def _run_in(image: str, workspace: Workspace, stage: str, name: str | None, code: str) -> int:
    root, device = workspace.root, workspace.runtime.device
    engine = choose_engine(workspace.runtime.engine, image)
    gpu = stage in {"fit", "generate", "assess"} and (
        device == "cuda" or (device == "auto" and shutil.which("nvidia-smi") is not None)
    )
    with scratch(root, f"{name or ''}.container") as folder:
        handoff = Handoff(
            image=identify(engine, image, root),
            device=device,
            code_digest=code,
            sources=_copy_sources(workspace, name, folder) if name and stage == "ingest" else {},
        )
        write_json(note := folder / "handoff.json", handoff)
        inside = ["causalmint", "stage", stage, *([name] if name else [])]
        inside += ["--handoff", note.relative_to(root).as_posix()]
        say(f"running in {handoff.image.name} through {engine}{', with the GPU' if gpu else ''}")
        return subprocess.call([*run_command(engine, image, root, gpu), *inside], cwd=root)


def _copy_sources(workspace: Workspace, name: str, folder: Path) -> dict[str, str]:
    """The container has no network, and sees no mirror or folder outside the workspace."""
    copies = {}
    for file in files_in(workspace.dataset(name).source):
        copy = folder / (key := hash_json(file.model_dump())) / file.name
        for member in members(file, path := locate(file, workspace.root)):
            (target := copy / member.relative_to(path)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(member, target)
        copies[key] = copy.relative_to(workspace.root).as_posix()
    return copies
