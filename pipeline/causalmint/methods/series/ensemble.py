"""The ensemble weighs the scores of other methods, with weights that were learnt on twins.

`causalmint.transfer.learning` learns the weights, and `ensemble.json` beside this file holds them.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from scipy.stats import rankdata

from causalmint.errors import CausalmintError
from causalmint.evaluation.method import LAGS, tuned_over
from causalmint.methods.controls import correlation
from causalmint.methods.preparing import RIDGE, Floats, Found, as_series
from causalmint.methods.series.geweke import geweke
from causalmint.methods.series.granger import var_granger
from causalmint.methods.series.pairwise_granger import pairwise_granger
from causalmint.methods.series.partial_correlation import partial_correlation
from causalmint.methods.series.var_weights import var_weights

WEIGHTS_FILE = Path(__file__).with_suffix(".json")
DIRECTED = ("var_granger", "pairwise_granger", "geweke", "var_weights")
"""These members can score an edge and its reverse differently."""
NOISE_FLOOR = 4
"""Over the number of rows, this is added to a share of variance, so that chance counts little."""


@tuned_over({"lags": LAGS})
def ensemble(x: ArrayLike, lags: int = 3, weights: Mapping[str, float] | None = None) -> Found:
    """Score an edge by a weighted sum of what seven linear measures say of it and of its reverse.

    Each variable is first replaced by its normal scores. The measures are `var_granger`,
    `pairwise_granger`, `geweke`, `var_weights`, `correlation`, and `partial_correlation` with and
    without lags. None needs an extra, so the ensemble is the same in every install.

    The weights are those of a logistic regression on twins: simulations with random graphs that
    behave like measured tables. No graph of a dataset had any part in them.

    Source: ours. docs/transfer.md says how it was learnt and measured.

    Args:
        x: The series, as (sample, time, variable).
        lags: The number of lags of each measure.
        weights: The weight of each feature by its name, in place of those that are shipped.

    Returns:
        The sums as `scores` (cause, effect), with causes in rows. They are log-odds, relative to
        the mean pair of the same table, so some are high even in pure noise.
    """
    features = edge_features(as_series(x), lags)
    weights = shipped_weights() if weights is None else weights
    if set(weights) != set(features):
        raise CausalmintError(f"weights should have a number for each of {', '.join(features)}.")
    return {"scores": np.sum([weights[name] * each for name, each in features.items()], axis=0)}


@cache
def shipped_weights() -> dict[str, float]:
    """Return the weight of each feature, by its name."""
    return dict(json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")))


def edge_features(x: Floats, lags: int) -> dict[str, Floats]:
    """Return each feature (cause, effect) by its name. Its mean over the pairs is zero."""
    _, _, variables = x.shape
    is_pair = ~np.eye(variables, dtype=bool)
    features = {}
    for name, evidence in log_evidence(normal_scores(x), lags).items():
        features[name] = evidence - evidence[is_pair].sum() / max(is_pair.sum(), 1)
        if name in DIRECTED:
            features[f"{name} reversed"] = features[name].T
    return features


def log_evidence(x: Floats, lags: int) -> dict[str, Floats]:
    """Return each member's scores (cause, effect) on one scale.

    That is the logarithm of the log-ratio of two residual variances, without and with the cause.
    The weights of `var_weights` are no such ratio, and are only squared.
    """
    samples, steps, _ = x.shape
    granger = np.asarray(var_granger(x, lags)["scores"])
    rows = samples * (steps - lags)
    evidence = {
        "var_granger": np.log1p(granger * lags / rows),
        "pairwise_granger": np.log1p(np.asarray(pairwise_granger(x, lags)["scores"]) * lags / rows),
        "geweke": np.asarray(geweke(x, lags)["scores"]),
        "var_weights": np.square(var_weights(x, lags)["scores"]),
        "correlation": _log_ratio(correlation(x)),
        "partial_correlation": _log_ratio(_within_step(x, lags)),
        "partial_correlation without lags": _log_ratio(_within_step(x, 0)),
    }
    return {name: np.log(each.clip(0) + NOISE_FLOOR / rows) for name, each in evidence.items()}


def normal_scores(x: Floats) -> Floats:
    """Replace each value of (sample, time, variable) by the normal quantile of its rank."""
    rows = np.concatenate(x)
    ranks = rankdata(rows, axis=0)
    return np.asarray(ndtri((ranks - 0.5) / len(rows)).reshape(x.shape))


def _within_step(x: Floats, lags: int) -> Floats:
    within_step, *_ = np.asarray(partial_correlation(x, lags)["lagged"])
    return np.asarray(within_step)


def _log_ratio(correlations: Floats) -> Floats:
    """Return the log-ratio of variances that correlations amount to."""
    return np.asarray(-np.log((1 - np.square(correlations)).clip(min=RIDGE)))
