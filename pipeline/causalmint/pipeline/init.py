"""`causalmint init` makes a workspace from the project's own files and the running causalmint."""

import tomllib
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from wheel.wheelfile import WheelFile

from causalmint.errors import CausalmintError
from causalmint.io.hashing import files_under, is_clutter
from causalmint.pipeline.digests import PACKAGE
from causalmint.pipeline.tools import git, has_git_identity
from causalmint.pipeline.workspace import copy_files

TEMPLATE = "template"
"""The folder of an installed package that holds a workspace's files."""

# The project's own versions of these two are not copied, since they can name its remotes.
DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"
PARAMS = """\
# Every choice that changes the data. causalmint's docs/parameters.md explains each key.
release:
  version: 0.1.0
  datasets: [weather, weather_direct]  # what `dvc repro` builds; see `causalmint list`
  hub_repo: null                       # owner/name

runtime:                               # where to run; no stage depends on it
  device: auto                         # auto, cpu or cuda

# Your own entries, and changes to the catalogue's, such as long: {from: aqi, sample: {length: 200}}
datasets:
  weather: {from: weather, source: {}, model: {}, sample: {}}
  weather_direct: {from: weather_direct, source: {}, model: {}, sample: {}}
"""
WHEEL = "Wheel-Version: 1.0\nGenerator: causalmint\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def create_workspace(folder: Path) -> bool:
    """Make a workspace in a new or empty folder, and put it in git.

    Returns:
        Whether its files were committed, which needs git to know the user's name.
    """
    is_empty = folder.is_dir() and all(is_clutter(entry.name) for entry in folder.iterdir())
    if folder.exists() and not is_empty:
        raise CausalmintError(f"{folder} is not an empty folder. Give a new or empty one.")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as temporary:
        built = Path(temporary)
        copy_files(template_files(), built)
        (built / ".dvc" / "config").write_text(DVC_CONFIG, encoding="utf-8")
        (built / "params.yaml").write_text(PARAMS, encoding="utf-8")
        _write_wheel(built / "vendor")
        git(built, "init", "--initial-branch=main")
        git(built, "add", "--force", ".")
        can_commit = has_git_identity(built)
        if can_commit:
            git(built, "commit", "--message=Start a causalmint workspace")
        for entry in built.iterdir():
            entry.rename(folder / entry.name)
    return can_commit


def template_files() -> dict[str, Path]:
    """Return the files that are copied into a new workspace, by their paths in it.

    They lie inside an installed package or, in a checkout, where the wheel's build finds them.
    """
    if (PACKAGE / TEMPLATE).is_dir():
        return files_under(PACKAGE / TEMPLATE)
    checkout = PACKAGE.parents[1]
    project = tomllib.loads((checkout / "pyproject.toml").read_text(encoding="utf-8"))
    included = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    return {name: checkout / name for name in included}


def package_files() -> dict[str, Path]:
    """Return the running causalmint's code, catalogue and templates, by their paths in a wheel."""
    templates = {f"{TEMPLATE}/{name}": path for name, path in template_files().items()}
    files = files_under(PACKAGE) | templates
    return {f"causalmint/{name}": files[name] for name in files if "__pycache__" not in name}


def _write_wheel(folder: Path) -> None:
    """Pack the running causalmint, with its catalogue, into a wheel in `folder`.

    With that wheel in git, a workspace can build its image, and any old tag, by itself.
    """
    installed = distribution("causalmint")
    release = f"causalmint-{installed.version}"
    folder.mkdir()
    with WheelFile(folder / f"{release}-py3-none-any.whl", "w") as wheel:
        for name, path in sorted(package_files().items()):
            wheel.writestr(name, path.read_bytes())
        for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
            wheel.writestr(f"{release}.dist-info/{name}", installed.read_text(name) or "")
        wheel.writestr(f"{release}.dist-info/WHEEL", WHEEL)
