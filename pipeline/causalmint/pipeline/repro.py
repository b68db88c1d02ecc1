"""`causalmint repro` is `dvc repro` with several datasets built at once.

DVC runs one stage at a time, and most stages use one core. So each dataset that is out of date gets
a DVC of its own. A plain `dvc repro` comes last, and does whatever is left.
"""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import loky

from causalmint.errors import CausalmintError
from causalmint.pipeline import fingerprint
from causalmint.pipeline.hardware import FEW_VARIABLES, expects_gpu
from causalmint.pipeline.records import CONTRACTS, has_run_this_code
from causalmint.pipeline.resources import builds_that_fit, ingested_variables
from causalmint.pipeline.tools import QUIET
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import say
from causalmint.schema.release import Stage

LONG_STAGES: tuple[Stage, ...] = ("fit", "generate", "assess")


def repro(workspace: Workspace, jobs: int | None) -> None:
    """Bring the candidate up to date, with at most `jobs` datasets at once.

    By default, that is as many as the cores and the memory allow, or one beside a GPU or a cluster.
    """
    fingerprint.run(workspace)  # A mistake in `release` would stop DVC less clearly.
    outdated = [
        name
        for name in workspace.params.release.datasets
        if not all(has_run_this_code(workspace, stage, name) for stage in CONTRACTS)
    ]
    most_jobs = jobs or _default_jobs(workspace)
    if len(outdated) > 1 and most_jobs > 1:
        # This also runs any stage of the user's own that prepares a source.
        _dvc_repro(workspace.root, [f"ingest@{name}" for name in outdated])
        counts = {name: len(ingested_variables(workspace, name)) for name in outdated}
        # A wider dataset uses every core by itself.
        narrow = {name: count for name, count in counts.items() if count <= FEW_VARIABLES}
        at_once = jobs or min(most_jobs, builds_that_fit(workspace, narrow))
        if len(narrow) > 1 and at_once > 1:
            _build_at_once(workspace.root, list(narrow), at_once)
    _dvc_repro(workspace.root, [])


def _default_jobs(workspace: Workspace) -> int:
    runtime = workspace.runtime
    return 1 if expects_gpu(runtime.device) or runtime.cluster else int(loky.cpu_count())


def _build_at_once(root: Path, names: list[str], jobs: int) -> None:
    """Run the long stages of each dataset. After a failure, those that have begun are finished."""
    has_stopped = threading.Event()

    def build(name: str) -> None:
        if has_stopped.is_set():
            return
        try:
            _dvc_repro(root, ["--single-item", *(f"{each}@{name}" for each in LONG_STAGES)], name)
        except CausalmintError:
            has_stopped.set()
            raise

    with ThreadPoolExecutor(jobs) as threads:
        list(threads.map(build, names))


def _dvc_repro(root: Path, arguments: list[str], name: str | None = None) -> None:
    """Run `dvc repro`. With a dataset's `name`, that goes before each line of its output."""
    # The stages must find this causalmint, even if its environment has not been activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    with subprocess.Popen(
        [sys.executable, "-m", "dvc", "--wait-for-lock", "repro", *arguments],
        cwd=root,
        env=os.environ | QUIET | {"PATH": path},
        stdout=subprocess.PIPE if name else None,
        stderr=subprocess.STDOUT if name else None,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in filter(str.strip, process.stdout or []):
            say(f"[{name}] {line.rstrip()}")
    if process.returncode:
        raise CausalmintError(f"{name or 'The candidate'} was not built. The reason is above.")
