"""The peak memory of each stage after `fit`, at the shipped sample count and at larger ones."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from causalmint.metadata.documents import read_yaml, write_yaml

REPOSITORY = Path(__file__).parents[1]
NAME = "weather_direct"


def peak_megabytes(folder: Path, *stage: str) -> int:
    command = [Path(sys.executable).with_name("causalmint"), "stage", *stage]
    process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{' '.join(stage)} failed")
    return usage.ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)


@click.command(help=__doc__)
@click.argument("counts", type=int, nargs=-1)
def main(counts: tuple[int, ...]) -> None:
    params = read_yaml(REPOSITORY / "params.yaml")
    params["release"]["datasets"] = [NAME]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        shutil.copytree(REPOSITORY / "datacards", folder / "datacards")
        write_yaml(folder / "params.yaml", params)
        for stage in ("ingest", "fit"):
            peak_megabytes(folder, stage, NAME)
        click.echo("| Samples | generate | assess | package |\n|--:|--:|--:|--:|")
        for count in counts or (480, 9600, 48_000):
            params["datasets"][NAME]["sample"]["count"] = count
            write_yaml(folder / "params.yaml", params)
            stages = [("generate", NAME), ("assess", NAME), ("package",)]
            peaks = " | ".join(f"{peak_megabytes(folder, *stage)} MB" for stage in stages)
            click.echo(f"| {count:,} | {peaks} |")


if __name__ == "__main__":
    main()
