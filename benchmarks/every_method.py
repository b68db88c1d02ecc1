"""Score methods for series on the datasets that matter most, and update their rows in the results.

RELEASE must hold `weather_suite`, `coupled_hard` and the seven measured systems. Without NAMES, all
methods run, which takes CPU hours. The page is written after each, and the other rows are kept.
"""

import time
from itertools import takewhile
from pathlib import Path
from typing import Any

import click
import numpy as np
from results import PAGE, markdown, rewrite

import causalmint
from causalmint.methods.registry import SERIES_METHODS
from causalmint.tasks.graph.splits import scored_tasks

TABLE = "every method"
SUITE = "weather_suite"
NETWORKS = "coupled_hard"
REAL = [
    *("real_elbe", "real_danube", "real_petshop", "real_lathe"),
    *("real_tclab", "real_groundwater", "real_solar"),
]
HEADER = ["Method", f"`{SUITE}`", f"`{NETWORKS}`", "Real systems", "Unanswered", "CPU seconds"]


def cpu_seconds(release: str, name: str) -> float:
    """Return the time of one run at the method's defaults, on the suite's first test graph."""
    data = causalmint.load(release, SUITE)
    x = data["x"].isel(task=scored_tasks(data).argmax()).values
    method = getattr(causalmint.methods, name)
    method(x[:1, :100, :2])  # A library can import or compile at its first call.
    start = time.process_time()
    method(x)
    return time.process_time() - start


def row_of(release: str, name: str, **options: Any) -> list[str]:
    """Tune and run one method, and return its cells."""
    aurocs = []
    unanswered = []
    for datasets, conditions in [([SUITE], "clean"), ([NETWORKS], None), (REAL, None)]:
        results = causalmint.bench(
            release, datasets, name, conditions=conditions, hindsight=False, **options
        )
        frame = results.to_frame().query("metric == 'auroc'")
        own = frame[frame["method"] == name]
        aurocs.append(f"{own['value'].mean():.2f}")
        unanswered += own["unanswered"].tolist()
    seconds = np.format_float_positional(cpu_seconds(release, name), 2, fractional=False, trim="-")
    return [f"`{name}`", *aurocs, f"{np.mean(unanswered):.0%}", seconds]


def rows_on_the_page() -> dict[str, list[str]]:
    """Return the cells of the table's present rows, by their first."""
    _, _, after = PAGE.read_text().partition(f"<!-- {TABLE} -->\n\n")
    lines = list(takewhile(lambda line: line.startswith("|"), after.splitlines()))
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]
    return {row[0]: row for row in rows}


@click.command(help=__doc__)
@click.argument("release")
@click.argument("names", nargs=-1, type=click.Choice(list(SERIES_METHODS)))
@click.option("--output", type=click.Path(path_type=Path), default="leaderboard", show_default=True)
@click.option("--time-limit", type=float, default=600, show_default=True, help="For each run.")
def main(release: str, names: tuple[str, ...], **options: Any) -> None:
    """Put the best on real systems first."""
    real = HEADER.index("Real systems")
    for name in names or SERIES_METHODS:
        row = row_of(release, name, **options)
        rows = rows_on_the_page() | {f"`{name}`": row}
        ranked = sorted(rows.values(), key=lambda cells: -float(cells[real]))
        rewrite(TABLE, markdown(HEADER, ranked))


if __name__ == "__main__":
    main()
