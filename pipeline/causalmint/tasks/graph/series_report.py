"""The report on a dataset of series.

All that `assess` finds out about a dataset of series.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from causalmint.io.figures import as_svg, drawing
from causalmint.methods.controls import correlation
from causalmint.schema.datacard import Datacard
from causalmint.tables.episodes import crowd_of, episode_lengths, reported_part, subjects_of
from causalmint.tasks.base import Report
from causalmint.tasks.graph.disclosure import check_disclosure, measure_disclosure
from causalmint.tasks.graph.documents import SeriesAssessment, SourceSummary
from causalmint.tasks.graph.fidelity import Comparison, Floats, measure_fidelity
from causalmint.tasks.graph.series_figures import (
    MOST_PANELS,
    autocorrelations,
    curves,
    embedding,
    embeddings,
    graph,
    graph_on_map,
    marginals,
    traces,
)
from causalmint.tasks.graph.task import samples_read


@dataclass(frozen=True)
class Findings:
    assessment: SeriesAssessment
    observed: xr.Dataset
    """The first task's first samples, and its graphs, for the observed variables alone.

    It has their `latitude` and `longitude` where the source does.
    """
    real: Floats
    correlation: Floats
    tables: dict[str, pd.DataFrame]


def compare_with_source(store: xr.Dataset, fields: dict[str, Any], source: xr.Dataset) -> Findings:
    keep = np.flatnonzero(store["role"].values == "observed")
    tasks = store[["x", "graph", "strength"]].isel(variable=keep, cause=keep, effect=keep)
    count = samples_read(store)
    observed = tasks.isel(task=0, sample=slice(count)).load()
    for axis in {"latitude", "longitude"} & source.coords.keys():
        observed.coords[axis] = "variable", source[axis].values
    reported = reported_part(source, store.sizes["before"])
    real = reported["x"].values
    pooled = tasks["x"].isel(sample=slice(math.ceil(count / store.sizes["task"]))).values
    generated = pooled.reshape(-1, *pooled.shape[2:]).astype(np.float64)
    names = observed["variable"].values.tolist()
    # On one thread, since the order of scikit-learn's parallel sums is not fixed.
    with threadpool_limits(1), np.errstate(invalid="ignore", divide="ignore"):
        disclosure = measure_disclosure(source, generated, store.sizes["before"])
        if disclosure:
            check_disclosure(disclosure)
        comparison = Comparison.of(real, generated)
        fidelity = measure_fidelity(comparison) if comparison else None
        guess = correlation(observed["x"].values.astype(np.float64))
        subjects, crowd = subjects_of(reported), crowd_of(source)
        plotted = {
            **(embeddings(comparison, subjects, crowd) if comparison else {}),
            "autocorrelation": autocorrelations(real, generated, names, subjects, crowd),
            "marginals": marginals(real, generated, names, subjects, crowd),
        }
    assessment = SeriesAssessment(
        **fields,
        source=_summary(source),
        fidelity=fidelity,
        disclosure=disclosure,
    )
    return Findings(assessment, observed, real, guess, plotted)


def _summary(source: xr.Dataset) -> SourceSummary:
    real = source["x"].values
    steps = int(episode_lengths(real).sum())
    missing = 1 - int(np.isfinite(real).sum()) / (steps * real.shape[2])
    return SourceSummary(
        episodes=len(real),
        steps=steps,
        missing=round(missing, 4),
        warnings=source.attrs.get("warnings", []),
    )


def report_on_series(
    store: xr.Dataset, fields: dict[str, Any], source: xr.Dataset, card: Datacard
) -> Report:
    findings = compare_with_source(store, fields, source)
    tables = findings.tables
    with drawing():
        drawn = {
            "graph": graph(findings.observed, findings.correlation),
            "traces": traces(findings.observed, findings.real if card.show_real_traces else None),
            "marginals": curves(tables["marginals"], "value", "share at or under"),
            "autocorrelation": curves(tables["autocorrelation"], "lag", "autocorrelation"),
        }
        if "latitude" in findings.observed.coords:
            drawn["map"] = graph_on_map(findings.observed)
        if "pca" in tables:
            drawn["embedding"] = embedding(tables)
        svgs = {name: as_svg(figure) for name, figure in drawn.items()}
    return Report(
        findings.assessment, svgs, {"most_panels": MOST_PANELS, "crowd": crowd_of(source)}
    )
