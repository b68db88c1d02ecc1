"""Fidelity says how closely generated series resemble real ones.

Both are cut into short windows (window, step, variable), with NaN in gaps, and five distances are
taken between the two sets. On each, 0 is a perfect match. Each is also taken between two halves of
the real windows. That is its floor, which shows what sampling error alone gives.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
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
from causalmint.tasks.graph.documents import Distance, Fidelity, Measure

Floats = NDArray[np.float64]
Classifier = Callable[[Floats, NDArray[np.bool_], Floats], Floats]
"""This takes training windows, their labels and test windows, and scores each test window."""

WINDOW = 5
"""The number of steps in a window."""
WINDOWS_PER_BLOCK = 8
MOST_WINDOWS = 2000
FEWEST_WINDOWS = 100
FOLDS = 3
LSTM_HIDDEN = 32
LSTM_EPOCHS = 12
LSTM_BATCH = 64


@dataclass(frozen=True)
class Windows:
    """These are windows of series that do not overlap.

    Neighbouring windows are correlated, so they share a block, which no split ever divides.
    """

    values: Floats
    """The axes are (window, step, variable)."""
    blocks: NDArray[np.int64]
    """The block of each window."""
    runs: NDArray[np.int64]
    """The episode or sample that each window is from."""

    @classmethod
    def cut(cls, series: Floats, length: int) -> Self:
        """Cut up (run, time, variable). A window needs half as many values as the fullest.

        Windows start a prime number of steps apart. Otherwise the real ones could all meet a cycle
        at a few phases, and be told from a perfect generator's by that.
        """
        runs, steps, variables = series.shape
        stride = next(number for number in itertools.count(length) if _is_prime(number))
        starts = np.arange(0, steps - length + 1, stride)
        per_run = len(starts)
        values = series[:, starts[:, None] + np.arange(length)].reshape(-1, length, variables)
        run, position = np.indices((runs, per_run)).reshape(2, -1)
        blocks = run * per_run + position // WINDOWS_PER_BLOCK
        counts = np.isfinite(values).sum(axis=(1, 2))
        is_full_enough = (counts > 0) & (2 * counts >= counts.max(initial=0))
        return cls(values, blocks, run).take(is_full_enough)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray[np.bool_] | NDArray[np.int64]) -> Self:
        """Return the windows that a mask or an array of positions selects."""
        return type(self)(self.values[rows], self.blocks[rows], self.runs[rows])

    def folds(self, count: int) -> NDArray[np.int64]:
        """Return each window's fold. The blocks are shuffled, and then dealt out in turn."""
        blocks, position = np.unique(self.blocks, return_inverse=True)
        ranks = np.random.default_rng(count).permutation(len(blocks))
        return ranks[position] % count


@dataclass(frozen=True)
class Comparison:
    """These are real and generated windows that only their dynamics can tell apart."""

    real: Windows
    generated: Windows

    @classmethod
    def of(
        cls, real: Floats, generated: Floats, length: int = WINDOW, fewest: int = FEWEST_WINDOWS
    ) -> Self | None:
        """Draw equally many windows from two arrays (run, time, variable), or None if too few.

        Both are standardised by the real data. Rounding and gaps would give the real windows away,
        so both get uniform jitter as wide as the real data's resolution, and the generated windows
        get the real ones' gaps.
        """
        real_windows = Windows.cut(real, length)
        generated_windows = Windows.cut(generated, length)
        count = min(MOST_WINDOWS, len(real_windows), len(generated_windows))
        if count < fewest:
            return None
        rng = np.random.default_rng(0)
        real_windows = real_windows.take(rng.permutation(len(real_windows))[:count])
        generated_windows = generated_windows.take(rng.permutation(len(generated_windows))[:count])

        columns = values_by_variable(real)
        mean = np.array([column.mean() for column in columns])
        deviation = np.array([column.std() for column in columns])
        resolution = np.array([np.median(np.diff(np.unique(column))) for column in columns])
        is_gap = np.isnan(real_windows.values)

        def prepare(windows: Windows) -> Windows:
            jitter = resolution * (rng.random(windows.values.shape) - 0.5)
            standardised = (windows.values + jitter - mean) / deviation
            return replace(windows, values=np.where(is_gap, np.nan, standardised))

        return cls(prepare(real_windows), prepare(generated_windows))

    def halves(self) -> tuple[Windows, Windows]:
        """Split the real windows in two at random, for the floor of each measure."""
        is_second = self.real.folds(2) == 1
        return self.real.take(~is_second), self.real.take(is_second)

    def with_floor(self, measure: Callable[[Windows, Windows], float]) -> Distance:
        """Take a measure between the real and the generated windows, and between the halves."""
        value = measure(self.real, self.generated)
        floor = measure(*self.halves())
        return Distance(value=round(value, 4), floor=round(floor, 4))


def measure_fidelity(comparison: Comparison) -> Fidelity:
    """Take every measure with its floor. The discriminative score is the stronger classifier's."""
    with_floor = comparison.with_floor
    classifiers = track([lstm_classifier, tree_classifier], "measuring fidelity, classifiers")
    lstm, trees = (with_floor(partial(discriminative, classifier)) for classifier in classifiers)
    stronger = Distance(value=max(lstm.value, trees.value), floor=max(lstm.floor, trees.floor))
    distances: dict[Measure, Distance] = {
        "discriminative": stronger,
        "mmd": with_floor(mmd),
        "cross_correlation": with_floor(cross_correlation_distance),
        "marginal": with_floor(marginal_distance),
        "autocorrelation": with_floor(autocorrelation_distance),
    }
    return Fidelity(
        window=WINDOW,
        windows=len(comparison.real),
        distances=distances,
        classifiers={"lstm": lstm, "trees": trees},
    )


def discriminative(
    classifier: Classifier,
    one: Windows,
    other: Windows,
    describe: Callable[[Floats], Floats] | None = None,
) -> float:
    """Return the discriminative score, |AUROC - 0.5|, of telling the two sets apart.

    The AUROC is the mean over three folds, each of blocks that the classifier never saw. It gets
    what `describe` makes of the windows: by default, their levels and changes at each step.
    """
    channels = (describe or _channels)(np.concatenate([one.values, other.values]))
    labels = np.repeat([False, True], [len(one), len(other)])
    folds = np.concatenate([one.folds(FOLDS), other.folds(FOLDS)])
    aurocs = []
    for fold in range(FOLDS):
        is_test = folds == fold
        scores = classifier(channels[~is_test], labels[~is_test], channels[is_test])
        aurocs.append(roc_auc_score(labels[is_test], scores))
    return abs(float(np.mean(aurocs)) - 0.5)


def tree_classifier(train: Floats, labels: NDArray[np.bool_], test: Floats) -> Floats:
    """Score test windows by boosted trees on each channel's last value, mean and deviation."""

    def features(channels: Floats) -> Floats:
        return np.hstack([channels[:, -1], channels.mean(axis=1), channels.std(axis=1)])

    return boosted_trees(features(train), labels, features(test))


def boosted_trees(train: Floats, labels: NDArray[np.bool_], test: Floats) -> Floats:
    """Score the test rows (window, feature) by gradient-boosted trees."""
    trees = HistGradientBoostingClassifier(max_bins=32, early_stopping=False, random_state=0)
    return np.asarray(trees.fit(train, labels).decision_function(test))


def lstm_classifier(train: Floats, labels: NDArray[np.bool_], test: Floats) -> Floats:
    """Score test windows by a small LSTM over their steps, as in CausalTime (Cheng et al., 2024).

    The channels are standardised, and passed through asinh so that outliers do not dominate.
    """
    torch.manual_seed(0)
    lstm = nn.LSTM(train.shape[2], LSTM_HIDDEN, batch_first=True)
    head = nn.Linear(LSTM_HIDDEN, 1)
    mean = train.mean(axis=(0, 1))
    deviation = train.std(axis=(0, 1)).clip(1e-6)

    def as_inputs(channels: Floats) -> torch.Tensor:
        return torch.tensor((channels - mean) / deviation).float().asinh()

    def logits(batch: torch.Tensor) -> torch.Tensor:
        states, _ = lstm(batch)
        return torch.squeeze(head(states.mean(dim=1)), 1)

    optimiser = torch.optim.Adam([*lstm.parameters(), *head.parameters()], lr=0.01)
    inputs = as_inputs(train)
    targets = torch.tensor(labels).float()
    cross_entropy = nn.BCEWithLogitsLoss()
    for _ in range(LSTM_EPOCHS):
        for rows in torch.randperm(len(inputs)).split(LSTM_BATCH):
            loss = cross_entropy(logits(inputs[rows]), targets[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return logits(as_inputs(test)).detach().double().numpy()


def mmd(one: Windows, other: Windows) -> float:
    """Return the unbiased estimate of the squared maximum mean discrepancy (Gretton et al., 2012).

    For m windows x and n windows y, each flattened to a vector, it is

        sum_{i != j} k(x_i, x_j) / (m (m - 1)) + sum_{i != j} k(y_i, y_j) / (n (n - 1))
        - 2 sum_{i, j} k(x_i, y_j) / (m n),

    which can be just below zero. The kernel is k(x, y) = exp(-|x - y|^2 / h), where h is the
    median squared distance over both sets together.
    """
    rows = flatten(np.concatenate([one.values, other.values]))
    squared_distances = euclidean_distances(rows, squared=True)
    kernel = np.exp(-squared_distances / np.median(squared_distances))
    np.fill_diagonal(kernel, 0)
    m = len(one)
    n = len(other)
    within_one = kernel[:m, :m].sum() / (m * (m - 1))
    within_other = kernel[m:, m:].sum() / (n * (n - 1))
    between = kernel[:m, m:].mean()
    return float(within_one + within_other - 2 * between)


def cross_correlation_distance(one: Windows, other: Windows) -> float:
    """Return the mean absolute difference in correlation of different variables, at lags 0 to 4."""
    differences = _correlation_differences(one, other)
    off_diagonal = ~np.eye(differences.shape[-1], dtype=bool)
    return float(np.nanmean(differences[:, off_diagonal]))


def autocorrelation_distance(one: Windows, other: Windows) -> float:
    """Return the mean absolute difference in each variable's autocorrelation, at lags 1 to 4."""
    from_lag_one = _correlation_differences(one, other)[1:]
    return float(np.nanmean(np.diagonal(from_lag_one, axis1=1, axis2=2)))


def marginal_distance(one: Windows, other: Windows) -> float:
    """Return the mean over variables of the Kolmogorov-Smirnov statistic, max_v |F(v) - G(v)|.

    F and G are the variable's empirical distribution functions in the two sets.
    """
    columns = zip(values_by_variable(one.values), values_by_variable(other.values), strict=True)
    statistics = [
        ks_2samp(first, second, method="asymp").statistic
        for first, second in columns
        if len(first) and len(second)
    ]
    return float(np.mean(statistics))


def lagged_correlation(series: Floats, lag: int) -> Floats:
    """Return Pearson's correlation (j, i) of variable j with variable i `lag` steps later.

    `series` has the axes (run, time, variable). Each entry uses the n steps at which both the
    earlier value x and the later value y are there, and is NaN if either is constant on them:

        r = (n sum(x y) - sum(x) sum(y)) / sqrt((n sum(x^2) - sum(x)^2) (n sum(y^2) - sum(y)^2))
    """
    _, steps, variables = series.shape
    masked = np.ma.masked_invalid(series)
    masked = masked - masked.mean(axis=(0, 1))  # Otherwise the sums below would cancel.
    earlier = masked[:, : steps - lag].reshape(-1, variables)
    later = masked[:, lag:].reshape(-1, variables)
    x = earlier.filled(0)
    y = later.filled(0)
    has_x = 1.0 - np.ma.getmaskarray(earlier)
    has_y = 1.0 - np.ma.getmaskarray(later)

    n = has_x.T @ has_y
    sum_x = x.T @ has_y
    sum_y = has_x.T @ y
    covariance = n * (x.T @ y) - sum_x * sum_y
    variance_x = n * ((x**2).T @ has_y) - sum_x**2
    variance_y = n * (has_x.T @ y**2) - sum_y**2
    variances = variance_x * variance_y
    correlation = covariance / np.sqrt(np.where(variances > 0, variances, np.nan))
    return np.asarray(correlation).clip(-1, 1)


def flatten(windows: Floats) -> Floats:
    """Return a row for each window. A gap takes the variable's mean in that window, or else 0."""
    is_there = np.isfinite(windows)
    counts = is_there.sum(axis=1, keepdims=True)
    means = np.nansum(windows, axis=1, keepdims=True) / counts.clip(1)
    return np.where(is_there, windows, means).reshape(len(windows), -1)


def values_by_variable(series: Floats) -> list[Floats]:
    """Return each variable's values in (run, time, variable), without the gaps."""
    columns = series.reshape(-1, series.shape[2]).T
    return [column[np.isfinite(column)] for column in columns]


def _is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, number))


def _correlation_differences(one: Windows, other: Windows) -> Floats:
    """Return the absolute differences in correlation, (lag, variable, variable)."""
    differences = [
        lagged_correlation(one.values, lag) - lagged_correlation(other.values, lag)
        for lag in range(WINDOW)
    ]
    return np.abs(differences)


def _channels(windows: Floats) -> Floats:
    """Return what a classifier sees: (window, step, channel) from the second step on, 0 in gaps.

    The channels are each variable's level and change, and their mean and standard deviation across
    variables, which show whether the variables move together.
    """
    levels = windows[:, 1:]
    changes = np.diff(windows, axis=1)
    channels = []
    for values in (levels, changes):
        masked = np.ma.masked_invalid(values)
        channels += [masked, masked.mean(axis=2, keepdims=True), masked.std(axis=2, keepdims=True)]
    return np.concatenate([channel.filled(0) for channel in channels], axis=2)
