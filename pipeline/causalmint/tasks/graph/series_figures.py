"""The report's figures.

The numbers behind the figures.

A report is released, so each point that stands for real data rests on a crowd of subjects.
"""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import euclidean_distances

from causalmint.io.figures import BLUE, ORANGE, WIDTH
from causalmint.tasks.graph.fidelity import Comparison, Floats, flatten

Subjects = NDArray[np.int64]

REAL, OTHER_REAL, GENERATED = "real", "real, other half", "generated"

POINTS_PER_GROUP, FEWEST_POINTS = 400, 5
PERPLEXITY = 30
LONGEST_LAG = 24
BINS = 40


def embeddings(comparison: Comparison, subjects: Subjects, crowd: int) -> dict[str, pd.DataFrame]:
    """Place windows in two dimensions, by PCA and by t-SNE.

    Each point is the mean of neighbouring windows from `crowd` different subjects or samples.
    The result is empty if there are too few such points to draw.
    """
    sides = dict(zip((REAL, OTHER_REAL), comparison.halves(), strict=True))
    sides[GENERATED] = comparison.generated
    count = min(POINTS_PER_GROUP * crowd, *(len(side.blocks) for side in sides.values()))
    means = {}
    for name, side in sides.items():
        windows, owners = side.windows[:count], side.runs[:count]
        if name != GENERATED:
            owners = subjects[owners]
        if crowd > 1:
            windows = _within_range(windows, comparison.generated.windows)
        means[name] = _crowd_means(flatten(windows), owners, crowd)
    count = min(len(part) for part in means.values())
    if count < FEWEST_POINTS:
        return {}
    rows = np.concatenate([part[:count] for part in means.values()])
    perplexity = min(PERPLEXITY, count)
    points = {
        "pca": PCA(2, svd_solver="full").fit(rows[: 2 * count]).transform(rows),
        "tsne": TSNE(2, perplexity=perplexity, max_iter=500, random_state=0).fit_transform(rows),
    }
    group = np.repeat(list(sides), count)
    return {
        name: pd.DataFrame({"group": group, "x": xy[:, 0], "y": xy[:, 1]})
        for name, xy in points.items()
    }


def _crowd_means(rows: Floats, owners: Subjects, crowd: int) -> Floats:
    """Average each row with the nearest rows of other owners. No row is used twice."""
    distances = euclidean_distances(rows)
    is_free, means = np.ones(len(rows), dtype=bool), []
    for row in range(len(rows)):
        if not is_free[row]:
            continue
        free = np.flatnonzero(is_free)
        by_distance = free[distances[row, free].argsort(kind="stable")]
        nearest_of_each_owner = np.sort(np.unique(owners[by_distance], return_index=True)[1])
        group = by_distance[nearest_of_each_owner[:crowd]]
        if len(group) < crowd:
            break
        is_free[group] = False
        means.append(rows[group].mean(axis=0))
    return np.array(means)


def autocorrelations(
    real: Floats, generated: Floats, names: list[str], subjects: Subjects, crowd: int
) -> pd.DataFrame:
    """By variable and lag, for the lags that the samples are long enough to show.

    The real one is NaN where one subject gives more than a member of a crowd would of the pairs.
    """
    if crowd > 1:
        real = _within_range(real, generated)
    rows, seen = [], np.isfinite(real)
    for lag in range(min(LONGEST_LAG, generated.shape[1] // 2, real.shape[1] // 2) + 1):
        by_episode = (seen[:, : seen.shape[1] - lag] & seen[:, lag:]).sum(axis=1)
        pairs = pd.DataFrame(by_episode).groupby(subjects).sum()
        shown = np.where(crowd * pairs.max() <= pairs.sum(), _autocorrelation(real, lag), np.nan)
        columns = {REAL: shown, GENERATED: _autocorrelation(generated, lag)}
        rows.append(pd.DataFrame({"variable": names, "lag": lag, **columns}))
    return pd.concat(rows, ignore_index=True)


def _within_range(real: Floats, generated: Floats) -> Floats:
    """Move real values into the generated range, so that no extreme subject decides a figure."""
    limits = np.fmin.reduce(generated, axis=(0, 1)), np.fmax.reduce(generated, axis=(0, 1))
    return np.asarray(real.clip(*limits))


def marginals(
    real: Floats, generated: Floats, names: list[str], subjects: Subjects, crowd: int
) -> pd.DataFrame:
    """By variable, the share of values at or under each of some evenly spaced values.

    Cumulative shares, since an instrument's rounding would put combs in a histogram. The values
    span the generated ones. The real share is NaN except where a crowd of subjects lies on each
    side, up to the next share that is given.
    """
    rows = []
    for i, name in enumerate(names):
        sides = [np.sort(x[..., i][np.isfinite(x[..., i])]) for x in (real, generated)]
        low, high = np.quantile(sides[1], [0.001, 0.999])
        grid = np.linspace(low, high, BINS)
        shares = [np.searchsorted(side, grid, side="right") / len(side) for side in sides]
        shown = np.where(_between_crowds(grid, real[..., i], subjects, crowd), shares[0], np.nan)
        rows.append(
            pd.DataFrame({"variable": name, "value": grid, REAL: shown, GENERATED: shares[1]})
        )
    return pd.concat(rows, ignore_index=True)


def _between_crowds(
    grid: Floats, series: Floats, subjects: Subjects, crowd: int
) -> NDArray[np.bool_]:
    """Choose points of `grid` that cut `series` (episode, time) into parts with a crowd each."""

    def count(inside: NDArray[np.bool_]) -> int:
        return len(np.unique(subjects[inside.any(axis=1)]))

    chosen, previous = np.zeros(len(grid), dtype=bool), -np.inf
    for i, value in enumerate(grid):
        below = count((previous < series) & (series <= value))
        # With a crowd of one, nobody is hidden, and flat stretches of the curve may show too.
        if crowd == 1 or min(below, count(series > value)) >= crowd:
            chosen[i], previous = True, value
    return chosen


def _autocorrelation(series: Floats, lag: int) -> Floats:
    earlier, later = (
        pd.DataFrame(part.reshape(-1, series.shape[2]))
        for part in (series[:, : series.shape[1] - lag], series[:, lag:])
    )
    return np.asarray(earlier.corrwith(later))


COLOURS = {REAL: BLUE, OTHER_REAL: "#333333", GENERATED: ORANGE}
MOST_PANELS = 12
MOST_LABELS = 40
TRACED_VARIABLES = 4
TRACED_RUNS = 3
TRACED_STEPS = 120
LONGEST_LABEL = 24
ARROWS: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "cmap": "viridis_r"}
ARROWS |= {"headwidth": 5, "headlength": 8, "headaxislength": 7, "rasterized": True}


def embedding(tables: dict[str, pd.DataFrame]) -> Figure:
    """Each method twice: against generated windows, and against other real ones."""
    figure = Figure((WIDTH, 6.4), layout="constrained")
    grid = figure.subplots(2, 2, sharex="row", sharey="row")
    for row, (name, title) in zip(grid, {"pca": "PCA", "tsne": "t-SNE"}.items(), strict=True):
        panels = {GENERATED: "real and generated", OTHER_REAL: "the floor, real and real"}
        for axes, (other, subtitle) in zip(row, panels.items(), strict=True):
            points = tables[name][tables[name]["group"].isin([REAL, other])]
            points = points.sample(frac=1, random_state=0)  # so that neither colour is on top
            colours = points["group"].map(COLOURS)
            axes.scatter(points["x"], points["y"], 9, colours, alpha=0.7, lw=0, rasterized=True)
            axes.set(title=f"{title}: {subtitle}", xticks=[], yticks=[])
    return _with_legend(figure, [REAL, GENERATED, OTHER_REAL])


def curves(table: pd.DataFrame, along: str, label: str) -> Figure:
    """A panel for each of some variables, with a real and a generated curve."""
    names = table["variable"].unique()
    names = names[_spread_out(len(names), MOST_PANELS)]
    columns = min(len(names), 3)
    rows = math.ceil(len(names) / columns)
    figure = Figure((WIDTH, 0.7 + 1.55 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, name in zip(grid, names, strict=False):
        part = table[table["variable"] == name]
        for side in (REAL, GENERATED):
            # A line through a few withheld points would turn a staircase into a slope.
            style = "." if part[side].isna().any() else "-"
            axes.plot(part[along], part[side], style, color=COLOURS[side], lw=1.4)
        axes.set_title(_short(name))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for axes in grid[len(names) :]:
        axes.remove()
    figure.supxlabel(along)
    figure.supylabel(label)
    return _with_legend(figure, [REAL, GENERATED])


def traces(observed: xr.Dataset, real: Floats | None) -> Figure:
    """The first samples of a few variables, beside stretches of `real` if it is given."""
    generated = observed["x"].values[:TRACED_RUNS, :TRACED_STEPS]
    sides = {GENERATED: list(generated)}
    if real is not None:
        sides = {REAL: list(_stretches(real, generated.shape[1]))} | sides
    shown = _spread_out(observed.sizes["variable"], TRACED_VARIABLES)
    runs = [(side, run) for side, runs in sides.items() for run in runs]
    figure = Figure((WIDTH, 0.7 + 1.15 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), len(runs), sharex=True, sharey="row", squeeze=False)
    for row, i in zip(grid, shown, strict=True):
        row[0].set_ylabel(textwrap.fill(_short(observed["variable"].values[i]), 15))
        for axes, (side, run) in zip(row, runs, strict=True):
            axes.plot(run[:, i], color=COLOURS[side], lw=1.2)
    for axes, (side, _) in zip(grid[0], runs, strict=True):
        axes.set_title(side)
    figure.supxlabel("step")
    figure.align_ylabels()
    return figure


def graph(observed: xr.Dataset, correlation: Floats) -> Figure:
    """The true graph, shaded by strength, beside the guess that correlation makes."""
    figure = Figure((WIDTH, 4.6), layout="compressed")
    left, right = figure.subplots(1, 2, sharey=True)
    strength = np.where(observed["graph"], observed["strength"].values.clip(1e-3), np.nan)
    image = left.imshow(strength, "viridis_r", LogNorm(1e-3, 1), interpolation="nearest")
    figure.colorbar(image, shrink=0.7, format="%g")
    left.set(title="True graph, by strength (white: no edge)", xlabel="effect", ylabel="cause")
    image = right.imshow(correlation, "Greys", vmax=1, interpolation="nearest")
    figure.colorbar(image, shrink=0.7)
    right.set(title="Absolute correlation", xlabel="effect")
    for axes in (left, right):
        _label_matrix(axes, observed["variable"].values.tolist())
    return figure


def graph_on_map(observed: xr.Dataset) -> Figure:
    """Each edge as an arrow, shifted to its right so that both directions show."""
    latitude, longitude = observed["latitude"].values, observed["longitude"].values
    longitude = longitude[0] + (longitude - longitude[0] + 180) % 360 - 180  # across the date line
    narrowing = max(math.cos(math.radians(latitude.mean())), 0.1)
    places = longitude * narrowing + 1j * latitude
    size = max(np.ptp(places.real), np.ptp(places.imag)) or 1
    cause, effect = np.nonzero(observed["graph"].values & (places[:, None] != places))
    strength = observed["strength"].values[cause, effect].clip(1e-3)
    cause, effect, strength = (
        a[strength.argsort(kind="stable")] for a in (cause, effect, strength)
    )
    way = places[effect] - places[cause]
    start = places[cause] - 0.003j * size * way / abs(way)

    figure = Figure((WIDTH, 6.4), layout="constrained")
    axes = figure.subplots()
    if len(way):
        arrows = axes.quiver(
            *(start.real / narrowing, start.imag, way.real / narrowing, way.imag, strength),
            **ARROWS,
            norm=LogNorm(1e-3, 1),
            width=0.002 if len(way) < 400 else 0.0008,
        )
        figure.colorbar(arrows, shrink=0.6, format="%g", label="strength")
    axes.scatter(longitude, latitude, 14, "#1c2430", lw=0, zorder=3)
    labelled: list[complex] = []
    for i, name in enumerate(observed["variable"].values if len(places) <= MOST_LABELS else []):
        near = places[i] - np.array(labelled)
        if not ((abs(near.real) < 0.1 * size) & (abs(near.imag) < 0.025 * size)).any():
            labelled.append(places[i])
            point = (longitude[i], latitude[i])
            axes.annotate(_short(name), point, (4, 4), textcoords="offset points", fontsize=7)
    axes.set_aspect(1 / narrowing, adjustable="datalim")
    axes.ticklabel_format(useOffset=False)
    axes.set(xlabel="longitude", ylabel="latitude")
    return figure


def _label_matrix(axes: Axes, names: list[str]) -> None:
    shown = _spread_out(len(names), MOST_LABELS)
    labels, size = [_short(names[i]) for i in shown], 8 if len(shown) <= 20 else 5.5
    axes.set_xticks(shown, labels, rotation=90, fontsize=size)
    axes.set_yticks(shown, labels, fontsize=size)
    axes.spines[:].set_visible(True)


def _stretches(real: Floats, steps: int) -> Iterator[Floats]:
    """Real stretches from across the source, among those with the fewest gaps."""
    steps = min(steps, real.shape[1])
    seen = sliding_window_view(np.isfinite(real).sum(axis=2), steps, axis=1).sum(axis=2)
    starts = np.argwhere(seen >= 0.98 * seen.max())
    for episode, t in starts[_spread_out(len(starts), TRACED_RUNS + 1)[:TRACED_RUNS]]:
        yield real[episode, t : t + steps]


def _with_legend(figure: Figure, groups: list[str]) -> Figure:
    handles = [Line2D([], [], color=COLOURS[group], lw=4) for group in groups]
    figure.legend(handles, groups, loc="outside upper center", ncols=len(groups), frameon=False)
    return figure


def _spread_out(count: int, most: int) -> list[int]:
    return [round(i) for i in np.linspace(0, count - 1, min(count, most))]


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_LABEL else f"{name[:11]}…{name[-12:]}"
