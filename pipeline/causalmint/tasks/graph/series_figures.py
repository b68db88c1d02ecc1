"""These functions compute and draw the figures of a report on series.

A report is released, so no point in it may show one subject of the source. Each point that stands
for real data rests on at least `group_size` different subjects. Series have the axes (run, time,
variable), and `subjects` gives the subject of each real episode.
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
from causalmint.tasks.graph.fidelity import Comparison, Floats, flatten, values_by_variable
from causalmint.tasks.graph.long_windows import SMALLEST_VARIANCE, in_decibels, periodograms
from causalmint.tasks.graph.task import MOST_PANELS

Subjects = NDArray[np.int64]

REAL = "real"
OTHER_REAL = "real, other half"
GENERATED = "generated"
COLOURS = {REAL: BLUE, OTHER_REAL: "#333333", GENERATED: ORANGE}

MOST_POINTS = 400
FEWEST_POINTS = 5
PERPLEXITY = 30
LONGEST_LAG = 24
SPECTRUM_STEPS = (256, 128, 64, 32, 16)
FEWEST_SPECTRA = 25
FREQUENCY = "cycles a step"
BINS = 40
MOST_LABELS = 40
LONGEST_LABEL = 24
TRACED_VARIABLES = 4
TRACED_RUNS = 3
TRACED_STEPS = 120
WEAKEST_SHADE = 1e-3
ARROW_UNITS: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
ARROW_HEADS: dict[str, Any] = {"headwidth": 5, "headlength": 8, "headaxislength": 7}


def embeddings(
    comparison: Comparison, subjects: Subjects, group_size: int
) -> dict[str, pd.DataFrame]:
    """Place windows in two dimensions, and return the points of `pca` and of `tsne`.

    Each point is the mean of neighbouring windows from `group_size` different subjects or samples.
    The result is empty if there are too few such points to draw.
    """
    real, other_real = comparison.halves()
    sets = {REAL: real, OTHER_REAL: other_real, GENERATED: comparison.generated}
    count = min(MOST_POINTS * group_size, *map(len, sets.values()))
    means = []
    for name, windows in sets.items():
        values = windows.values[:count]
        if group_size > 1:
            values = _clip_to_generated(values, comparison.generated.values)
        runs = windows.runs[:count]
        owners = runs if name == GENERATED else subjects[runs]
        means.append(_group_means(flatten(values), owners, group_size))
    count = min(map(len, means))
    if count < FEWEST_POINTS:
        return {}
    rows = np.concatenate([part[:count] for part in means])
    pca = PCA(2, svd_solver="full").fit(rows[: 2 * count])  # These are the real rows.
    tsne = TSNE(2, perplexity=min(PERPLEXITY, count), max_iter=500, random_state=0)
    points = {"pca": pca.transform(rows), "tsne": tsne.fit_transform(rows)}
    labels = np.repeat(list(sets), count)
    return {
        method: pd.DataFrame(places, columns=["x", "y"]).assign(group=labels)
        for method, places in points.items()
    }


def autocorrelations(
    real: Floats, generated: Floats, names: list[str], subjects: Subjects, group_size: int
) -> pd.DataFrame:
    """Return the real and generated autocorrelation, with a row for each variable and lag.

    The lags are those that the series are long enough to show. The real value is NaN where one
    subject gives more than 1 / `group_size` of the pairs of steps behind it.
    """
    if group_size > 1:
        real = _clip_to_generated(real, generated)
    is_there = np.isfinite(real)
    steps = real.shape[1]
    longest_lag = min(LONGEST_LAG, generated.shape[1] // 2, steps // 2)
    tables = []
    for lag in range(longest_lag + 1):
        is_pair = is_there[:, : steps - lag] & is_there[:, lag:]
        pairs = pd.DataFrame(is_pair.sum(axis=1)).groupby(subjects).sum()
        is_shown = group_size * pairs.max() <= pairs.sum()
        table = pd.DataFrame({"variable": names, "lag": lag})
        table[REAL] = np.where(is_shown, _autocorrelation(real, lag), np.nan)
        table[GENERATED] = _autocorrelation(generated, lag)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def spectra(
    real: Floats, generated: Floats, names: list[str], subjects: Subjects, group_size: int
) -> pd.DataFrame | None:
    """Return the real and generated power in decibels, with a row for each variable and frequency.

    The windows are the longest that both sides have enough of, and for which half of the real
    values can be shown. Failing that they are the shortest, and there may be none.
    """
    table = None
    for steps in SPECTRUM_STEPS:
        comparison = Comparison.of(real, generated, steps, FEWEST_SPECTRA)
        if comparison is None:
            continue
        table = _spectra_of(comparison, names, subjects, group_size)
        if 2 * table[REAL].count() >= table[GENERATED].count():
            break
    return table


def _spectra_of(
    comparison: Comparison, names: list[str], subjects: Subjects, group_size: int
) -> pd.DataFrame:
    """Return the spectra, with NaN for a variable that has no power, as if it was not measured.

    The real value is also NaN where one subject gives more than 1 / `group_size` of the power.
    """
    real = comparison.real.values
    generated = comparison.generated.values
    if group_size > 1:
        real = _clip_to_generated(real, generated)
    count, steps, _ = real.shape
    frequencies = np.arange(1, steps // 2 + 1) / steps
    rows = pd.MultiIndex.from_product([frequencies, names], names=[FREQUENCY, "variable"])
    table = rows.to_frame(index=False)
    by_window = pd.DataFrame(periodograms(real).reshape(count, -1))
    by_subject = by_window.groupby(subjects[comparison.real.runs]).sum()
    is_shown = group_size * by_subject.max() <= by_subject.sum()
    powers = {
        REAL: by_window.mean().where(is_shown).to_numpy(),
        GENERATED: periodograms(generated).mean(axis=0).ravel(),
    }
    for origin, power in powers.items():
        table[origin] = np.where(power > SMALLEST_VARIANCE, in_decibels(power), np.nan)
    return table


def marginals(
    real: Floats, generated: Floats, names: list[str], subjects: Subjects, group_size: int
) -> pd.DataFrame:
    """Return each variable's real and generated distribution function, on an even grid of values.

    A histogram would show combs where the source is rounded. The grid spans the generated values.
    The real share is NaN except where `group_size` subjects have values on each side, before the
    next share that is given.
    """
    real_columns = values_by_variable(real)
    tables = []
    for variable, column in enumerate(values_by_variable(generated)):
        low, high = np.quantile(column, [0.001, 0.999])
        grid = np.linspace(low, high, BINS)
        is_shown = _points_between_groups(grid, real[..., variable], subjects, group_size)
        table = pd.DataFrame({"variable": names[variable], "value": grid})
        table[REAL] = np.where(is_shown, _distribution(real_columns[variable], grid), np.nan)
        table[GENERATED] = _distribution(column, grid)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def plot_embeddings(tables: dict[str, pd.DataFrame]) -> Figure:
    """Draw each embedding twice: real against generated windows, and against other real ones."""
    methods = {"pca": "PCA", "tsne": "t-SNE"}
    subtitles = {GENERATED: "real and generated", OTHER_REAL: "the floor, real and real"}
    figure = Figure((WIDTH, 6.4), layout="constrained")
    grid = figure.subplots(2, 2, sharex="row", sharey="row")
    for row, method in zip(grid, methods, strict=True):
        table = tables[method]
        for axes, other in zip(row, subtitles, strict=True):
            points = table[table["group"].isin([REAL, other])]
            points = points.sample(frac=1, random_state=0)  # Neither colour should be on top.
            colours = points["group"].map(COLOURS)
            axes.scatter(points["x"], points["y"], 9, colours, alpha=0.7, lw=0, rasterized=True)
            axes.set(title=f"{methods[method]}: {subtitles[other]}", xticks=[], yticks=[])
    return _with_legend(figure, [REAL, GENERATED, OTHER_REAL])


def plot_curves(table: pd.DataFrame, along: str, label: str) -> Figure:
    """Draw a real and a generated curve over the column `along`, for each of some variables."""
    names = table["variable"].unique()
    names = names[_evenly_spaced(len(names), MOST_PANELS)]
    columns = min(len(names), 3)
    rows = math.ceil(len(names) / columns)
    figure = Figure((WIDTH, 0.7 + 1.55 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, name in zip(grid, names, strict=False):
        part = table[table["variable"] == name]
        for origin in (REAL, GENERATED):
            # A line through a few withheld points would turn a staircase into a slope.
            style = "." if part[origin].isna().any() else "-"
            axes.plot(part[along], part[origin], style, color=COLOURS[origin], lw=1.4)
        axes.set_title(_shorten(name))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for axes in grid[len(names) :]:
        axes.remove()
    figure.supxlabel(along)
    figure.supylabel(label)
    return _with_legend(figure, [REAL, GENERATED])


def plot_traces(observed: xr.Dataset, real: Floats | None) -> Figure:
    """Draw the first samples of a few variables, beside stretches of `real` if it is given."""
    generated = observed["x"].values[:TRACED_RUNS, :TRACED_STEPS]
    runs = []
    if real is not None:
        runs += [(REAL, run) for run in _fullest_stretches(real, generated.shape[1])]
    runs += [(GENERATED, run) for run in generated]
    names = observed["variable"].values
    shown = _evenly_spaced(len(names), TRACED_VARIABLES)
    figure = Figure((WIDTH, 0.7 + 1.15 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), len(runs), sharex=True, sharey="row", squeeze=False)
    for row, variable in enumerate(shown):
        grid[row, 0].set_ylabel(textwrap.fill(_shorten(names[variable]), 15))
        for column, (origin, run) in enumerate(runs):
            grid[row, column].plot(run[:, variable], color=COLOURS[origin], lw=1.2)
            if row == 0:
                grid[row, column].set_title(origin)
    figure.supxlabel("step")
    figure.align_ylabels()
    return figure


def plot_graph(observed: xr.Dataset, correlation: Floats) -> Figure:
    """Draw the true graph, shaded by strength, beside the guess that correlation makes."""
    figure = Figure((WIDTH, 4.6), layout="compressed")
    left, right = figure.subplots(1, 2, sharey=True)
    strength = np.where(observed["graph"], observed["strength"].values.clip(WEAKEST_SHADE), np.nan)
    image = left.imshow(strength, "viridis_r", LogNorm(WEAKEST_SHADE, 1), interpolation="nearest")
    figure.colorbar(image, shrink=0.7, format="%g")
    left.set(title="True graph, by strength (white: no edge)", xlabel="effect", ylabel="cause")
    image = right.imshow(correlation, "Greys", vmax=1, interpolation="nearest")
    figure.colorbar(image, shrink=0.7)
    right.set(title="Absolute correlation", xlabel="effect")
    for axes in (left, right):
        _label_matrix(axes, observed["variable"].values.tolist())
    return figure


def plot_map(observed: xr.Dataset) -> Figure:
    """Draw each edge as an arrow between places, shifted to its right so that both directions show.

    Places are complex numbers, east + i north, in degrees of latitude.
    """
    latitude = observed["latitude"].values
    longitude = observed["longitude"].values
    centre = longitude[0]
    longitude = centre + (longitude - centre + 180) % 360 - 180  # This crosses the date line.
    narrowing = max(math.cos(math.radians(latitude.mean())), 0.1)
    places = longitude * narrowing + 1j * latitude
    extent = max(np.ptp(places.real), np.ptp(places.imag)) or 1

    cause, effect = np.nonzero(observed["graph"].values & (places[:, None] != places))
    strength = observed["strength"].values[cause, effect].clip(WEAKEST_SHADE)
    weakest_first = strength.argsort(kind="stable")
    tails = places[cause[weakest_first]]
    vectors = places[effect[weakest_first]] - tails
    tails = tails - 0.003j * extent * vectors / abs(vectors)

    figure = Figure((WIDTH, 6.4), layout="constrained")
    axes = figure.subplots()
    if len(vectors):
        arrows = axes.quiver(
            *(tails.real / narrowing, tails.imag, vectors.real / narrowing, vectors.imag),
            strength[weakest_first],
            cmap="viridis_r",
            norm=LogNorm(WEAKEST_SHADE, 1),
            width=0.002 if len(vectors) < 400 else 0.0008,
            rasterized=True,
            **ARROW_UNITS | ARROW_HEADS,
        )
        figure.colorbar(arrows, shrink=0.6, format="%g", label="strength")
    axes.scatter(longitude, latitude, 14, "#1c2430", lw=0, zorder=3)
    if len(places) <= MOST_LABELS:
        for place in _places_with_room(places, extent):
            name = _shorten(observed["variable"].values[place])
            point = (longitude[place], latitude[place])
            axes.annotate(name, point, (4, 4), textcoords="offset points", fontsize=7)
    axes.set_aspect(1 / narrowing, adjustable="datalim")
    axes.ticklabel_format(useOffset=False)
    axes.set(xlabel="longitude", ylabel="latitude")
    return figure


def _group_means(rows: Floats, owners: Subjects, group_size: int) -> Floats:
    """Average each row with the nearest rows of other owners. No row is used twice."""
    distances = euclidean_distances(rows)
    is_free = np.ones(len(rows), dtype=bool)
    means = []
    for row in range(len(rows)):
        if not is_free[row]:
            continue
        free = np.flatnonzero(is_free)
        by_distance = free[distances[row, free].argsort(kind="stable")]
        _, nearest_of_each_owner = np.unique(owners[by_distance], return_index=True)
        group = by_distance[np.sort(nearest_of_each_owner)[:group_size]]
        if len(group) < group_size:
            break
        is_free[group] = False
        means.append(rows[group].mean(axis=0))
    return np.array(means)


def _clip_to_generated(real: Floats, generated: Floats) -> Floats:
    """Move real values into the generated range, so that no extreme subject decides a figure."""
    lowest = np.fmin.reduce(generated, axis=(0, 1))
    highest = np.fmax.reduce(generated, axis=(0, 1))
    return np.asarray(real.clip(lowest, highest))


def _points_between_groups(
    grid: Floats, series: Floats, subjects: Subjects, group_size: int
) -> NDArray[np.bool_]:
    """Choose points of `grid` that cut `series` (episode, time) into parts with enough subjects."""
    if group_size == 1:  # Nobody is hidden, so flat stretches of the curve may show too.
        return np.ones(len(grid), dtype=bool)

    def has_enough_subjects(is_inside: NDArray[np.bool_]) -> bool:
        return len(np.unique(subjects[is_inside.any(axis=1)])) >= group_size

    is_chosen = np.zeros(len(grid), dtype=bool)
    previous = -np.inf
    for position, value in enumerate(grid):
        is_below = (previous < series) & (series <= value)
        if has_enough_subjects(is_below) and has_enough_subjects(series > value):
            is_chosen[position] = True
            previous = value
    return is_chosen


def _distribution(values: Floats, grid: Floats) -> Floats:
    """Return the share of `values` at or under each point of `grid`."""
    return np.asarray(np.searchsorted(np.sort(values), grid, side="right") / len(values))


def _autocorrelation(series: Floats, lag: int) -> Floats:
    _, steps, variables = series.shape
    earlier = pd.DataFrame(series[:, : steps - lag].reshape(-1, variables))
    later = pd.DataFrame(series[:, lag:].reshape(-1, variables))
    return np.asarray(earlier.corrwith(later))


def _fullest_stretches(real: Floats, steps: int) -> Iterator[Floats]:
    """Yield real stretches from across the source, among those with the fewest gaps."""
    steps = min(steps, real.shape[1])
    counts_by_step = np.isfinite(real).sum(axis=2)
    counts = sliding_window_view(counts_by_step, steps, axis=1).sum(axis=2)
    starts = np.argwhere(counts >= 0.98 * counts.max())
    chosen = _evenly_spaced(len(starts), TRACED_RUNS + 1)[:TRACED_RUNS]
    for episode, start in starts[chosen]:
        yield real[episode, start : start + steps]


def _places_with_room(places: NDArray[np.complex128], extent: float) -> list[int]:
    """Return the positions of the places whose label would not cover an earlier one's."""
    labelled: list[int] = []
    for position, place in enumerate(places):
        offsets = place - places[labelled]
        overlaps = (abs(offsets.real) < 0.1 * extent) & (abs(offsets.imag) < 0.025 * extent)
        if not overlaps.any():
            labelled.append(position)
    return labelled


def _label_matrix(axes: Axes, names: list[str]) -> None:
    shown = _evenly_spaced(len(names), MOST_LABELS)
    labels = [_shorten(names[position]) for position in shown]
    size = 8 if len(shown) <= 20 else 5.5
    axes.set_xticks(shown, labels, rotation=90, fontsize=size)
    axes.set_yticks(shown, labels, fontsize=size)
    axes.spines[:].set_visible(True)


def _with_legend(figure: Figure, groups: list[str]) -> Figure:
    handles = [Line2D([], [], color=COLOURS[group], lw=4) for group in groups]
    figure.legend(handles, groups, loc="outside upper center", ncols=len(groups), frameon=False)
    return figure


def _evenly_spaced(count: int, most: int) -> list[int]:
    """Return up to `most` positions among `count`, from the first to the last."""
    return [round(position) for position in np.linspace(0, count - 1, min(count, most))]


def _shorten(name: str) -> str:
    return name if len(name) <= LONGEST_LABEL else f"{name[:11]}…{name[-12:]}"
