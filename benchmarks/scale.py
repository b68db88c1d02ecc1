"""One dataset of the catalogue from source to candidate: each stage's time and peak memory.

With --count, only `generate` and what follows are run again at that many samples.
"""

import tempfile
from pathlib import Path

import click
from stages import run_stage

from causalmint.io.documents import read_yaml, write_yaml
from causalmint.pipeline import catalogue

REPOSITORY = Path(__file__).parents[1]
STAGES = ["fingerprint", "ingest", "fit", "generate", "assess", "package"]


def measure(folder: Path, stage: str, name: str, samples: str) -> tuple[float, float]:
    arguments = [stage] if stage in ("fingerprint", "package") else [stage, name]
    wall, cpu, megabytes = run_stage(folder, *arguments)
    click.echo(f"| {stage} | {samples} | {wall:.1f} s | {cpu:.1f} s | {megabytes} MB |")
    return wall, cpu


@click.command(help=__doc__)
@click.argument("name")
@click.option("--count", type=int, help="Samples in the second run.")
@click.option("--length", type=int, help="Their steps.")
@click.option("--until", type=click.Choice(STAGES[3:]), default="package", help="The last stage.")
def main(name: str, count: int | None, length: int | None, until: str) -> None:
    sample = catalogue.entry(name)["sample"]
    params = read_yaml(REPOSITORY / "params.yaml")
    params["release"]["datasets"] = [name]
    params["datasets"] = {name: {"from": name, "sample": sample}}
    stages = STAGES[: STAGES.index(until) + 1]
    click.echo("| Stage | Samples | Time | CPU time | Peak memory |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def run(stages: list[str]) -> None:
            write_yaml(folder / "params.yaml", params)
            size = f"{sample['count']:,} of {sample['length']:,}"
            wall, cpu = map(
                sum, zip(*(measure(folder, s, name, size) for s in stages), strict=True)
            )
            click.echo(f"| all | {size} | {wall:.1f} s | {cpu:.1f} s | |")

        run(stages)
        if count:
            sample |= {"count": count, "length": length or sample["length"]}
            run(stages[3:])


if __name__ == "__main__":
    main()
