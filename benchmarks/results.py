"""Run the default panel, `cuts_plus` and `rcd` on the catalogue, and rewrite docs/results.md.

RELEASE must hold the datasets that the page shows. Finished runs are kept in the output folder, so
this resumes. The sentences around the tables are not rewritten: check that they still hold.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import pandas as pd

import causalmint
from causalmint.evaluation.publication import Results
from causalmint.transfer.panel import METHODS as PANEL

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
DIRECT = ["weather_direct", "aqi_direct", "traffic_direct", "medical_direct"]
RESIDUAL = ["weather", "aqi", "traffic", "medical"]
NETWORKS = ["coupled_3", "coupled_5", "coupled_10"]
CLIMATE = ["enso", "maooam"]
SANITY_CHECKS = ["chaotic", "chaotic_confounded"]
"""These cannot rank methods, so they have no part in the mean rank."""
SERIES_METHODS = [*PANEL, "cuts_plus", "rcd"]
PAIRS = ["tuebingen", "sim", "sim_c", "sim_g", "sim_ln"]
PROBLEMS = ["acre_iid", "acre_comp", "acre_sys", "acre_hard"]
AT_CHANCE = ["random", "constant"]
"""For graphs these controls score 0.5, and the tables leave them out."""

Cell = Callable[[pd.DataFrame], str]
"""This writes one method's scores on one dataset, which are rows with the metric as the index."""


def three_metrics(scores: pd.DataFrame) -> str:
    """Write the AUROC, the average precision and any share of false edges."""
    values = scores["value"]
    cell = f"**{values['auroc']:.2f}** {values['average_precision']:.2f}"
    return f"{cell} {values['false_edge_share']:.0%}" if "false_edge_share" in values else cell


def by_timing(scores: pd.DataFrame) -> str:
    """Write the AUROCs of the lagged edges and of the same-step ones."""
    values = scores["value"].reindex(["lagged_pair_auroc", "same_step_auroc"]).dropna()
    return " / ".join(f"{value:.2f}" for value in values)


def percent_with_interval(metric: str) -> Cell:
    """Return what writes one metric in percent, with its interval."""

    def cell(scores: pd.DataFrame) -> str:
        value, low, high = 100 * scores.loc[metric, ["value", "low", "high"]]
        return f"{value:.1f} [{low:.0f}, {high:.0f}]"

    return cell


def markdown(header: list[str], rows: list[list[str]]) -> str:
    """Return a table whose first column is text, and whose others are numbers."""
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(header) - 1), *lines[1:]])


def score_table(frame: pd.DataFrame, datasets: list[str], metric: str, cell: Cell) -> str:
    """Return a row for each method and then each control, from the best mean of `metric`."""
    frame = frame[frame["dataset"].isin(datasets)].dropna(subset="value")
    means = frame[frame["metric"] == metric].groupby(["control", "method"])["value"].mean()
    order = means.reset_index().sort_values(["control", "value"], ascending=[True, False])
    cells = {
        key: cell(scores.set_index("metric"))
        for key, scores in frame.groupby(["method", "dataset"])
    }
    rows = []
    for is_control, method in zip(order["control"], order["method"], strict=True):
        title = f"`{method}` (control)" if is_control else f"`{method}`"
        rows.append([title, *(cells.get((method, dataset), "") for dataset in datasets)])
    return markdown(["Method", *(f"`{dataset}`" for dataset in datasets)], rows)


def overall_table(results: Results) -> str:
    """Return each method's mean rank, and what tuning in hindsight would gain."""
    frame = results.to_frame().query("metric == 'auroc'").groupby("method")
    (document,) = results.document.mean_ranks
    methods = set(document.ranks) - set(document.controls)
    rows = []
    for rank in results.mean_ranks().query("method not in @AT_CHANCE").itertuples():
        scores = frame.get_group(rank.method)
        won = [each for each in document.contrasts if each.better == rank.method]
        beaten = sum(each.significant and each.worse in methods for each in won)
        gains = scores["hindsight_gain"]
        row = [f"{rank.value:.1f} [{rank.low:.1f}, {rank.high:.1f}]", str(beaten)]
        if rank.control:
            rows.append([f"`{rank.method}` (control)", *row, ""])
        else:
            gain = f"{gains.mean():.3f}, {gains.max():.2f}"
            rows.append([f"`{rank.method}`", *row, gain])
    gain_title = "Gain in hindsight: mean, most"
    return markdown(["Method", "Mean rank", "Methods beaten", gain_title], rows)


def without_chance(results: Results) -> pd.DataFrame:
    """Return the rows of all but the controls that are at chance."""
    return results.to_frame().query("method not in @AT_CHANCE")


def tables(release: str, output: Path) -> Iterator[tuple[str, str]]:
    """Yield each table of the page with its name."""

    def run(title: str, datasets: list[str], **options: str) -> Results:
        click.echo(f"Running {title}.", err=True)
        methods = None if datasets in (PAIRS, PROBLEMS) else SERIES_METHODS
        return causalmint.bench(release, datasets, methods, output=output, **options)

    graphs = run("graphs", [*DIRECT, *RESIDUAL, *NETWORKS, *CLIMATE])
    frame = without_chance(graphs)
    yield "overall", overall_table(graphs)
    groups = {"direct": DIRECT, "residual": RESIDUAL, "networks": NETWORKS, "climate": CLIMATE}
    for name, datasets in groups.items():
        yield name, score_table(frame, datasets, "auroc", three_metrics)
    timed = ["weather_direct", "aqi_direct", "coupled_5"]
    yield "timing", score_table(frame, timed, "lagged_pair_auroc", by_timing)
    by_node = without_chance(run("networks by node", NETWORKS, by="node"))
    yield "nodes", score_table(by_node, NETWORKS, "auroc", three_metrics)
    sanity_checks = without_chance(run("sanity checks", SANITY_CHECKS))
    yield "sanity", score_table(sanity_checks, SANITY_CHECKS, "auroc", three_metrics)
    for name, datasets, metric in [
        ("pairs", PAIRS, "weighted_accuracy"),
        ("problems", PROBLEMS, "query_accuracy"),
    ]:
        frame = run(name, datasets).to_frame()
        yield name, score_table(frame, datasets, metric, percent_with_interval(metric))


def rewrite(name: str, table: str, page: Path = PAGE) -> None:
    """Replace the table that follows the comment `<!-- NAME -->` of the page."""
    before, marker, after = page.read_text().partition(f"<!-- {name} -->\n\n")
    if not marker:
        raise click.ClickException(f"{page.name} has no place for the table {name}.")
    rest = re.sub(r"\A(\|.*\n)*", "", after)
    page.write_text(f"{before}{marker}{table}\n{rest}")


@click.command(help=__doc__)
@click.argument("release")
@click.option("--output", type=click.Path(path_type=Path), default="leaderboard", show_default=True)
def main(release: str, output: Path) -> None:
    """Replace each table of the page that this makes."""
    for name, table in tables(release, output):
        rewrite(name, table)


if __name__ == "__main__":
    main()
