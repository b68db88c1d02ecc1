"""On a known nonlinear process with skewed noise, fitting recovers the truth."""

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import skew
from sklearn.metrics import roc_auc_score

import processes
from causalmint.generators.causaltime.core.training import fit_noise
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.model import unpack
from causalmint.generators.causaltime.params import ModelParams

LAGS = 3
LEVELS = [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99]


@pytest.fixture(scope="module", params=["residual", "direct"])
def fitted(request):
    real = xr.Dataset(
        {"x": (("episode", "time", "variable"), processes.simulate(8000)[None])},
        coords={"variable": processes.NAMES},
    )
    params = ModelParams.model_validate(
        {
            "mode": request.param,
            "noise": "independent",
            "graph": {"method": "deepshap", "density": 0.25},
            "lags": LAGS,
            "transform": "standard",
            "refinement": {"updates": 150, "settling": 3},
        }
    )
    return unpack(fit(params, real, "cpu"))


@pytest.fixture(scope="module")
def unseen():
    """Windows from another run, the true mechanism's predictions, and what came next."""
    steps = sliding_window_view(processes.simulate(4000, seed=1), LAGS + 1, axis=0).swapaxes(1, 2)
    return steps[:, :-1], processes.mechanism(steps[:, -3], steps[:, -2]), steps[:, -1]


def outcomes(generator, windows, masked):
    """Next values in the source's units, (draw, window, variable)."""
    z = generator.marginals.encode(torch.tensor(windows))
    terms = generator.predictor.bind()(z)
    prediction = terms.causal if masked else terms.whole
    draws = torch.randn(200, len(z), 6, generator=torch.Generator().manual_seed(0))
    errors = [generator.noise.error(prediction, generator.noise(each)) for each in draws]
    return generator.marginals.decode(prediction.median + torch.stack(errors)).numpy()


@pytest.mark.slow
def test_one_step_error_is_within_a_tenth_of_the_true_mechanism(fitted, unseen):
    generator, description = fitted
    windows, truth, actual = unseen
    # In residual mode the masked prediction must be sound too.
    for masked in {True, description.params.mode == "direct"}:
        mean = outcomes(generator, windows, masked).mean(axis=0)
        ratio = np.sqrt(((actual - mean) ** 2).mean(0) / ((actual - truth) ** 2).mean(0))
        assert ratio.max() < 1.1


@pytest.mark.slow
def test_generated_noise_has_the_true_quantiles(fitted, unseen):
    generator, _ = fitted
    made = outcomes(generator, unseen[0], masked=True)
    noise = (made - made.mean(axis=0)).reshape(-1, 6)
    true = np.quantile(processes.skewed_noise(np.random.default_rng(0), 10**6), LEVELS)
    # A Gaussian is out by 0.9 standard deviations in either tail.
    assert np.abs(np.quantile(noise, LEVELS, axis=0).T - true).max() < 0.35 * processes.NOISE_SD
    assert skew(noise).min() > 1


@pytest.mark.slow
def test_deepshap_ranks_the_true_edges(fitted):
    generator, description = fitted
    off_diagonal = ~np.eye(6, dtype=bool)
    importance = np.array(description.importance)
    assert roc_auc_score(processes.GRAPH[off_diagonal], importance[off_diagonal]) >= 0.9
    assert generator.parents.numpy()[processes.GRAPH].all()


@pytest.mark.parametrize("shared", [False, True])
def test_the_flow_learns_each_shape_through_gaps_and_shares_only_if_asked(shared):
    rng = np.random.default_rng(0)
    normal = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 20_000)
    errors = np.c_[normal[:, 0], np.exp(0.3 * normal[:, 1]) * 3 - 3, rng.standard_t(8, 20_000)]
    expected = np.quantile(errors, LEVELS, axis=0)
    errors[rng.random(errors.shape) < 0.3] = np.nan
    torch.manual_seed(0)
    fitted = fit_noise(torch.tensor(errors), "shared" if shared else "independent")
    draws = torch.randn(100_000, fitted.draws) * (torch.arange(fitted.draws) < 3)
    noise = fitted(draws).detach().numpy()
    np.testing.assert_allclose(np.quantile(noise, LEVELS, axis=0), expected, atol=0.05, rtol=0.08)
    assert np.corrcoef(noise.T)[0, 1] == pytest.approx(0.69 if shared else 0, abs=0.03)
