"""The report on series compares them with their source, for fidelity and for disclosure."""

import math
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from causalmint.io.figures import as_svg, drawing
from causalmint.methods.controls import correlation
from causalmint.schema.datacard import Datacard
from causalmint.tables.episodes import (
    episode_lengths,
    minimum_group_size,
    reported_part,
    subjects_of,
)
from causalmint.tasks.base import Report
from causalmint.tasks.graph import series_figures
from causalmint.tasks.graph.disclosure import check_disclosure, measure_disclosure
from causalmint.tasks.graph.documents import SeriesAssessment, SourceSummary
from causalmint.tasks.graph.fidelity import Comparison, Floats, measure_fidelity
from causalmint.tasks.graph.long_windows import measure_long_windows
from causalmint.tasks.graph.task import samples_read


def report_on_series(
    store: xr.Dataset, fields: dict[str, Any], source: xr.Dataset, card: Datacard
) -> Report:
    """Measure disclosure and fidelity, and draw the figures.

    Raises:
        CausalmintError: If the samples disclose which episodes the generator was fitted to.
    """
    first_task, generated = _observed_part(store)
    names = first_task["variable"].values.tolist()
    lags = store.sizes["before"]
    reported = reported_part(source, lags)
    real = reported["x"].values
    subjects = subjects_of(reported)
    group_size = minimum_group_size(source)

    # One thread is used, since the order of scikit-learn's parallel sums is not fixed.
    with threadpool_limits(1), np.errstate(invalid="ignore", divide="ignore"):
        disclosure = measure_disclosure(source, generated, lags)
        if disclosure:
            check_disclosure(disclosure)
        comparison = Comparison.of(real, generated)
        fidelity = measure_fidelity(comparison) if comparison else None
        long_windows = measure_long_windows(real, generated)
        points = series_figures.embeddings(comparison, subjects, group_size) if comparison else {}
        by_lag = series_figures.autocorrelations(real, generated, names, subjects, group_size)
        by_frequency = series_figures.spectra(real, generated, names, subjects, group_size)
        by_value = series_figures.marginals(real, generated, names, subjects, group_size)
        correlations = correlation(first_task["x"].values.astype(np.float64))

    with drawing():
        real_traces = real if card.show_real_traces else None
        figures = {
            "graph": series_figures.plot_graph(first_task, correlations),
            "traces": series_figures.plot_traces(first_task, real_traces),
            "marginals": series_figures.plot_curves(by_value, "value", "share at or under"),
            "autocorrelation": series_figures.plot_curves(by_lag, "lag", "autocorrelation"),
        }
        if by_frequency is not None:
            along = series_figures.FREQUENCY
            figures["spectra"] = series_figures.plot_curves(by_frequency, along, "power, in dB")
        if "latitude" in source.coords:
            places = {axis: ("variable", source[axis].values) for axis in ("latitude", "longitude")}
            figures["map"] = series_figures.plot_map(first_task.assign_coords(places))
        if points:
            figures["embedding"] = series_figures.plot_embeddings(points)
        svgs = {name: as_svg(figure) for name, figure in figures.items()}
    assessment = SeriesAssessment(
        **fields,
        source=_summarise_source(source),
        fidelity=fidelity,
        long_windows=long_windows,
        disclosure=disclosure,
    )
    return Report(assessment, svgs)


def _observed_part(store: xr.Dataset) -> tuple[xr.Dataset, Floats]:
    """Return the first task, and samples (sample, time, variable) pooled evenly from all tasks.

    Both hold only the observed variables and the first samples.
    """
    observed = np.flatnonzero(store["role"].values == "observed")
    tasks = store[["x", "graph", "strength"]].isel(
        variable=observed, cause=observed, effect=observed
    )
    count = samples_read(store)
    first_task = tasks.isel(task=0, sample=slice(count)).load()
    per_task = math.ceil(count / store.sizes["task"])
    x = tasks["x"].isel(sample=slice(per_task)).values
    return first_task, x.reshape(-1, *x.shape[2:]).astype(np.float64)


def _summarise_source(source: xr.Dataset) -> SourceSummary:
    real = source["x"].values
    steps = int(episode_lengths(real).sum())
    missing = 1 - int(np.isfinite(real).sum()) / (steps * source.sizes["variable"])
    return SourceSummary(
        episodes=len(real),
        steps=steps,
        missing=round(missing, 4),
        warnings=source.attrs.get("warnings", []),
    )
