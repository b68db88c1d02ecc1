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
from causalmint.pipeline.workspace import Workspace
from causalmint.schema.release import STAGES


@click.command(help=__doc__)
@click.argument("folder", metavar="WORKSPACE", type=click.Path(exists=True, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--jobs", default=1, help="Datasets at once.")
def main(folder: Path, names: tuple[str, ...], jobs: int) -> None:
    workspace = Workspace(folder)
    if jobs > 1:  # torch's threads spin while they wait for a core
        os.environ.setdefault("OMP_NUM_THREADS", "1")

    def build(name: str) -> list[Cost]:
        costs = [run_stage(folder, stage, name) for stage in STAGES[:-1]]
        click.echo(f"{name}: {', '.join(map(str, costs))}", err=True)
        return costs

    run_stage(folder, "fingerprint")
    chosen = names or workspace.params.release.datasets
    with ThreadPoolExecutor(jobs) as threads:
        rows = dict(zip(chosen, threads.map(build, chosen), strict=True))
    rows["package"] = [run_stage(folder, "package")]
    click.echo("| Dataset | Size | CPU time | Peak memory |\n|---|--:|--:|--:|")
    for name, costs in rows.items():
        files = files_under(workspace.candidate / (name if name in chosen else "")).values()
        click.echo(
            f"| `{name}` | {sum(path.stat().st_size for path in files) / 1e6:,.1f} MB "
            f"| {sum(cost.cpu_seconds for cost in costs):,.0f} s "
            f"| {max(cost.megabytes for cost in costs) / 1024:.1f} GB |"
        )


if __name__ == "__main__":
    main()
