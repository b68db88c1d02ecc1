"""A leaderboard is written as JSON, as Markdown, and as a page with figures."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from causalmint.errors import install_advice
from causalmint.evaluation import results
from causalmint.io.documents import replace_json
from causalmint.io.figures import BLUE, GREY, as_svg, can_draw, drawing, new_figure
from causalmint.io.pages import render_markdown, render_page
from causalmint.progress import say
from causalmint.schema.scores import METRICS, Leaderboard, LeaderboardFile

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LONGEST_NAME = 32
TEMPLATE_PACKAGES = ("causalmint.evaluation",)


def write_leaderboard(leaderboard: LeaderboardFile, folder: Path) -> None:
    """Write leaderboard.json, .md and .html. Without matplotlib, the page has no figures."""
    replace_json(folder / "leaderboard.json", leaderboard)
    svgs = {}
    if can_draw():
        svgs = _draw_figures(leaderboard.boards)
    else:
        say(f"The page has no figures, since {install_advice('drawing', 'matplotlib', None)}")
    values = dict(leaderboard) | {"tables": results, "settings": _settings_table}
    markdown = render_markdown(TEMPLATE_PACKAGES, "leaderboard.md", values)
    page = render_page(TEMPLATE_PACKAGES, "leaderboard.html", svgs, values)
    (folder / "leaderboard.md").write_bytes(markdown.encode())
    (folder / "leaderboard.html").write_bytes(page.encode())


def plot_ranking(leaderboard: Leaderboard) -> "Figure":
    """Plot each method's score with its interval, and beside it which methods it beats."""
    ranked = leaderboard.ranked()
    count = len(ranked)
    metric = METRICS[leaderboard.protocol.metric]
    figure = new_figure(height=1.1 + 0.26 * count)
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])

    left.axvline(metric.chance_level, color="#dde2e8", lw=1)
    for row, result in enumerate(ranked):
        score = result.scores[leaderboard.protocol.metric]
        colour = GREY if result.control else BLUE
        left.plot([score.low, score.high], [row, row], color=colour, lw=1.5)
        left.plot(score.value, row, "o", color=colour, ms=5, clip_on=False)
    rows = {result.method: row for row, result in enumerate(ranked)}
    labels = [f"{row + 1}. {method[:LONGEST_NAME]}" for method, row in rows.items()]
    left.set_yticks(range(count), labels)
    left.set(xlim=(0, 1), ylim=(count - 0.5, -0.5), xlabel=metric.title)

    for contrast in leaderboard.contrasts:
        fill = BLUE if contrast.significant else "white"
        right.plot(rows[contrast.worse], rows[contrast.better], "s", mfc=fill, mec=GREY, ms=8)
    right.set_xticks(range(count), [str(row + 1) for row in range(count)])
    right.set(xlim=(0.4, count - 0.4), xlabel="filled: significantly better than this number")
    return figure


def plot_by_share_decided(leaderboard: Leaderboard) -> "Figure":
    """Plot each method's score against the share of the tasks that it has to decide."""
    figure = new_figure(height=3.4)
    axes = figure.subplots()
    for result in leaderboard.standings:
        curve = result.by_share_decided
        if curve:
            shares = [float(share) for share in curve]
            dashes = "--" if result.control else "-"
            label = f" {result.method[:LONGEST_NAME]}"  # A legend skips one that begins with _.
            axes.plot(shares, list(curve.values()), dashes, lw=1.5, label=label)
    title = METRICS[leaderboard.protocol.metric].title
    axes.set(xlabel="share decided, most confident first", ylabel=title.lower())
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _draw_figures(leaderboards: list[Leaderboard]) -> dict[str, bytes]:
    """Return the page's figures as SVG, by the names that its template uses."""
    svgs = {}
    with drawing():
        for leaderboard in leaderboards:
            if leaderboard.contrasts:
                svgs[leaderboard.dataset] = as_svg(plot_ranking(leaderboard))
            if any(result.by_share_decided for result in leaderboard.standings):
                svgs[f"{leaderboard.dataset} by share"] = as_svg(plot_by_share_decided(leaderboard))
    return svgs


def _settings_table(leaderboard: Leaderboard) -> list[list[str]]:
    rows = [["Method", "Runs", "Seconds", "Settings"]]
    for result in leaderboard.standings:
        if not result.control:
            runs = str(sum(result.runs.values()))
            seconds = f"{result.seconds or 0:,.1f}"
            settings = [f"{name}={json.dumps(value)}" for name, value in result.settings.items()]
            rows.append([result.method, runs, seconds, ", ".join(settings) or "none"])
    return rows
