"""An additive noise model leaves residuals that are independent of the cause."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from causalmint.methods.pairs.scaling import TINY
from causalmint.methods.preparing import Floats, at_most

# The Gaussian process is chosen from this grid.
KERNEL_WIDTHS = (0.25, 0.7, 2.0)
NOISE_VARIANCES = np.logspace(-6, 2, 17)


def anm(x: Floats, points: int = 600) -> float:
    """Choose the direction that better fits an additive noise model (ANM).

    The model is `effect = f(cause) + noise`, with noise that is independent of the cause. f is a
    Gaussian process, whose width and noise are the likeliest on a grid. The dependence of its
    residuals on the cause is measured by the Hilbert-Schmidt independence criterion (HSIC).

    Source: Hoyer et al. (2009).

    Args:
        x: The pair, as (observation, 2).
        points: The most observations to use. They are evenly spaced.

    Returns:
        The HSIC with the second column as the cause, minus that with the first. It is positive if
        the first column is the cause.
    """

    def dependence(cause: Floats, effect: Floats) -> float:
        kernel = _gaussian_kernel(cause)
        centred = kernel - kernel.mean(axis=0) - kernel.mean(axis=1, keepdims=True) + kernel.mean()
        residuals = _gaussian_process_residuals(cause, effect)
        return float(np.mean(centred * _gaussian_kernel(residuals)))

    rows = at_most(x, points)
    scaled = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + TINY)
    first, second = scaled.T
    return dependence(second, first) - dependence(first, second)


def _gaussian_kernel(values: Floats, width: float | None = None) -> Floats:
    """Return the kernel matrix. By default, its width is the median of the positive distances."""
    distances = pdist(values[:, None])
    if width is None:
        width = float(np.median(distances[distances > 0])) if distances.any() else 1.0
    return np.asarray(np.exp(-np.square(squareform(distances) / width) / 2))


def _gaussian_process_residuals(cause: Floats, effect: Floats) -> Floats:
    """Return the residuals of the process on the grid with the highest marginal likelihood."""
    losses = []
    residuals = []
    for width in KERNEL_WIDTHS:
        eigenvalues, eigenvectors = np.linalg.eigh(_gaussian_kernel(cause, width))
        rotated = eigenvectors.T @ effect
        for noise in NOISE_VARIANCES:
            variances = eigenvalues.clip(0) + noise
            # The loss is the negative log-likelihood at the best overall scale.
            scale = np.mean(rotated**2 / variances)
            losses.append(np.log(scale + TINY) + np.log(variances).mean())
            residuals.append(eigenvectors @ (noise * rotated / variances))
    return np.asarray(residuals[np.argmin(losses)])
