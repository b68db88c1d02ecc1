"""On a known nonlinear process with skewed noise, fitting recovers the truth."""

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import skew
from sklearn.metrics import roc_auc_score

import processes
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime import deepshap, saved
from causalmint.generators.causaltime.core.network import Network, Shape
from causalmint.generators.causaltime.core.noise import fit_noise
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.fit import fit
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
        }
    )
    return saved.unpack(fit(params, real, "cpu"), "cpu")


@pytest.fixture(scope="module")
def unseen():
    """Windows from another run, the true mechanism's predictions, and what came next."""
    steps = sliding_window_view(processes.simulate(4000, seed=1), LAGS + 1, axis=0).swapaxes(1, 2)
    return steps[:, :-1], processes.mechanism(steps[:, -3], steps[:, -2]), steps[:, -1]


def predict(generator, windows, masked):
    z = generator.marginals.encode(torch.tensor(windows))
    return generator.network(z, generator.parents if masked else None)


@pytest.mark.slow
def test_one_step_error_is_within_a_tenth_of_the_true_mechanism(fitted, unseen):
    generator, description = fitted
    windows, truth, actual = unseen
    # In residual mode the masked prediction must be sound too.
    for masked in {True, description.params.mode == "direct"}:
        mean = generator.marginals.decode(predict(generator, windows, masked).mean).numpy()
        ratio = np.sqrt(((actual - mean) ** 2).mean(0) / ((actual - truth) ** 2).mean(0))
        assert ratio.max() < 1.1


@pytest.mark.slow
def test_generated_noise_has_the_true_quantiles(fitted, unseen):
    generator, _ = fitted
    scale = predict(generator, np.tile(unseen[0], (5, 1, 1)), masked=True).scale
    draws = torch.randn(scale.shape, generator=torch.Generator().manual_seed(0))
    noise = (scale * generator.noise(draws) * generator.marginals.spread).numpy()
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


@pytest.mark.parametrize("layers", [1, 2])
def test_deepshap_explains_the_network_that_was_fitted(layers):
    torch.manual_seed(0)
    network = Network(Shape(4, 3, 5, layers))
    network.linear.data.normal_()
    network.offset.data.normal_()
    network.usual_step.uniform_(0.2, 1)
    window = torch.randn(7, 3, 4)
    changes = deepshap.Explainable(network).changes(window.double()[:, None].repeat(1, 4, 1, 1))
    expected = (network(window).mean - window[:, -1]) / network.usual_step
    torch.testing.assert_close(changes.float(), expected, atol=1e-5, rtol=1e-5)


def test_the_additivity_check_is_on_and_needs_our_rule(monkeypatch):
    torch.manual_seed(0)
    network = Network(Shape(4, 3, 8, 1))
    for parameter in network.parameters():
        parameter.data *= 4
    windows = Windows.of(torch.randn(1, 200, 4), 3)
    assert deepshap.importance(network, windows).min() > 0
    rules = deepshap.deep_pytorch
    monkeypatch.setitem(rules.op_handler, "Pointwise", rules.passthrough)
    with pytest.raises(CausalmintError, match="do not add up"):
        deepshap.importance(network, windows)


@pytest.mark.parametrize("shared", [False, True])
def test_the_flow_learns_each_shape_through_gaps_and_shares_only_if_asked(shared):
    rng = np.random.default_rng(0)
    normal = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 20_000)
    errors = np.c_[normal[:, 0], np.exp(0.6 * normal[:, 1]) - 1, rng.standard_t(3, 20_000)]
    expected = np.quantile(errors, LEVELS, axis=0)
    errors[rng.random(errors.shape) < 0.3] = np.nan
    torch.manual_seed(0)
    noise = (
        fit_noise(torch.tensor(errors).float(), shared)(torch.randn(100_000, 3)).detach().numpy()
    )
    np.testing.assert_allclose(np.quantile(noise, LEVELS, axis=0), expected, atol=0.05, rtol=0.08)
    correlation = np.corrcoef(noise[:, 0], np.log(noise[:, 1] + 1))[0, 1]
    assert correlation == pytest.approx(0.7 if shared else 0, abs=0.03)


def test_slow_learning_of_idle_inputs_leaves_an_ordinary_network():
    torch.manual_seed(0)
    network, window = Network(Shape(5, LAGS, 4, 2, clocks=2)), torch.randn(7, LAGS, 7)
    torch.nn.init.normal_(network.linear)
    gains = torch.rand(5, 5).fill_diagonal_(1)
    trained = network(window, gains)
    assert not torch.allclose(network(window).mean, trained.mean)
    network.absorb(gains)
    torch.testing.assert_close(network(window), trained)
