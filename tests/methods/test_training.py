"""The networks' shared loop stops without the truth, and their filling of gaps helps."""

import numpy as np
import pytest
import torch

from causalmint import CausalmintError, methods
from causalmint.methods import training
from causalmint.methods.series import sampled_graphs
from causalmint.methods.series.acyclicity import cyclicity
from causalmint.methods.series.cuts import MaskedPerceptrons
from causalmint.methods.training import Model, train

TAKE_GAPS = ["cuts", "cuts_plus", "ngm", "lccm"]


class Scripted(Model):
    """Its held-out loss follows a script, and it records the rows that it was shown."""

    rows = 500

    def __init__(self, slope):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.slope = slope
        self.updates = 0
        self.seen = {True: set(), False: set()}

    def loss(self, rows):
        self.seen[self.training] |= set(rows.tolist())
        self.updates += self.training
        return 0 * self.weight.sum() + self.slope * self.updates


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(("slope", "updates"), [(-1, 48), (0, 24), (1, 24)])
def test_each_stage_ends_once_the_held_out_loss_stops_falling(slope, updates):
    model = train(lambda: Scripted(slope), updates=48, batch=50, rate=0.1, seed=0)
    assert model.updates == updates
    assert model.progress > 0.75
    assert (len(model.seen[True]), len(model.seen[False])) == (450, 50)
    assert not model.seen[True] & model.seen[False]


def test_more_updates_do_not_put_off_the_stop():
    model = train(lambda: Scripted(slope=1), updates=100_000, batch=50, rate=0.1, seed=0)
    assert model.updates == 300


def test_training_leaves_the_caller_s_random_numbers_and_needs_no_grad_mode():
    state = torch.get_rng_state()
    with torch.no_grad():
        methods.cuts(noise(40, 2), updates=2)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("name", "value"),
    [("updates", 0), ("hidden", 2.5), ("seed", None), ("rate", np.nan), ("penalty", -1)],
)
def test_a_setting_that_is_no_fitting_number_is_refused(name, value):
    with pytest.raises(CausalmintError, match=f"{name} should be a"):
        methods.clstm(noise(40, 2), **{name: value})


def test_a_loss_that_is_not_finite_is_an_error():
    with pytest.raises(CausalmintError, match="diverged"):
        train(lambda: Scripted(np.inf), updates=1, batch=50, rate=0.1, seed=0)


@pytest.mark.parametrize("device", ["gpu", "cuda"])
def test_a_misspelt_or_absent_device_is_refused_by_its_variable(device, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CAUSALMINT_DEVICE", device)
    with pytest.raises(CausalmintError, match="CAUSALMINT_DEVICE"):
        methods.clstm(noise(40, 2))


@pytest.mark.parametrize("name", TAKE_GAPS)
def test_a_gap_is_nan_or_a_mask_and_what_lies_under_the_mask_is_not_read(name):
    method = getattr(methods, name)
    x = noise(60, 3)
    missing = np.random.default_rng(1).random(x.shape) < 0.3
    expected = method(np.where(missing, np.nan, x), updates=8)
    np.testing.assert_equal(method(x + 99 * missing, updates=8, missing=missing), expected)
    assert all(np.isfinite(part).all() for part in expected.values())
    with pytest.raises(CausalmintError, match="true or false for each value"):
        method(x, missing=missing[1:])


@pytest.mark.parametrize(("rate", "is_better"), [(sampled_graphs.FILLING_RATE, True), (0, False)])
def test_gaps_move_towards_the_truth_and_measured_values_stay(rate, is_better, monkeypatch):
    monkeypatch.setattr(sampled_graphs, "FILLING_RATE", rate)
    x = noise(1, 400, 2)
    x[:, 1:, 1] = x[:, :-1, 0]
    is_gap = np.zeros(x.shape, bool)
    is_gap[:, 3::3, 1] = True

    def build():
        return MaskedPerceptrons(np.where(is_gap, np.nan, x), 1, 8, penalty=1, graph_rate=0.1)

    values = train(build, updates=150, batch=64, rate=0.03, seed=0).values.numpy()[None]
    np.testing.assert_array_equal(values[~is_gap], build().values.numpy()[None][~is_gap])
    assert (np.corrcoef(values[is_gap], x[is_gap])[0, 1] > 0.9) == is_better


def test_cyclicity_is_zero_only_without_a_cycle():
    chain = torch.ones(3).diag(1)
    assert cyclicity(chain) == 0
    assert cyclicity(chain + torch.ones(1).diag(-3)) > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nts_notears", "rhino"])
def test_nonlinear_edges_within_a_step_are_oriented(name):
    x = noise(1500, 4) * [1, 0.3, 1, 0.3]
    x[:, 1] += 2 * np.abs(x[:, 2])
    x[:, 3] += x[:, 0] ** 2
    graph = getattr(methods, name)(x, lags=1)["graph"] & ~np.eye(4, dtype=bool)
    assert np.argwhere(graph).tolist() == [[0, 3], [2, 1]]


@pytest.mark.slow
def test_rhino_finds_a_cause_that_moves_only_the_noise():
    x = noise(2000, 3)
    x[1:, 2] *= np.exp(0.7 * x[:-1, 1])
    graph = methods.rhino(x, lags=1)["graph"] & ~np.eye(3, dtype=bool)
    assert np.argwhere(graph).tolist() == [[1, 2]]


class MovedError(Exception):
    """The model has been through a step on another device."""


@pytest.mark.slow
@pytest.mark.parametrize("name", [*TAKE_GAPS, "clstm", "esru", "nts_notears", "tcdf", "scgl"])
def test_a_step_mixes_no_devices(name, monkeypatch):
    """The device `meta` refuses tensors of the CPU, as a GPU would. Rhino's spline needs data."""

    def step(model, device, batch, rate):
        model.progress = 0.5
        loss = model.loss(torch.arange(5, device=device)) + model.penalty()
        raise MovedError(loss.device.type)

    monkeypatch.setattr(training, "choose_device", lambda *wanted: "meta")
    monkeypatch.setattr(training, "_Trainer", step)
    x = noise(40, 3)
    if name in TAKE_GAPS:
        x[5, 1] = np.nan
    with pytest.raises(MovedError, match="meta"):
        getattr(methods, name)(x)
