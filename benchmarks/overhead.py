"""Time what a maintainer waits for, with this checkout and with an earlier commit, in turn.

Both run in this environment, each in a new workspace with its own params.yaml and dvc.yaml. The
pairs of `sim` must be within reach, at their address or in CAUSALMINT_MIRROR.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from results import markdown

REPOSITORY = Path(__file__).parents[1]


def cost(folder: Path, *commands: str) -> tuple[float, float]:
    """Return the seconds and the CPU seconds of some commands, run with the code in `folder`."""
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    variables = {"PATH": path, "PYTHONPATH": str(folder / "pipeline"), "DVC_NO_ANALYTICS": "1"}
    start = time.perf_counter()
    before = os.times()
    for command in commands:
        done = subprocess.run(
            command.split(), cwd=folder, env=os.environ | variables, capture_output=True, text=True
        )
        if done.returncode:
            raise click.ClickException(f"`{command}` failed:\n{done.stderr}")
    after = os.times()
    user = after.children_user - before.children_user
    return time.perf_counter() - start, user + after.children_system - before.children_system


def substitute(path: Path, pattern: str, replacement: str) -> None:
    """Replace the first match in a file."""
    path.write_text(re.sub(pattern, replacement, path.read_text(), count=1))


def costs_at(revision: str, folder: Path) -> dict[str, tuple[float, float]]:
    """Return the cost of each piece of work, in a new clone at `revision`."""
    subprocess.run(["git", "clone", "--quiet", REPOSITORY, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", revision], cwd=folder, check=True)
    (folder / "dvc.lock").unlink()
    cost(folder, "python -m compileall -q pipeline")
    (recipe,) = re.findall(r"\nrepro:.*\n((?:\t.*\n)+)", (folder / "Makefile").read_text())
    commands = re.findall(r"\t@?\.venv/bin/([^#\n]+)", recipe)
    costs = {"`make repro`, once installed": cost(folder, *commands)}

    substitute(folder / "params.yaml", r"datasets: \[.*\]", "datasets: [sim]")
    card = folder / "datacards/sim.yaml"
    if not card.exists():
        cost(folder, "causalmint copy sim --datacard")
    cost(folder, "causalmint stage fingerprint")
    costs["`dvc repro` for `sim`"] = cost(folder, "dvc repro")
    substitute(card, r"(?m)^title: .*", "title: Another title")
    costs["The same, after an edit to its datacard"] = cost(folder, "dvc repro")
    costs["The same, with nothing to do"] = cost(folder, "dvc repro")
    return costs


@click.command(help=__doc__)
@click.option("--baseline", default="689befb", show_default=True, help="The earlier commit.")
def main(baseline: str) -> None:
    """Print a table of seconds, with CPU seconds in brackets."""
    with tempfile.TemporaryDirectory() as folder:
        old = costs_at(baseline, Path(folder) / "old")
        new = costs_at("HEAD", Path(folder) / "new")
    rows = []
    for work in new:
        (old_seconds, old_cpu), (seconds, cpu) = old[work], new[work]
        rows.append(
            [
                work,
                f"{seconds:.1f} ({cpu:.1f})",
                f"{old_seconds:.1f} ({old_cpu:.1f})",
                f"{seconds / old_seconds:.2f} ({cpu / old_cpu:.2f})",
            ]
        )
    click.echo(markdown(["Work", "Seconds (CPU)", f"At {baseline}", "Ratio"], rows))


if __name__ == "__main__":
    main()
