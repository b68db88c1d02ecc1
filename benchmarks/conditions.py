"""Run methods on the suites and along each condition, and rewrite that part of docs/results.md.

RELEASE must hold the suites, `coupled_hard` and `lorenz96`. Finished runs are kept in the
output folder, so this resumes. The sentences around the tables are not rewritten.
"""

from collections.abc import Iterator
from pathlib import Path

import click
from results import PAGE, by_timing, markdown, rewrite, score_table, three_metrics, without_chance

import causalmint
from causalmint.evaluation.publication import Results

SUITES = ["weather_sparse_suite", "weather_suite", "traffic_suite", "aqi_suite", "medical_suite"]
SYSTEMS = ["coupled_hard", "lorenz96"]
METHODS = [
    *("var_granger", "pairwise_granger", "var_weights", "partial_correlation", "mean_rank"),
    *("pcmci", "pcmci_plus", "var_lingam", "neural_granger", "geweke", "ensemble"),
]
"""This is the default panel without `dynotears` and `ccm`, to keep the run short."""
SWEPT = "weather_suite"
SWEEP = {
    "noise": [0, 0.5, 1, 2],
    "gaps": [0, 0.1, 0.3, 0.6],
    "gaps_runs": [0, 0.3, 0.6],
    "gaps_value": [0, 0.1, 0.3],
    "levels": [None, 16, 8, 2],
    "length": [None, 2000, 500, 125],
    "hide": [0, 2, 4, 6],
    "subsample": [1, 2, 4, 8],
    "average": [1, 2, 4, 8],
    "sensor_lag": [0, 0.5, 2],
}


def best_table(results: Results) -> str:
    """Return the best method at each level, with its AUROC and that of the best control."""
    frame = results.to_frame().query("metric == 'auroc'")
    rows = []
    for condition, levels in SWEEP.items():
        cells = []
        for level in levels:
            is_level = frame["level"].isna() if level is None else frame["level"] == level
            scores = frame[(frame["condition"] == condition) & is_level].sort_values("value")
            best = scores[~scores["control"]].iloc[-1]
            control = scores[scores["control"]].iloc[-1]
            name = "none" if level is None else level
            cells.append(f"{name}: `{best.method}` **{best.value:.2f}** ({control.value:.2f})")
        _, *harder = cells
        rows.append([f"`{condition}`", *harder, *[""] * (3 - len(harder))])
    return markdown(["Condition", "Mild", "Harder", "Hardest"], rows)


def tables(release: str, output: Path) -> Iterator[tuple[str, str]]:
    """Yield each table of the page with its name, and save the plot of the curves."""
    for condition in ("clean", "mixed"):
        results = causalmint.bench(release, SUITES, METHODS, conditions=condition, output=output)
        frame = without_chance(results)
        yield f"suites {condition}", score_table(frame, SUITES, "auroc", three_metrics)
        if condition == "clean":
            yield "suites timing", score_table(frame, SUITES, "lagged_pair_auroc", by_timing)

    results = causalmint.bench(release, SYSTEMS, METHODS, output=output)
    frame = without_chance(results)
    yield "hard systems", score_table(frame, SYSTEMS, "auroc", three_metrics)

    curves = causalmint.bench(release, [SWEPT], METHODS, sweep=SWEEP, output=output)
    click.echo("\n".join(curves.lines()), err=True)
    curves.plot().savefig(PAGE.parent / "images" / "conditions.png", dpi=110)
    yield "curves", best_table(curves)


@click.command(help=__doc__)
@click.argument("release")
@click.option("--output", type=click.Path(path_type=Path), default="leaderboard", show_default=True)
def main(release: str, output: Path) -> None:
    """Replace each table of the page that this makes."""
    for name, table in tables(release, output):
        rewrite(name, table)


if __name__ == "__main__":
    main()
