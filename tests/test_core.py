"""The numeric core against its equations."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime import saved
from causalmint.generators.causaltime.core import graphs
from causalmint.generators.causaltime.core.draws import normal_draws, start_positions
from causalmint.generators.causaltime.core.marginals import fit_marginals
from causalmint.generators.causaltime.core.network import Network, Shape
from causalmint.generators.causaltime.core.training import Predictor, _loss, sampled_windows
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.store.models import read_model

NAN = float("nan")


def random_network(layers=1):
    torch.manual_seed(0)
    network = Network(Shape(4, 3, 5, layers)).requires_grad_(False)
    for parameter in network.parameters():
        parameter.normal_(std=0.4)
    return network


@pytest.mark.parametrize("layers", [1, 2])
def test_the_batched_layers_are_one_torch_lstm_for_each_variable(layers):
    network, steps = random_network(layers), torch.randn(3, 6, 8)
    sequence = [step.T.expand(4, -1, -1) for step in steps]
    for layer in network.layers:
        sequence = layer(sequence)
    order = torch.arange(20).view(4, 5)[[0, 1, 3, 2]].flatten()  # torch puts the output gate last
    for i in range(4):
        lstm = torch.nn.LSTM(8, 5, layers).requires_grad_(False)
        for layer, weights in zip(network.layers, lstm.all_weights, strict=True):
            ours = [layer.input[i], layer.recurrent[i], layer.bias[i, :, 0], torch.zeros(20)]
            for theirs, value in zip(weights, ours, strict=True):
                theirs.copy_(value[order])
        torch.testing.assert_close(sequence[-1][i].T, lstm(steps)[0][-1])


def test_masking_the_weights_is_masking_the_input():
    network, window = random_network(2), torch.randn(6, 3, 4)
    parents = (torch.rand(4, 4) < 0.4) | torch.eye(4).bool()
    assert not torch.equal(parents, parents.T)
    for i in range(4):
        for ours, literal in zip(
            network(window, parents), network(window * parents[:, i]), strict=True
        ):
            torch.testing.assert_close(ours[:, i], literal[:, i])


def test_causal_and_residual_terms_add_up_to_the_whole_prediction(built):
    generator, _ = saved.unpack(read_model(built.root / "data/toy/model"), "cpu")
    torch.manual_seed(0)
    states = generator.run(torch.randn(20, 3, 6), draws := torch.randn(20, 4, 6))
    window = generator.marginals.encode(states[:, :3, :6])
    noise = generator.network(window, generator.parents).scale * generator.noise(draws[:, 3])
    expected = generator.marginals.decode(generator.network(window).mean + noise)
    torch.testing.assert_close(states[:, 3, :6], expected, atol=1e-4, rtol=1e-6)
    assert states[:, :, 6:].abs().mean() > 1e-3


def test_gaps_are_filled_from_the_past_of_the_same_episode_and_are_never_targets():
    episodes = torch.tensor([[1, 2, 3, NAN, 5, 6, 7], [NAN, 8, 9, NAN, NAN, NAN, NAN]])
    windows = Windows.of(episodes[..., None], lags=1)
    assert windows.filled[:, 0].tolist() == [1, 2, 3, 3, 5, 6, 7, 0, 8, 9]
    assert windows.filled[windows.targets()].tolist() == [2, 3, 6, 7, 9]


@pytest.mark.parametrize("mode", ["residual", "direct"])
def test_only_targets_enter_the_loss(mode):
    predictor = Predictor(Network(Shape(2, 3, 4, 1)), torch.eye(2).bool(), mode)
    window, actual, targets = torch.randn(2, 3, 2), torch.randn(2, 2), torch.eye(2).bool()
    loss = _loss(predictor, window, actual, targets)
    assert _loss(predictor, window, actual + ~targets, targets) == loss
    assert _loss(predictor, window, actual + targets, targets) != loss


def test_held_out_episodes_are_ones_with_windows():
    z = torch.randn(12, 30, 2)
    z[[2, 7], 3:] = torch.nan
    assert len(Windows.of(z, 3).split()[1]) == 2 * 27


def test_a_variable_seen_every_other_step_keeps_its_targets():
    series = torch.arange(10.0).repeat(2, 1).T[None].clone()
    series[0, 1::2, 1] = NAN
    assert Windows.of(series, lags=1).targets().sum(0).tolist() == [9, 4]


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
    predictor, windows = Predictor(random_network()), Windows.of(torch.randn(1, 300, 4), 3)
    rows = windows.rows()[10:210]
    real, own = windows.before(rows), windows.before(rows - 3)
    for _ in range(3):
        own = torch.cat([own[:, 1:], predictor(own)[0].mean[:, None]], 1)
    assert torch.equal(sampled_windows(predictor, windows, rows, 0.0), real)
    torch.testing.assert_close(sampled_windows(predictor, windows, rows, 1.0), own)
    replaced = (sampled_windows(predictor, windows, rows, 0.25) != real).any(dim=2)
    assert replaced.sum(0).tolist() == [50, 50, 50]


@pytest.mark.parametrize("transform", ["standard", "normal_scores"])
@given(seed=st.integers(0, 99), offset=st.sampled_from([0, 1e3]), decimals=st.integers(0, 3))
def test_marginals_are_monotone_and_invertible(transform, seed, offset, decimals):
    real = offset + np.random.default_rng(seed).gamma([0.7, 5], 2, (300, 2)).round(decimals)
    marginals = fit_marginals(real, [transform] * real.shape[-1])
    x = torch.tensor(np.sort(real, axis=0))
    assert (marginals.encode(x).diff(dim=0) >= 0).all()
    torch.testing.assert_close(
        marginals.decode(marginals.encode(x)), x.float(), atol=1e-4, rtol=1e-6
    )
    far = marginals.decode(torch.tensor([[-30.0, -30], [30, 30]]))
    assert torch.equal(far, x[[0, -1]].float()) == (transform == "normal_scores")


def test_a_samples_noise_depends_on_the_seed_and_its_number_alone():
    draws = normal_draws(7, range(6), 2000, 3)
    assert torch.equal(normal_draws(7, [4], 10, 3)[0], draws[4, :10])
    others = [draws[3], normal_draws(8, [4], 2000, 3)[0], draws[4].roll(1, 0)]
    correlation = torch.corrcoef(torch.stack([draws[4], *others]).flatten(1))
    assert correlation[0, 1:].abs().max() < 0.05
    assert float(draws.std()) == pytest.approx(1, abs=0.02)


def test_the_noise_of_released_data_never_changes():
    assert normal_draws(0, [1], 1, 2).flatten().tolist() == pytest.approx(
        [0.22543, 0.913337], abs=1e-6
    )
    assert start_positions(0, [1], 1)[0].tolist() == pytest.approx([0.945317], abs=1e-6)


def test_the_strongest_edges_are_kept_and_a_column_can_be_kept_short_of_full():
    importance = np.array([[0, 9, 1], [2, 0, 3], [4, 8, 0.0]])
    assert graphs.strongest(importance, 1 / 3, False).tolist() == [[1, 1, 0], [0, 1, 0], [0, 1, 1]]
    assert graphs.strongest(importance, 1 / 3, True).tolist() == [[1, 1, 0], [0, 1, 0], [1, 0, 1]]


def test_distances_are_along_the_earth():
    # A degree of longitude at 60 degrees north is 55.6 km, here across the date line.
    places = np.array([60.0, 60]), np.array([179.5, -179.5])
    assert graphs.within(*places, 55.7).all()
    assert graphs.within(*places, 55.5).tolist() == [[1, 0], [0, 1]]
