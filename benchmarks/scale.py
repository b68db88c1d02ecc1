"""Build one dataset of the catalogue, and print each stage's time and peak memory.

With --count, `generate` and the stages after it are then run again with that many samples.
"""

import tempfile
from pathlib import Path

import click
from stages import run_stage

from causalmint.io.documents import write_yaml
from causalmint.pipeline import catalogue

STAGES = ["fingerprint", "ingest", "fit", "generate", "assess", "package"]
GENERATE = STAGES.index("generate")


def measure(folder: Path, name: str, sample: dict[str, int], stages: list[str]) -> None:
    """Run these stages with this block `sample`, and print a row for each and for their sum."""
    release = {"version": "0.1.0", "datasets": [name]}
    entry = {"from": name, "sample": sample}
    write_yaml(folder / "params.yaml", {"release": release, "datasets": {name: entry}})
    size = f"{sample['count']:,} of {sample['length']:,}"
    costs = []
    for stage in stages:
        arguments = [] if stage in ("fingerprint", "package") else [name]
        cost = run_stage(folder, stage, *arguments)
        times = f"{cost.seconds:.1f} s | {cost.cpu_seconds:.1f} s"
        click.echo(f"| {stage} | {size} | {times} | {cost.megabytes} MB |")
        costs.append(cost)
    seconds = sum(cost.seconds for cost in costs)
    cpu_seconds = sum(cost.cpu_seconds for cost in costs)
    click.echo(f"| all | {size} | {seconds:.1f} s | {cpu_seconds:.1f} s | |")


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(catalogue.names()), metavar="NAME")
@click.option("--count", type=int, help="Samples in the second run.")
@click.option("--length", type=int, help="Their steps.")
@click.option(
    "--until", type=click.Choice(STAGES[GENERATE:]), default="package", help="The last stage."
)
def main(name: str, count: int | None, length: int | None, until: str) -> None:
    """Print the table, from a build in a temporary folder."""
    shipped = catalogue.entry(name)["sample"]
    sample = {"count": shipped["count"], "length": shipped["length"]}
    stages = STAGES[: STAGES.index(until) + 1]
    click.echo("| Stage | Samples | Time | CPU time | Peak memory |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        measure(Path(temporary), name, sample, stages)
        if count:
            larger = {"count": count, "length": length or sample["length"]}
            measure(Path(temporary), name, larger, stages[GENERATE:])


if __name__ == "__main__":
    main()
