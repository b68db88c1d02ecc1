"""Every measure of realism, each beside what real data score against real data.

Distances between two sets of windows (window, step, variable), with NaN in gaps.

The discriminative score: how well a classifier tells two sets of windows apart.

Real and generated windows, prepared so that only their dynamics can tell them apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import euclidean_distances
from torch import nn

from causalmint.progress import track
from causalmint.tasks.graph.documents import Distance, Fidelity

Floats = NDArray[np.float64]

WINDOW = 5
WINDOWS_PER_BLOCK = 8
MOST_WINDOWS = 2000
FEWEST_WINDOWS = 100


@dataclass(frozen=True)
class Side:
    """Windows that do not overlap. Neighbours share a block, which is never split."""

    windows: Floats  # (window, step, variable), NaN in gaps
    blocks: NDArray[np.int64]
    runs: NDArray[np.int64]  # the episode or sample that each is from

    @classmethod
    def cut(cls, series: Floats) -> Self:
        """From (episode or sample, time, variable), leaving out windows that are mostly gaps."""
        runs, per_run = len(series), series.shape[1] // WINDOW
        windows = series[:, : per_run * WINDOW].reshape(runs * per_run, WINDOW, series.shape[2])
        run, position = np.indices((runs, per_run)).reshape(2, -1)
        side = cls(windows, run * per_run + position // WINDOWS_PER_BLOCK, run)
        seen = np.isfinite(windows).sum(axis=(1, 2))
        return side.take((seen > 0) & (2 * seen >= seen.max(initial=0)))

    def take(self, rows: NDArray[np.bool_] | NDArray[np.int64]) -> Self:
        return type(self)(self.windows[rows], self.blocks[rows], self.runs[rows])

    def folds(self, count: int) -> NDArray[np.int64]:
        """Each window's fold. Blocks are shuffled, then dealt out in turn."""
        blocks, position = np.unique(self.blocks, return_inverse=True)
        return np.random.default_rng(count).permutation(len(blocks))[position] % count


@dataclass(frozen=True)
class Comparison:
    real: Side
    generated: Side

    @classmethod
    def of(cls, real: Floats, generated: Floats) -> Self | None:
        """As many windows of each, in the real data's standard deviations; None if too few.

        An instrument's rounding and its gaps would give the real side away. So both sides are
        jittered by one step of the instrument, and the generated side gets the real gaps.
        """
        rng = np.random.default_rng(0)
        sides = [Side.cut(real), Side.cut(generated)]
        count = min(MOST_WINDOWS, *(len(side.blocks) for side in sides))
        if count < FEWEST_WINDOWS:
            return None
        a, b = (side.take(rng.permutation(len(side.blocks))[:count]) for side in sides)
        columns = [column[np.isfinite(column)] for column in real.reshape(-1, real.shape[2]).T]
        centre, spread, rounding = np.array(
            [(c.mean(), c.std(), np.median(np.diff(np.unique(c)))) for c in columns]
        ).T

        def prepared(side: Side) -> Side:
            jitter = rounding * (rng.random(side.windows.shape) - 0.5)
            scaled = (side.windows + jitter - centre) / spread
            return Side(np.where(np.isnan(a.windows), np.nan, scaled), side.blocks, side.runs)

        return cls(prepared(a), prepared(b))

    def halves(self) -> tuple[Side, Side]:
        """The real side in two, for the floor of each figure."""
        second = self.real.folds(2) == 1
        return self.real.take(~second), self.real.take(second)


Classifier = Callable[[Floats, NDArray[np.bool_], Floats], Floats]

FOLDS = 3
LSTM_HIDDEN = 32
LSTM_EPOCHS = 12
LSTM_BATCH = 64


def discriminative(classifier: Classifier, a: Side, b: Side) -> float:
    """|AUROC - 0.5| on blocks that the classifier never saw, over three folds."""
    channels = _channels(np.concatenate([a.windows, b.windows]))
    labels = np.repeat([False, True], [len(a.blocks), len(b.blocks)])
    folds = np.concatenate([a.folds(FOLDS), b.folds(FOLDS)])
    scores = [
        roc_auc_score(labels[test], classifier(channels[~test], labels[~test], channels[test]))
        for test in (folds == fold for fold in range(FOLDS))
    ]
    return abs(float(np.mean(scores)) - 0.5)


def tree_classifier(train: Floats, labels: NDArray[np.bool_], test: Floats) -> Floats:
    """Boosted trees on each channel's last value, and its mean and spread over the window."""

    def table(channels: Floats) -> Floats:
        return np.hstack([channels[:, -1], channels.mean(axis=1), channels.std(axis=1)])

    model = HistGradientBoostingClassifier(max_bins=32, early_stopping=False, random_state=0)
    return np.asarray(model.fit(table(train), labels).decision_function(table(test)))


def lstm_classifier(train: Floats, labels: NDArray[np.bool_], test: Floats) -> Floats:
    """A small LSTM over the window's steps, as in the paper."""
    torch.manual_seed(0)
    recurrent = nn.LSTM(train.shape[2], LSTM_HIDDEN, batch_first=True)
    head = nn.Linear(LSTM_HIDDEN, 1)
    centre, spread = train.mean(axis=(0, 1)), train.std(axis=(0, 1)).clip(1e-6)
    inputs, unseen = (torch.tensor((x - centre) / spread).float().asinh() for x in (train, test))

    def logits(batch: torch.Tensor) -> torch.Tensor:
        return torch.squeeze(head(recurrent(batch)[0].mean(dim=1)), 1)

    optimiser = torch.optim.Adam([*recurrent.parameters(), *head.parameters()], lr=0.01)
    targets = torch.tensor(labels).float()
    for _ in range(LSTM_EPOCHS):
        for rows in torch.randperm(len(inputs)).split(LSTM_BATCH):
            loss = nn.functional.binary_cross_entropy_with_logits(
                logits(inputs[rows]), targets[rows]
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return logits(unseen).detach().double().numpy()


def _channels(windows: Floats) -> Floats:
    """(window, step, channel), from the second step on, with zero in gaps.

    The channels are each variable's level and change, and their mean and spread across variables,
    which show whether the variables move together.
    """
    parts = []
    for part in (windows[:, 1:], np.diff(windows, axis=1)):
        seen = np.ma.masked_invalid(part)
        parts += [seen, seen.mean(axis=2, keepdims=True), seen.std(axis=2, keepdims=True)]
    return np.concatenate([part.filled(0) for part in parts], axis=2)


def flatten(windows: Floats) -> Floats:
    """A row for each window. A gap takes the variable's mean in that window, or else zero."""
    seen = np.isfinite(windows)
    mean = np.nansum(windows, axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(1)
    return np.where(seen, windows, mean).reshape(len(windows), -1)


def mmd(a: Floats, b: Floats) -> float:
    """The unbiased estimate of MMD^2 (Gretton et al., 2012), which can be just below zero.

    The kernel is exp(-d^2 / m), with m the median of d^2 over both sets together.
    """
    squared = euclidean_distances(flatten(np.concatenate([a, b])), squared=True)
    kernel = np.exp(-squared / np.median(squared))
    np.fill_diagonal(kernel, 0)
    m, n = len(a), len(b)
    within = kernel[:m, :m].sum() / (m * (m - 1)) + kernel[m:, m:].sum() / (n * (n - 1))
    return float(within - 2 * kernel[:m, m:].mean())


def lagged_correlation(series: Floats, lag: int) -> Floats:
    """(variable, variable): each variable against each `lag` steps later, where both are seen."""
    rows = np.ma.masked_invalid(series)
    rows = rows - rows.mean(axis=(0, 1))  # so that the sums below do not cancel
    parts = [p.reshape(-1, p.shape[2]) for p in (rows[:, : rows.shape[1] - lag], rows[:, lag:])]
    a, b = (part.filled(0) for part in parts)
    in_a, in_b = (1.0 - np.ma.getmaskarray(part) for part in parts)
    count, sum_a, sum_b = in_a.T @ in_b, a.T @ in_b, in_a.T @ b
    spread = (count * ((a**2).T @ in_b) - sum_a**2) * (count * (in_a.T @ b**2) - sum_b**2)
    covariance = count * (a.T @ b) - sum_a * sum_b
    return np.asarray(covariance / np.sqrt(np.where(spread > 0, spread, np.nan))).clip(-1, 1)


def cross_correlation(a: Floats, b: Floats) -> float:
    """The mean difference in correlation between different variables, over a window's lags."""
    return float(np.nanmean(_correlation_gaps(a, b)[:, ~np.eye(a.shape[2], dtype=bool)]))


def autocorrelation(a: Floats, b: Floats) -> float:
    """The mean difference in autocorrelation, over a window's lags from 1."""
    return float(np.nanmean(np.diagonal(_correlation_gaps(a, b)[1:], axis1=1, axis2=2)))


def marginal(a: Floats, b: Floats) -> float:
    """The mean over variables of the Kolmogorov-Smirnov statistic."""
    columns = zip(a.reshape(-1, a.shape[2]).T, b.reshape(-1, b.shape[2]).T, strict=True)
    seen = ([column[np.isfinite(column)] for column in pair] for pair in columns)
    tests = [ks_2samp(x, y, method="asymp") for x, y in seen if len(x) and len(y)]
    return float(np.mean([test.statistic for test in tests]))


def _correlation_gaps(a: Floats, b: Floats) -> Floats:
    lags = range(a.shape[1])
    return np.abs([lagged_correlation(a, lag) - lagged_correlation(b, lag) for lag in lags])


def measure_fidelity(comparison: Comparison) -> Fidelity:
    def on_windows(distance: Callable[[Floats, Floats], float]) -> Callable[[Side, Side], float]:
        return lambda a, b: distance(a.windows, b.windows)

    measures: dict[str, Callable[[Side, Side], float]] = {
        "lstm": partial(discriminative, lstm_classifier),
        "trees": partial(discriminative, tree_classifier),
        "mmd": on_windows(mmd),
        "cross_correlation": on_windows(cross_correlation),
        "marginal": on_windows(marginal),
        "autocorrelation": on_windows(autocorrelation),
    }
    found = {
        name: Distance(
            value=round(measure(comparison.real, comparison.generated), 4),
            floor=round(measure(*comparison.halves()), 4),
        )
        for name, measure in track(measures.items(), "measuring fidelity")
    }
    lstm, trees = found.pop("lstm"), found.pop("trees")
    stronger = Distance(value=max(lstm.value, trees.value), floor=max(lstm.floor, trees.floor))
    return Fidelity.model_validate(
        {
            "window": WINDOW,
            "windows": len(comparison.real.blocks),
            "distances": {"discriminative": stronger, **found},
            "classifiers": {"lstm": lstm, "trees": trees},
        }
    )
