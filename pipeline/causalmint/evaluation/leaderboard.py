"""The leaderboard as JSON, Markdown and a page.

A board's figures.
"""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from causalmint.evaluation import results as tables
from causalmint.io.documents import replace_json
from causalmint.io.figures import BLUE, GREY, WIDTH, as_svg, drawing
from causalmint.io.pages import render_markdown, render_page
from causalmint.schema.scores import TITLES, Leaderboard, LeaderboardFile

LONGEST_NAME = 32


def ranking(board: Leaderboard) -> Figure:
    """Each method's score with its interval, and beside it whom the method beats."""
    metric = board.protocol.metric
    ranked = [standing for standing in board.standings if metric in standing.scores]
    places = {standing.method: i for i, standing in enumerate(ranked)}
    figure = Figure((WIDTH, 1.1 + 0.26 * len(ranked)), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    left.axvline(1 / 3 if metric == "query_accuracy" else 0.5, color="#dde2e8", lw=1)
    for i, standing in enumerate(ranked):
        score, colour = standing.scores[metric], GREY if standing.control else BLUE
        left.plot([score.low, score.high], [i, i], color=colour, lw=1.5)
        left.plot(score.value, i, "o", color=colour, ms=5, clip_on=False)
    labels = [f"{i + 1}. {name[:LONGEST_NAME]}" for name, i in places.items()]
    left.set_yticks(range(len(ranked)), labels)
    left.set(xlim=(0, 1), ylim=(len(ranked) - 0.5, -0.5), xlabel=TITLES[metric])
    for contrast in board.contrasts:
        fill = BLUE if contrast.significant else "white"
        right.plot(places[contrast.worse], places[contrast.better], "s", mfc=fill, mec=GREY, ms=8)
    right.set_xticks(range(len(ranked)), map(str, np.arange(len(ranked)) + 1))
    right.set(xlim=(0.4, len(ranked) - 0.4), xlabel="filled: significantly better than this number")
    return figure


def by_share_decided(board: Leaderboard) -> Figure:
    figure = Figure((WIDTH, 3.4), layout="constrained")
    axes = figure.subplots()
    for standing in board.standings:
        if curve := standing.by_share_decided:
            dashes = "--" if standing.control else "-"
            label = f" {standing.method[:LONGEST_NAME]}"  # a legend skips one that begins with _
            axes.plot([*map(float, curve)], [*curve.values()], dashes, lw=1.5, label=label)
    axes.set(xlabel="share decided, most confident first", ylabel="weighted accuracy")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def write_leaderboard(leaderboard: LeaderboardFile, folder: Path) -> None:
    replace_json(folder / "leaderboard.json", leaderboard)
    svgs = {}
    with drawing():
        for board in leaderboard.boards:
            if board.contrasts:
                svgs[board.dataset] = as_svg(ranking(board))
            if any(standing.by_share_decided for standing in board.standings):
                svgs[f"{board.dataset} by share"] = as_svg(by_share_decided(board))
    values = dict(leaderboard) | {"tables": tables, "settings": _settings}
    texts = {
        "md": render_markdown((__package__,), "leaderboard.md", values),
        "html": render_page((__package__,), "leaderboard.html", svgs, values),
    }
    for suffix, text in texts.items():
        (folder / f"leaderboard.{suffix}").write_bytes(text.encode())


def _settings(board: Leaderboard) -> list[list[str]]:
    return [["Method", "Runs", "Seconds", "Settings"]] + [
        [
            standing.method,
            str(sum(standing.runs.values())),
            f"{standing.seconds or 0:,.1f}",
            ", ".join(f"{k}={json.dumps(v)}" for k, v in standing.settings.items()) or "none",
        ]
        for standing in board.standings
        if not standing.control
    ]
