"""All that `assess` finds out about a dataset of series."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from causalmint.assessment import shortcuts, tables
from causalmint.assessment.certificate import certify
from causalmint.assessment.comparison import Comparison, Floats
from causalmint.assessment.fidelity import measure_fidelity
from causalmint.generators.interface import Mechanism
from causalmint.metadata.assessment import Assessment, Contents, SourceSummary
from causalmint.metadata.stores import StoreAttributes
from causalmint.sources.episodes import episode_lengths
from causalmint.store.arrays import content_digest

MOST_VALUES = 4_000_000  # read for fidelity, so that memory does not grow with the samples


@dataclass(frozen=True)
class Findings:
    assessment: Assessment
    attributes: StoreAttributes
    observed: xr.Dataset
    """The task's first samples, and its graphs, for the observed variables alone.

    It has their `latitude` and `longitude` where the source does.
    """
    real: Floats
    correlation: Floats
    tables: dict[str, pd.DataFrame]


def assess(store: xr.Dataset, mechanism: Mechanism, source: xr.Dataset) -> Findings:
    attributes, task = StoreAttributes.model_validate(store.attrs), store.isel(task=0)
    certificate = certify(task, mechanism, attributes.sampling)

    keep = np.flatnonzero(task["role"].values == "observed")
    samples = slice(max(MOST_VALUES // (task.sizes["time"] * len(keep)), 1))
    observed = task.isel(sample=samples, variable=keep, cause=keep, effect=keep).load()
    for axis in {"latitude", "longitude"} & source.coords.keys():
        observed.coords[axis] = "variable", source[axis].values
    real, generated = source["x"].values, observed["x"].values.astype(np.float64)
    names = observed["variable"].values.tolist()
    # On one thread, since the order of scikit-learn's parallel sums is not fixed.
    with threadpool_limits(1), np.errstate(invalid="ignore", divide="ignore"):
        comparison = Comparison.of(real, generated)
        fidelity = measure_fidelity(comparison) if comparison else None
        correlation = shortcuts.absolute_correlation(generated)
        plotted = {
            **(tables.embeddings(comparison) if comparison else {}),
            "autocorrelation": tables.autocorrelations(real, generated, names),
            "marginals": tables.marginals(real, generated, names),
        }
    shortcut = shortcuts.score_guess(correlation, observed["graph"].values)
    assessment = Assessment(
        name=attributes.name,
        content_digest=content_digest(store),
        contents=_contents(task, observed),
        source=_summary(real),
        certificate=certificate,
        fidelity=fidelity,
        shortcuts={"correlation": shortcut} if shortcut else {},
    )
    return Findings(assessment, attributes, observed, real, correlation, plotted)


def _contents(task: xr.Dataset, observed: xr.Dataset) -> Contents:
    graph, names, roles = observed["graph"].values, task["variable"].values, task["role"].values
    return Contents(
        samples=dict(Counter(task["split"].values.tolist())),
        steps=task.sizes["time"],
        lags=task.sizes["before"],
        variables={role: names[roles == role].tolist() for role in roles.tolist()},
        edges=int(graph.sum() - graph.trace()),
        possible_edges=graph.size - len(graph),
    )


def _summary(real: Floats) -> SourceSummary:
    steps = int(episode_lengths(real).sum())
    missing = 1 - int(np.isfinite(real).sum()) / (steps * real.shape[2])
    return SourceSummary(episodes=len(real), steps=steps, missing=round(missing, 4))
