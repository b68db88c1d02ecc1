"""The numbers behind the figures."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from causalmint.assessment.comparison import Comparison, Floats
from causalmint.assessment.distances import flatten

REAL, OTHER_REAL, GENERATED = "real", "real, other half", "generated"

POINTS_PER_GROUP = 400
LONGEST_LAG = 24
BINS = 40


def embeddings(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """Windows in two dimensions, by PCA and by t-SNE."""
    sides = dict(zip((REAL, OTHER_REAL), comparison.halves(), strict=True))
    sides[GENERATED] = comparison.generated
    count = min(POINTS_PER_GROUP, *(len(side.blocks) for side in sides.values()))
    rows = flatten(np.concatenate([side.windows[:count] for side in sides.values()]))
    points = {
        "pca": PCA(2, svd_solver="full").fit(rows[: 2 * count]).transform(rows),
        "tsne": TSNE(2, max_iter=500, random_state=0).fit_transform(rows),
    }
    group = np.repeat(list(sides), count)
    return {
        name: pd.DataFrame({"group": group, "x": xy[:, 0], "y": xy[:, 1]})
        for name, xy in points.items()
    }


def autocorrelations(real: Floats, generated: Floats, names: list[str]) -> pd.DataFrame:
    """By variable and lag, for the lags that the samples are long enough to show."""
    rows = []
    for lag in range(min(LONGEST_LAG, generated.shape[1] // 2, real.shape[1] // 2) + 1):
        by_side = [_autocorrelation(series, lag) for series in (real, generated)]
        rows.append(
            pd.DataFrame({"variable": names, "lag": lag, REAL: by_side[0], GENERATED: by_side[1]})
        )
    return pd.concat(rows, ignore_index=True)


def marginals(real: Floats, generated: Floats, names: list[str]) -> pd.DataFrame:
    """By variable, the share of values at or under each of some evenly spaced values.

    Cumulative shares, since an instrument's rounding would put combs in a histogram.
    """
    rows = []
    for i, name in enumerate(names):
        sides = [np.sort(x[..., i][np.isfinite(x[..., i])]) for x in (real, generated)]
        ends = np.quantile(np.concatenate(sides), [0.001, 0.999])
        grid = np.linspace(ends[0], ends[1], BINS)
        shares = [np.searchsorted(side, grid, side="right") / len(side) for side in sides]
        rows.append(
            pd.DataFrame({"variable": name, "value": grid, REAL: shares[0], GENERATED: shares[1]})
        )
    return pd.concat(rows, ignore_index=True)


def _autocorrelation(series: Floats, lag: int) -> Floats:
    earlier, later = (
        pd.DataFrame(part.reshape(-1, series.shape[2]))
        for part in (series[:, : series.shape[1] - lag], series[:, lag:])
    )
    return np.asarray(earlier.corrwith(later))
