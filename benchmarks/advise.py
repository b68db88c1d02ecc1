"""Measure `causalmint advise`: its time and memory, and its edges in noise and real systems."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

import causalmint
from causalmint.advising.dependence import dependent_pairs

KINDS = runpy.run_path(str(Path(__file__).parents[1] / "tests/support/noise.py"))["KINDS"]
SHAPES = [(100, 3), (500, 5), (2500, 10)]
COMMAND = [sys.executable, "-c", "from causalmint.cli import main; main()", "advise", "--json"]


def measured(*arguments):
    """Run the command in a process of its own. Return its JSON, its CPU seconds and its peak MB."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=log)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise click.ClickException(log.read())
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return json.loads(output), usage.ru_utime + usage.ru_stime, megabytes


def kept_edges(advice):
    (chosen,) = (each for each in advice["methods"] if each["method"] == advice["recommended"])
    return {(edge["cause"], edge["effect"]) for edge in chosen["edges"] if edge["kept"]}


@click.group()
def main():
    """Measure `causalmint advise`."""


@main.command()
@click.option("--variables", default=10)
@click.option("--steps", default=2500)
def cost(variables, steps):
    """Time the command on a chain, in which each variable follows the one before it."""
    x = np.random.default_rng(0).normal(size=(steps, variables))
    weights = 0.5 * np.eye(variables) + 0.3 * np.eye(variables, k=1)
    for step in range(1, steps):
        x[step] += x[step - 1] @ weights
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(x).add_prefix("x").to_csv(f"{folder}/chain.csv", index=False)
        advice, seconds, megabytes = measured(f"{folder}/chain.csv", "--out", folder)
    chain = {(f"x{cause}", f"x{cause + 1}") for cause in range(variables - 1)}
    kept = kept_edges(advice)
    print(f"{len(advice['methods'])} methods: {seconds:.0f} CPU s, {megabytes:.0f} MB")
    print(f"It keeps {len(kept & chain)} of {len(chain)} edges, and {len(kept - chain)} others.")


@main.command()
@click.option("--tables", default=200, help="Of each kind and shape.")
def gate(tables):
    """Give the share of independent tables in which any pair passes the test of dependence.

    No method keeps an edge in the others.
    """
    print("| Series |", " | ".join(f"{steps} x {variables}" for steps, variables in SHAPES), "|")
    for name, kind in KINDS.items():
        shares = []
        for shape in SHAPES:
            drawn = (kind(np.random.default_rng([1, seed]), (1, *shape)) for seed in range(tables))
            shares.append(np.mean([dependent_pairs(x).any() for x in drawn]))
        print(f"| {name} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


@main.command()
@click.option("--variables", default=4)
@click.option("--steps", default=500)
def noise(variables, steps):
    """Run all of `advise` on one table of each kind of noise, and count what any method keeps."""
    for seed, (name, kind) in enumerate(KINDS.items()):
        x = kind(np.random.default_rng([2, seed]), (1, steps, variables))
        advice = causalmint.advise(x, seed=seed, real=[f"x{each}" for each in range(variables)])
        print(f"{name}: {advice.to_frame()['kept'].sum()} edges", flush=True)


@main.command()
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), required=True, help="For the pages.")
def real(folders, out):
    """Run the command on measured sets, and compare the kept edges with the known ones.

    Each of FOLDERS holds series.csv.gz, edges.csv, and about.json with any `unknown_pairs`.
    """
    print("| Set | CPU s | MB | Recommended | Kept | Of those scored, false | True edges found |")
    for folder in folders:
        series = folder / "series.csv.gz"
        options = ["--episode", "episode"] if "episode" in pd.read_csv(series, nrows=0) else []
        advice, seconds, megabytes = measured(series, *options, "--out", out / folder.name)
        truth = set(pd.read_csv(folder / "edges.csv", dtype=str).itertuples(index=False, name=None))
        unknown = json.loads((folder / "about.json").read_text()).get("unknown_pairs", [])
        kept = kept_edges(advice)
        scored = {edge for edge in kept if sorted(edge) not in map(sorted, unknown)}
        print(
            f"| {folder.name} | {seconds:.0f} | {megabytes:.0f} | {advice['recommended']} "
            f"| {len(kept)} | {len(scored - truth)} of {len(scored)} "
            f"| {len(kept & truth)} of {len(truth)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
