"""A leaderboard is written as JSON, as Markdown, and as a page with figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from causalmint.errors import install_advice
from causalmint.evaluation import curves, tables
from causalmint.evaluation.curve_plots import plot_curves
from causalmint.evaluation.plots import plot_by_share_decided, plot_mean_ranks, plot_ranking
from causalmint.io.documents import replace_json
from causalmint.io.figures import as_svg, can_draw, drawing
from causalmint.io.pages import render_markdown, render_page
from causalmint.progress import say
from causalmint.schema.scores import Leaderboard, LeaderboardFile, MeanRanks

TEMPLATE_PACKAGES = ("causalmint.evaluation",)
CURVES_FILE = "leaderboard_curves.png"


def write_leaderboard(leaderboard: LeaderboardFile, folder: Path) -> None:
    """Write leaderboard.json, .md and .html, and a plot of any curves, which needs matplotlib."""
    replace_json(folder / "leaderboard.json", leaderboard)
    (folder / CURVES_FILE).unlink(missing_ok=True)  # It would show an earlier leaderboard.
    svgs = {}
    if can_draw():
        svgs = _draw_figures(leaderboard)
        series = curves.series_of(leaderboard)
        if series:
            with drawing():
                plot_curves(series, leaderboard.boards).savefig(folder / CURVES_FILE)
    else:
        say(f"The page has no figures, since {install_advice('drawing', 'matplotlib', None)}")
    values = dict(leaderboard) | {
        "tables": tables,
        "comparisons": curves.comparisons_of(leaderboard),
        "boards_alone": curves.boards_alone(leaderboard),
    }
    markdown = render_markdown(TEMPLATE_PACKAGES, "leaderboard.md", values)
    page = render_page(TEMPLATE_PACKAGES, "leaderboard.html", svgs, values)
    (folder / "leaderboard.md").write_bytes(markdown.encode())
    (folder / "leaderboard.html").write_bytes(page.encode())


def notebook_html(
    boards: Sequence[Leaderboard],
    shortcuts: Mapping[str, str] | None = None,
    mean_ranks: Sequence[MeanRanks] = (),
    comparisons: Sequence[curves.Comparison] = (),
) -> str:
    """Return the main tables as a piece of HTML. `shortcuts` are warnings by title."""
    values = {
        "boards": boards,
        "shortcuts": shortcuts or {},
        "mean_ranks": mean_ranks,
        "comparisons": comparisons,
        "tables": tables,
    }
    return render_page(TEMPLATE_PACKAGES, "notebook.html", {}, values)


def _draw_figures(document: LeaderboardFile) -> dict[str, bytes]:
    """Return the page's figures as SVG, by the names that its template uses."""
    svgs = {}
    with drawing():
        for ranks in document.mean_ranks:
            svgs[f"mean rank by {ranks.metric}"] = as_svg(plot_mean_ranks(ranks))
        for comparison in curves.comparisons_of(document):
            figure = plot_curves(comparison.series, document.boards)
            svgs[f"curves of {comparison.dataset}"] = as_svg(figure)
        for leaderboard in curves.boards_alone(document):
            if leaderboard.contrasts:
                svgs[leaderboard.title] = as_svg(plot_ranking(leaderboard))
            if any(result.by_share_decided for result in leaderboard.standings):
                svgs[f"{leaderboard.title} by share"] = as_svg(plot_by_share_decided(leaderboard))
    return svgs
