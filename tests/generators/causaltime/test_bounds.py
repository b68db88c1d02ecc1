"""Variables that are rounded, or that have a point mass on a bound as rain has."""

import numpy as np
import pytest
import torch

import processes
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.marginals import BEYOND, MOST_LEVELS, fit_marginals
from causalmint.generators.causaltime.core.readings import Readings
from causalmint.generators.causaltime.mechanism import mechanism
from causalmint.schema.stores import Sampling
from causalmint.tasks.graph.mechanisms import Probes, Steps
from fitting import build, check


def marginals_of(column):
    return fit_marginals(np.asarray(column, dtype=float)[:, None], ["normal_scores"])


@pytest.fixture(scope="module")
def rain():
    """b is zero in 197 steps of 200, and everything causes everything."""
    x = processes.simulate(4000)[:, :3]
    x[:, 1] = (x[:, 1] - np.quantile(x[:, 1], 0.985)).clip(0)
    return build(x, graph={"method": "deepshap", "density": 0.99}, training={"epochs": 12})


def test_a_variable_that_is_nearly_always_zero_is_so_too(rain):
    assert 0.96 < (rain[0]["x"][..., 1] == 0).mean() < 0.997
    # Its strength on itself needs a probe that is wet both before and after, which is luck.
    assert (rain[0]["strength"].values[~np.eye(3, dtype=bool)] > 0).all()


@pytest.mark.parametrize("array", ["lagged_graph", "confounded"])
def test_what_reaches_it_cannot_be_left_out_though_the_only_probe_is_dry(rain, array):
    data = rain[0].copy(deep=True)
    probes = Probes.of(data, mechanism(rain[1], "cpu", 0), Sampling(seed=0, burn_in=4), count=1)
    assert probes.windows[0, -1, 1] == 0
    assert probes.effects_by_lag(0)[1:, 1].all()
    assert probes.confounded()[0, 1]
    data[array].values[..., 0, 1] = False
    with pytest.raises(CausalmintError, match=r'"a"(, effect| and) "b"'):
        check(data, rain[1])


def test_the_extra_probes_do_not_inflate_its_strength(rain):
    step, sampling = mechanism(rain[1], "cpu", 0), Sampling(seed=0, burn_in=4)
    probes = Probes.of(rain[0], step, sampling)
    wet, share = probes.windows[:, -1, 1] > 0, Steps.of(rain[0], step, sampling).windows[..., -1, 1]
    assert wet.mean() > 0.05
    assert probes.weights[wet].sum() == pytest.approx((share > 0).mean(), rel=0.4)


@pytest.mark.parametrize("decimals", [1, 12])
def test_what_is_likely_to_be_on_a_bound_is_released_on_it(decimals):
    real = np.random.default_rng(0).normal(size=3000).clip(0.5, 1).round(decimals)
    marginals = marginals_of(real)
    for bound in (0.5, 1.0):
        low, high = marginals.censoring_intervals(torch.tensor([[bound]])).flatten().tolist()
        inside = marginals.decode(torch.linspace(low, high, 50)[1:-1, None])
        assert (inside == bound).all()
    assert (marginals.decode(torch.linspace(-3, 3, 999)[:, None]).diff(dim=0) >= 0).all()


def test_the_tail_above_the_most_discrete_levels_stays_monotone():
    marginals = marginals_of([*np.repeat(np.arange(MOST_LEVELS), 20), 140, 150, 200])
    x = marginals.decode(torch.linspace(1, 3.4, 200)[:, None])
    assert (x.diff(dim=0) > 0).all()
    assert marginals.rounded(x).max() > 140


@pytest.mark.parametrize("step", [1, 0.1, 0.25, 1.8, None])
def test_rounding_is_to_the_sources_step_however_sparse_its_values(step):
    real = np.random.default_rng(0).normal(scale=400, size=300)
    real = real if step is None else 32 + step * real.round()
    x = torch.tensor(np.random.default_rng(1).uniform(real.min(), real.max(), (500, 1)))
    expected = x if step is None else 32 + step * ((x - 32) / step).round()
    torch.testing.assert_close(marginals_of(real).rounded(x), expected)


def test_a_computed_column_has_the_marginal_of_its_exact_values():
    exact = np.random.default_rng(0).normal(size=2000).round(1).clip(-2.4, 2.4)
    computed = np.diff(np.cumsum([0, *exact]).round(1))
    assert len(np.unique(computed)) > 2 * len(np.unique(exact))
    expected, found = marginals_of(exact), marginals_of(computed)
    torch.testing.assert_close(found.state_dict(), expected.state_dict())
    torch.testing.assert_close(
        found.censoring_intervals(torch.tensor(computed)[:, None]),
        expected.censoring_intervals(torch.tensor(exact)[:, None]),
    )


@pytest.mark.parametrize("error", [1e-15, 1e-6])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_near_tie_on_a_bound_sends_no_reading_far_out(sign, error):
    real = np.sort(np.random.default_rng(0).normal(size=2000).round(1))
    real[0] = real[1] - error
    real *= sign
    marginals = marginals_of(real)
    clipped = torch.tensor(real)[:, None].clamp(*marginals.bounds)
    assert marginals.censoring_intervals(clipped).abs().max() < BEYOND + 4


@pytest.mark.parametrize(
    "real",
    [
        np.random.default_rng(0).lognormal(sigma=12, size=2000),
        1e9 + np.random.default_rng(0).normal(size=2000),
        np.array([*np.repeat(np.arange(7.0), 5), 1e12]),
    ],
    ids=["skewed", "far from zero", "with an outlier"],
)
def test_values_that_are_merely_close_stay_apart(real):
    assert Readings.of(real).values.tolist() == sorted(real)
