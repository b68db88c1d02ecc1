"""Build datasets in WORKSPACE, by default all in release.datasets, and print what each costs.

It runs the stages that `dvc repro` would, but several datasets at once. Afterwards,
`dvc commit --force` records them. Sizes are those in the candidate.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from stages import Cost, run_stage

from causalmint.io.hashing import files_under
from causalmint.pipeline.records import CONTRACTS
from causalmint.pipeline.workspace import Workspace


@click.command(help=__doc__)
@click.argument("folder", metavar="WORKSPACE", type=click.Path(exists=True, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--jobs", default=1, help="Datasets at once.")
def main(folder: Path, names: tuple[str, ...], jobs: int) -> None:
    """Build the datasets, and print a row for each and one for the whole candidate."""
    workspace = Workspace(folder)
    if jobs > 1:  # The threads of torch spin while they wait for a core.
        os.environ.setdefault("OMP_NUM_THREADS", "1")

    def build(name: str) -> list[Cost]:
        costs = [run_stage(folder, stage, name) for stage in CONTRACTS]
        click.echo(f"{name}: {', '.join(map(str, costs))}", err=True)
        return costs

    run_stage(folder, "fingerprint")
    chosen = names or workspace.params.release.datasets
    with ThreadPoolExecutor(jobs) as threads:
        rows = dict(zip(chosen, threads.map(build, chosen), strict=True))
    rows["package"] = [run_stage(folder, "package")]
    click.echo("| Dataset | Size | CPU time | Peak memory |\n|---|--:|--:|--:|")
    for name, costs in rows.items():
        packaged = workspace.candidate / name if name in chosen else workspace.candidate
        megabytes = sum(path.stat().st_size for path in files_under(packaged).values()) / 1e6
        cpu_seconds = sum(cost.cpu_seconds for cost in costs)
        peak = max(cost.megabytes for cost in costs) / 1024
        click.echo(f"| `{name}` | {megabytes:,.1f} MB | {cpu_seconds:,.0f} s | {peak:.1f} GB |")


if __name__ == "__main__":
    main()
