"""One set of laws for every backbone and every kind of sharing."""

import itertools

import numpy as np
import pytest
import torch
import xarray as xr

import processes
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime import deepshap
from causalmint.generators.causaltime.core.backbones import Recurrence, Shape
from causalmint.generators.causaltime.core.network import fold_masks, untrained_network
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.generate import generate
from causalmint.generators.causaltime.mechanism import mechanism
from causalmint.generators.causaltime.params import ModelParams, SampleParams
from causalmint.tasks.graph.certificate import certify_series

BACKBONES = ["mlp", "lstm", "transformer"]
DESIGNS = list(itertools.product(BACKBONES, ["none", "encoder", "decoder"]))
PARENTS = torch.tensor([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 0], [1, 1, 0, 1]]).bool()
every_design = pytest.mark.parametrize(("backbone", "sharing"), DESIGNS)


def random_network(backbone, sharing="none", layers=2, parents=PARENTS, clocks=2):
    torch.manual_seed(0)
    shape = Shape(4, 3, 8, layers, clocks, backbone=backbone, sharing=sharing)
    network = untrained_network(shape, Windows.of(torch.randn(1, 200, 4), 3), parents)
    for parameter in network.parameters():
        parameter.data.normal_(std=0.3)
    return network


@every_design
def test_every_part_of_a_prediction_reads_its_parents_at_every_lag_and_nothing_else(
    backbone, sharing
):
    network = random_network(backbone, sharing)
    window = torch.randn(5, 3, 6)
    before = torch.stack(network(window))
    expected = torch.cat([PARENTS, torch.ones(2, 4).bool()])
    for lag, cause in itertools.product(range(3), range(6)):
        changed = window.clone()
        changed[1:, lag, cause] += 1
        moved = torch.stack(network(changed)) != before
        assert (moved.any(dim=1) == expected[cause]).all()
        assert not moved[:, 0].any()


@every_design
def test_it_is_the_same_function_when_trained_saved_and_explained(backbone, sharing):
    network = random_network(backbone, sharing)
    window = torch.randn(5, 3, 6)
    trained = network(window)
    explainable = deepshap.Explainable(network)
    changes = explainable.changes(explainable.features(window)).float()
    torch.testing.assert_close(window[:, -1, :4] + changes * network.usual_step, trained.median)
    fold_masks(network)
    with torch.no_grad():
        torch.testing.assert_close(network(window), trained)


@every_design
def test_the_shared_part_has_one_set_of_weights_and_all_weights_learn(backbone, sharing):
    network = random_network(backbone, sharing)
    torch.stack(network(torch.randn(5, 3, 6))).square().sum().backward()
    for name, parameter in network.named_parameters():
        part = {"encoder": "encoder", "linear": "linear"}.get(name.partition(".")[0], "decoder")
        assert parameter.shape[name.endswith("recurrent")] == (1 if part == sharing else 4), name
        assert parameter.grad.any(), name


@pytest.mark.parametrize("backbone", BACKBONES)
def test_importance_is_zero_for_what_is_not_read(backbone, monkeypatch):
    monkeypatch.setattr(deepshap, "ROUNDS", 2)
    network = random_network(backbone, clocks=0)
    windows = Windows.of(torch.randn(1, 99, 4), 3)
    assert np.array_equal(deepshap.importance(network, windows) > 0, PARENTS)


@pytest.mark.parametrize("backbone", ["mlp", "lstm"])
def test_the_additivity_check_is_on_and_needs_our_rule(backbone, monkeypatch):
    rules = deepshap.deep_pytorch
    monkeypatch.setitem(rules.op_handler, "Pointwise", rules.passthrough)
    network = random_network(backbone, parents=None, clocks=0)
    with pytest.raises(CausalmintError, match="do not add up"):
        deepshap.importance(network, Windows.of(torch.randn(1, 200, 4), 3))


@pytest.mark.parametrize("layers", [1, 2])
def test_the_batched_lstm_is_one_torch_lstm_for_each_variable(layers):
    encoder = random_network("lstm", layers=layers).encoder
    steps = torch.randn(3, 10, 6)
    matrix = encoder.reader.matrix()
    ours = encoder(steps, matrix)
    readers = [encoder.reader, *encoder.deeper]
    order = torch.arange(32).view(4, 8)[[0, 1, 3, 2]].flatten()  # torch puts the output gate last
    for i in range(4):
        lstm = torch.nn.LSTM(10, 8, layers).requires_grad_(False)
        for depth, (reader, weights) in enumerate(zip(readers, lstm.all_weights, strict=True)):
            inputs = reader.weight[i] if depth else matrix[i]
            values = [inputs, encoder.recurrent[depth, i], reader.bias[i, :, 0], torch.zeros(32)]
            for theirs, value in zip(weights, values, strict=True):
                theirs.copy_(value.detach()[order])
        torch.testing.assert_close(ours[i].T, lstm(steps.mT)[0][-1])


@pytest.mark.parametrize("lags", [1, 3])
def test_the_lstms_own_backward_pass_is_its_derivative(lags):
    torch.manual_seed(0)
    inputs = [torch.randn(size).double().requires_grad_() for size in [(2, 8, lags, 2), (2, 8, 2)]]
    assert torch.autograd.gradcheck(Recurrence.apply, inputs)


@pytest.mark.slow
@every_design
def test_it_learns_a_known_graph_and_is_certified(backbone, sharing, monkeypatch):
    monkeypatch.setattr(deepshap, "ROUNDS", 3)
    real = xr.Dataset(
        {"x": (("episode", "time", "variable"), processes.simulate(2000)[None])},
        coords={"variable": processes.NAMES},
    )
    params = ModelParams(
        mode="residual" if sharing == "decoder" else "direct",
        graph={"method": "deepshap", "density": 0.3},
        lags=2,
        network={"backbone": backbone, "sharing": sharing, "hidden": 16},
        training={"epochs": 10 if sharing == "encoder" else 4, "learning_rate": 0.03},
        refinement={"updates": 3, "settling": 0},
    )
    model = fit(params, real, "cpu")
    generated = generate(SampleParams(count=20, length=10), model, real, "cpu")
    data = xr.merge([generated.coordinates, *generated.parts()]).isel(task=0)
    certificate = certify_series(data, mechanism(model, "cpu", 0), generated.sampling)
    assert certificate.edges == data["lagged_graph"].sum()
    assert data["graph"].values[:6, :6][processes.GRAPH].all()
    assert model.description["held_out_error"][0] < 0.8
    assert ("Gradient" in model.description["explainer"]) == (backbone == "transformer")
