"""The numeric core against its equations."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import johnsonsu, norm

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.clocks import clock_rotation, clock_values
from causalmint.generators.causaltime.core.draws import Draws, Stream
from causalmint.generators.causaltime.core.graphs import (
    distance_graph,
    strongest_edges,
)
from causalmint.generators.causaltime.core.marginals import fit_marginals
from causalmint.generators.causaltime.core.network import Network, Prediction, Predictor
from causalmint.generators.causaltime.core.training import likelihood_loss, sampled_windows
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.model import unpack
from causalmint.generators.causaltime.params import ModelParams, RandomGraphs
from causalmint.generators.causaltime.structure import GraphChooser
from causalmint.io.stores import read_model

NAN = float("nan")


def random_network():
    network = Network(Shape(4, 3, 5, 1)).requires_grad_(False)
    for parameter in network.parameters():
        parameter.normal_(std=0.2)
    return network


def test_causal_and_residual_terms_add_up_to_the_whole_prediction(built):
    generator, _ = unpack(read_model(built.root / "data/toy/model"))
    torch.manual_seed(0)
    draws = torch.randn(20, 4, 6)
    states = generator.run(torch.randn(20, 3, 6), draws)
    window = generator.marginals.encode(states[:, :3, :6])
    predictor = generator.predictor
    whole = predictor.causal(window)._replace(median=predictor.whole(window).median)
    error = generator.noise.error(whole, generator.noise(draws[:, 3]))
    expected = generator.marginals.decode(whole.median + error)
    torch.testing.assert_close(states[:, 3, :6], expected, atol=1e-4, rtol=1e-6)
    assert states[:, :, 6:].abs().mean() > 1e-3


@given(skew=st.floats(-1, 1), tail=st.floats(0.02, 2), width=st.sampled_from([0.02, 1.0]))
def test_the_likelihood_of_an_interval_is_that_of_johnsons_distribution(skew, tail, width):
    prediction = Prediction(*torch.tensor([0.5, 0.3, skew, tail]))
    scale = 0.3 / (tail * np.cosh(skew))
    truth = johnsonsu(-skew / tail, 1 / tail, 0.5 - scale * np.sinh(skew), scale)
    u = torch.linspace(-4, 4, 9)
    values = prediction.median + prediction.error(u)
    np.testing.assert_allclose(values, truth.ppf(norm.cdf(u)), rtol=1e-3, atol=1e-4)
    intervals = torch.stack([values, values + width * (1 + values.abs())])
    expected = -np.log(-np.diff(truth.sf(intervals.double()), axis=0)[0])
    np.testing.assert_allclose(prediction.negative_log_likelihood(intervals), expected, atol=0.01)


def test_gaps_are_filled_from_the_past_of_the_same_episode_and_are_never_targets():
    episodes = torch.tensor([[1, 2, 3, NAN, 5, 6, 7], [NAN, 8, 9, NAN, NAN, NAN, NAN]])
    windows = Windows.of(episodes[..., None], lags=1)
    assert windows.filled[:, 0].tolist() == [1, 2, 3, 3, 5, 6, 7, 0, 8, 9]
    assert windows.filled[windows.targets].tolist() == [2, 3, 6, 7, 9]


@pytest.mark.parametrize("mode", ["residual", "direct"])
def test_only_targets_enter_the_loss(mode):
    whole = random_network() if mode == "residual" else None
    predict = Predictor(random_network(), whole).bind()
    windows = Windows.of(torch.randn(1, 9, 4), 3)
    rows = torch.arange(4, 8)
    window = windows.before(rows)
    windows.targets[rows] = torch.eye(4).bool()
    before = likelihood_loss(predict, window, windows, rows)
    windows.intervals[:, rows] += 1 - torch.eye(4)
    assert likelihood_loss(predict, window, windows, rows) == before
    windows.intervals[:, rows] += torch.eye(4)
    assert likelihood_loss(predict, window, windows, rows) != before


def test_held_out_episodes_are_ones_with_windows():
    z = torch.randn(12, 30, 2)
    z[[2, 7], 3:] = torch.nan
    assert len(Windows.of(z, 3).split()[1]) == 2 * 27


def test_a_variable_seen_every_other_step_keeps_its_targets():
    series = torch.arange(10.0).repeat(2, 1).T[None].clone()
    series[0, 1::2, 1] = NAN
    assert Windows.of(series, lags=1).targets.sum(0).tolist() == [9, 4]


@given(episodes=st.integers(1, 14), steps=st.integers(150, 400), lags=st.integers(1, 6))
def test_windows_stay_in_one_episode_and_validation_shares_no_step(episodes, steps, lags):
    numbered = torch.arange(episodes * steps).float().view(episodes, steps, 1)
    windows = Windows.of(numbered, lags)
    used = []
    for rows in windows.split():
        spans = torch.cat([windows.before(rows), windows.filled[rows, None]], 1)[..., 0].long()
        assert (spans.diff() == 1).all()
        assert (spans[:, 0] // steps == spans[:, -1] // steps).all()
        used.append(set(spans.flatten().tolist()))
    assert not used[0] & used[1]
    assert 0.05 < len(used[1]) / (episodes * steps) < 0.35


@pytest.mark.parametrize(("steps", "message"), [(8, "shorter than its window"), (30, "too short")])
def test_too_few_steps_are_refused(steps, message):
    with pytest.raises(CausalmintError, match=message):
        Windows.of(torch.randn(1, steps, 2), lags=8).split()


def test_scheduled_sampling_feeds_the_network_its_own_predictions():
    predictor = Predictor(random_network())
    windows = Windows.of(torch.randn(1, 300, 4), 3)
    rows = windows.rows()[10:210]
    real = windows.before(rows)
    own = windows.before(rows - 3)
    for _ in range(3):
        own = torch.cat([own[:, 1:], predictor.causal(own).median[:, None]], 1)
    assert torch.equal(sampled_windows(predictor, windows, rows, 0.0), real)
    torch.testing.assert_close(sampled_windows(predictor, windows, rows, 1.0), own)
    replaced = (sampled_windows(predictor, windows, rows, 0.25) != real).any(dim=2)
    assert replaced.sum(0).tolist() == [50, 50, 50]


@pytest.mark.parametrize("transform", ["standard", "normal_scores"])
@given(seed=st.integers(0, 99), offset=st.sampled_from([0, 1e3]), decimals=st.integers(0, 3))
def test_marginals_are_monotone_and_invertible(transform, seed, offset, decimals):
    real = offset + np.random.default_rng(seed).gamma([0.7, 5], 2, (300, 2)).round(decimals)
    marginals = fit_marginals(real, [transform] * real.shape[-1], discrete_levels=False)
    x = torch.tensor(np.sort(real, axis=0))
    assert (marginals.encode(x).diff(dim=0) >= 0).all()
    torch.testing.assert_close(
        marginals.decode(marginals.encode(x)), x.float(), atol=1e-4, rtol=1e-6
    )
    far = marginals.decode(torch.tensor([[-30.0, -30], [30, 30]]))
    assert torch.equal(far, x[[0, -1]].float()) == (transform == "normal_scores")


@given(seed=st.integers(0, 99), unit=st.sampled_from([1, 0.1, 1.8]))
def test_a_variable_with_few_values_stays_near_them_and_no_change_is_lost(seed, unit):
    rng = np.random.default_rng(seed)
    real = np.c_[unit * rng.binomial(6, 0.5, 2000), rng.normal(size=2000)]
    marginals, plain = (fit_marginals(real, ["normal_scores"] * 2, on) for on in (True, False))
    z = torch.linspace(-2, 2, 2001)[:, None].repeat(1, 2)
    x = marginals.decode(z)
    assert (x.diff(dim=0) > 0).all()
    assert x.diff(dim=0).max() < 0.05 * max(unit, 1)
    assert ((x[:, 0] / unit - (x[:, 0] / unit).round()).abs() < 0.1).float().mean() > 0.85
    assert torch.equal(x[:, 1], plain.decode(z)[:, 1])
    assert set(marginals.rounded(x)[:, 0].tolist()) <= set(real[:, 0])
    values = torch.tensor(real)
    low, high = marginals.censoring_intervals(values)
    assert ((low <= marginals.encode(values)) & (marginals.encode(values) <= high)).all()


def noise(seed, task, samples, steps):
    return Draws(seed, task, samples).normal(Stream.NOISE, steps, 3)


def test_a_samples_noise_depends_on_the_seed_and_its_place_alone():
    draws = noise(7, 0, range(6), 50_000)
    assert torch.equal(noise(7, 0, [4], 10)[0], draws[4, :10])
    others = [noise(8, 0, [4], 50_000)[0], noise(7, 1, [4], 50_000)[0], draws[4].roll(1, 0)]
    correlation = torch.corrcoef(torch.stack([draws[4], draws[3], *others]).flatten(1))
    assert correlation[0, 1:].abs().max() < 0.02
    assert float(draws.std()) == pytest.approx(1, abs=0.02)


def test_the_noise_of_released_data_never_changes():
    assert noise(0, 0, [1], 1).flatten().tolist() == pytest.approx(
        [0.830556, -0.286821, 1.037803], abs=1e-6
    )


def test_the_rotation_takes_the_clocks_one_step_on():
    now, later = clock_values([24, 7.5], torch.tensor([5, 6]))
    torch.testing.assert_close(now @ clock_rotation([24, 7.5]), later)


def test_diversity_passes_over_a_cause_that_repeats_another():
    importance = np.zeros((4, 4))
    importance[1:, 0] = 10, 9, 5
    correlation = np.eye(4)
    correlation[1, 2] = correlation[2, 1] = 0.99
    chosen = [strongest_edges(importance, 2 / 12, False, correlation, d)[:, 0] for d in (0, 0.3)]
    assert np.array(chosen).tolist() == [[1, 1, 1, 0], [1, 1, 0, 1]]


def test_edges_are_drawn_in_proportion_to_their_importance_and_graphs_differ():
    importance = np.array([[9, 1, 2], [3, 9, 0.5], [2, 1.5, 9]])
    chooser = GraphChooser(ModelParams(), Windows.of(torch.randn(1, 30, 3), lags=1))

    def draw(count):
        rule = RandomGraphs(method="random", tasks=count, density=1 / 6)
        return np.any(chooser.random(rule, importance), axis=1)

    shares = np.mean([draw(1)[0] for _ in range(2000)], 0)
    np.testing.assert_allclose(shares, np.where(np.eye(3), 1, importance / 10), atol=0.03)
    assert len(np.unique(draw(6), axis=0)) == 6
    with pytest.raises(CausalmintError, match="Only 6 different graphs"):
        draw(7)


def test_the_strongest_edges_are_kept_and_a_column_can_be_kept_short_of_full():
    importance = np.array([[0, 9, 1], [2, 0, 3], [4, 8, 0.0]])
    assert strongest_edges(importance, 1 / 3, False).tolist() == [[1, 1, 0], [0, 1, 0], [0, 1, 1]]
    assert strongest_edges(importance, 1 / 3, True).tolist() == [[1, 1, 0], [0, 1, 0], [1, 0, 1]]


def test_distances_are_along_the_earth():
    # A degree of longitude at 60 degrees north is 55.6 km, here across the date line.
    places = np.array([60.0, 60]), np.array([179.5, -179.5])
    assert distance_graph(*places, 55.7).all()
    assert distance_graph(*places, 55.5).tolist() == [[1, 0], [0, 1]]
