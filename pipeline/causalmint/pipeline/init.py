"""`causalmint init`: a workspace made of the project's own files and the running causalmint."""

import tomllib
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from wheel.wheelfile import WheelFile

from causalmint.errors import CausalmintError
from causalmint.io.documents import Editable
from causalmint.io.hashing import files_under, is_clutter
from causalmint.pipeline.digests import PACKAGE
from causalmint.pipeline.tools import git, has_git_identity
from causalmint.pipeline.workspace import copy_files

TEMPLATE = "template"
# Not the project's own, which can name its remotes.
DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"
WHEEL = "Wheel-Version: 1.0\nGenerator: causalmint\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def create_workspace(folder: Path) -> bool:
    """Says whether its files could be committed, which needs a git identity."""
    is_empty = folder.is_dir() and all(is_clutter(entry.name) for entry in folder.iterdir())
    if folder.exists() and not is_empty:
        raise CausalmintError(f"{folder} is not an empty folder. Give a new or empty one.")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as temporary:
        built = Path(temporary)
        copy_files(template_files(), built)
        (built / ".dvc" / "config").write_text(DVC_CONFIG, encoding="utf-8")
        _forget_hub_repo(built / "params.yaml")
        _write_wheel(built / "vendor")
        git(built, "init", "--initial-branch=main")
        git(built, "add", "--force", ".")
        if committed := has_git_identity(built):
            git(built, "commit", "--message=Start a causalmint workspace")
        for entry in built.iterdir():
            entry.rename(folder / entry.name)
    return committed


def template_files() -> dict[str, Path]:
    """From inside the package or, in a checkout, from where the wheel's build takes them."""
    if (PACKAGE / TEMPLATE).is_dir():
        return files_under(PACKAGE / TEMPLATE)
    checkout = PACKAGE.parents[1]
    project = tomllib.loads((checkout / "pyproject.toml").read_text(encoding="utf-8"))
    files = {}
    for name in project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]:
        for path in files_under(checkout / name).values() or [checkout / name]:
            files[path.relative_to(checkout).as_posix()] = path
    return files


def _forget_hub_repo(path: Path) -> None:
    """A new workspace must not publish to the repository of the one that it came from."""
    params = Editable.read(path)
    if params.data["release"].get("hub_repo"):
        params.data["release"]["hub_repo"] = None
        path.write_bytes(params.content())


def _write_wheel(folder: Path) -> None:
    """With its code in git, a workspace can build its image, and any old tag, by itself."""
    installed = distribution("causalmint")
    info = f"causalmint-{installed.version}.dist-info"
    files = files_under(PACKAGE) | {f"{TEMPLATE}/{n}": p for n, p in template_files().items()}
    folder.mkdir()
    with WheelFile(folder / f"causalmint-{installed.version}-py3-none-any.whl", "w") as wheel:
        for name, path in sorted(files.items()):
            if "__pycache__" not in name:
                wheel.writestr(f"causalmint/{name}", path.read_bytes())
        for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
            wheel.writestr(f"{info}/{name}", installed.read_text(name) or "")
        wheel.writestr(f"{info}/WHEEL", WHEEL)
