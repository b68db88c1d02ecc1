"""Measure the time and memory of reading tables of COUNTS rows, beside pandas.read_csv."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import pandas as pd

VARIABLES = 20
RUNS = 3
# Each run has a process of its own. What the imports take is not counted.
MEASURE = """
import json, resource, sys, time
from pathlib import Path
import pandas as pd
from causalmint.tables.ingest import ingest
from causalmint.schema.sources import SeriesSource

def peak():
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit

path = Path(sys.argv[1])
options = json.loads(sys.argv[2])
memory = peak()
start = time.perf_counter()
if options:
    ingest(SeriesSource(files=[{"path": path.name}], **options), lambda _: path)
else:
    pd.read_csv(path, parse_dates=["time"])
print([time.perf_counter() - start, peak() - memory])
"""


def measure(path: Path, options: dict[str, str]) -> tuple[float, float]:
    """Return the least seconds and the least megabytes of a few runs. No options means pandas."""
    command = [sys.executable, "-c", MEASURE, path, json.dumps(options)]
    runs = [json.loads(subprocess.check_output(command).splitlines()[-1]) for _ in range(RUNS)]
    seconds, megabytes = np.min(runs, axis=0)
    return seconds, megabytes


def compare(path: Path, options: dict[str, str]) -> list[str]:
    """Return the cells for ingest, for pandas, and for the ratios of their times and memories."""
    ours = measure(path, options)
    theirs = measure(path, {})
    costs = [f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in (ours, theirs)]
    ratios = [f"{our / their:.2f}" for our, their in zip(ours, theirs, strict=True)]
    return [*costs, *ratios]


def write_table(path: Path, rows: int, form: str) -> None:
    """Write a CSV file of random values by the minute, in the form "wide" or "long"."""
    steps = rows if form == "wide" else rows // VARIABLES
    values = np.random.default_rng(0).normal(size=(steps, VARIABLES)).round(3)
    table = pd.DataFrame(values).add_prefix("v")
    table.insert(0, "time", pd.date_range("2020-01-01", periods=steps, freq="min"))
    if form == "long":
        table = table.melt("time")
    table.to_csv(path, index=False)


@click.command(help=__doc__)
@click.argument("counts", type=int, nargs=-1)
def main(counts: tuple[int, ...]) -> None:
    """Print a Markdown table with a row for each form and size."""
    forms = {"wide": {"time": "time"}, "long": {"time": "time", "entity": "variable"}}
    click.echo("| Form | Rows | ingest | `pandas.read_csv` | Time ratio | Memory ratio |")
    click.echo("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for form, options in forms.items():
            for rows in counts or (50_000, 500_000):
                # Another process writes it, since a child's peak memory starts at its parent's.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(write_table, path, rows, form).result()
                click.echo(f"| {form} | {rows:,} | {' | '.join(compare(path, options))} |")


if __name__ == "__main__":
    main()
