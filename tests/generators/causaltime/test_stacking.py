"""Graphs that are fitted together get what they would get alone, and nothing of each other's."""

import copy

import numpy as np
import pytest
import torch

import processes
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core import fitting
from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.bias import correct_bias
from causalmint.generators.causaltime.core.critics import LongCritic, ShortCritic
from causalmint.generators.causaltime.core.lagged_network import trainable_network
from causalmint.generators.causaltime.core.lags import Spans
from causalmint.generators.causaltime.core.marginals import fit_marginals
from causalmint.generators.causaltime.core.network import LOG_SCALE, Predictor, fold_masks
from causalmint.generators.causaltime.core.stacking import (
    StackedCritic,
    StackedNetwork,
    StackedNoise,
)
from causalmint.generators.causaltime.core.training import Schedule, train
from causalmint.generators.causaltime.core.transition import CausalTime, Noise
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.model import unpack
from causalmint.generators.causaltime.params import ModelParams
from fitting import source

X = processes.simulate(300)[None, :, :4]
MARGINALS = fit_marginals(X, ["standard"] * 4)
REAL = Windows.of(MARGINALS.encode(torch.tensor(X)), lags=2)
SHAPE = Shape(4, lags=2, hidden=4, layers=2)
# They are (lag, cause, effect), and give the graphs different widths and depths within a step.
EDGES = [[], [(0, 0, 1), (0, 1, 2), (2, 3, 2)], [(1, 2, 0), (2, 2, 0)]]


def graph_of(edges):
    graph = torch.tensor(Spans(REAL, width=1).own_pasts)
    for edge in edges:
        graph[edge] = True
    return graph


def networks():
    torch.manual_seed(0)
    return [trainable_network(SHAPE, REAL, graph_of(edges)) for edges in EDGES]


def trained(network, learning_rate):
    torch.manual_seed(1)
    train(Predictor(network), REAL, Schedule(4, 32, learning_rate, 0.0), "")
    return network


@pytest.mark.parametrize("learning_rate", [0.01, 0.1])
def test_each_stacked_network_learns_the_weights_that_it_learns_alone(learning_rate):
    """At the higher rate, gradients are clipped and the graphs' best epochs differ."""
    together = networks()
    trained(StackedNetwork(together), learning_rate).copy_to(together)
    for network, untrained in zip(together, networks(), strict=True):
        assert not torch.equal(network.output.weight, untrained.output.weight)
        alone = trained(untrained, learning_rate)
        torch.testing.assert_close(network.state_dict(), alone.state_dict(), atol=2e-3, rtol=0)


@pytest.mark.slow
def test_refinement_reaches_each_graph_whatever_the_others_are(monkeypatch):
    monkeypatch.setattr("causalmint.generators.causaltime.core.bias.STEPS_PER_ROUND", 4)
    monkeypatch.setattr("causalmint.generators.causaltime.core.training.SPLINE_UPDATES", 2)
    refined = fitting.Refinement(updates=5, learning_rate=0.01, settling=1)
    schedule = Schedule(1, 64, 0.01, 0.0)
    fitter = fitting.Fitter(
        REAL, MARGINALS, SHAPE, schedule, "shared", REAL.largest_step(), (), refined
    )
    torch.manual_seed(0)
    start = fitter.fit_lagged_generator(graph_of([]))

    def second_beside(other, refinement=refined):
        torch.manual_seed(0)
        graphs = [graph_of(other), graph_of(EDGES[1])]
        _, second = fitter.briefly(4, refinement).adapt(start, graphs)
        return second.generator.state_dict()

    edges = [(0, 3, 0), (0, 0, 1), (1, 0, 2)]
    second = second_beside(edges)
    # Its effects have no more inputs, so the same random numbers are left for the second graph.
    beside_another = second_beside([(0, 2, 1), (0, 1, 3), (2, 0, 1)])
    torch.testing.assert_close(beside_another, second, atol=1e-6, rtol=0)
    unrefined = second_beside(edges, refined._replace(updates=0, settling=0))
    for name in ("noise.flow", "noise.mixing", "predictor.causal.output.weight"):
        assert (second[name] - unrefined[name]).abs().max() > 1e-3, name


def test_one_graph_that_diverges_stops_the_stack():
    stack = StackedNetwork(networks())
    stack.output.weight.data[-1] = torch.nan
    with pytest.raises(CausalmintError, match="diverged in training"):
        trained(stack, 0.01)


@pytest.mark.parametrize("kind", ["shared", "independent"])
def test_each_row_gets_its_own_graphs_noise(kind):
    torch.manual_seed(0)
    noises = [Noise(4, kind) for _ in range(3)]
    for number, noise in enumerate(noises):
        noise.flow = noise.flow * (1 + number) / 3
        for parameter in noise.parameters():
            parameter.data += 0.1 * torch.randn(parameter.shape)
    stack = StackedNoise(noises)
    copies = [Noise(4, kind) for _ in noises]
    stack.copy_to(copies)
    draws = torch.randn(12, stack.draws)
    for number, noise in enumerate(noises):
        torch.testing.assert_close(stack(draws)[number::3], noise(draws[number::3]))
        torch.testing.assert_close(copies[number].state_dict(), noise.state_dict())


@pytest.mark.parametrize("kind", [ShortCritic, LongCritic])
def test_each_graphs_critic_judges_and_learns_from_its_own_rows_alone(kind):
    torch.manual_seed(0)
    critic = kind(REAL, MARGINALS)
    stack = StackedCritic(critic, graphs=3)
    z = torch.randn(12, critic.steps, 4)
    seen = torch.rand(z.shape) < 0.8
    torch.testing.assert_close(stack(z, seen), critic(z, seen))
    stack(z, seen)[1::3].sum().backward()
    critic(z[1::3], seen[1::3]).sum().backward()
    for stacked, own in zip(stack.parameters(), critic.parameters(), strict=True):
        first, second, third = stacked.grad.chunk(3)
        torch.testing.assert_close(second, own.grad)
        assert not first.any()
        assert not third.any()


@pytest.mark.slow
def test_bias_is_corrected_in_the_graph_that_has_it():
    x = np.random.default_rng(0).normal(size=(1, 1500, 2))
    marginals = fit_marginals(x, ["standard"] * 2)
    real = Windows.of(marginals.encode(torch.tensor(x)), lags=1)
    graph = torch.tensor(Spans(real, width=1).own_pasts)
    sound = trainable_network(Shape(2, lags=1, hidden=2, layers=1), real, graph)
    train(Predictor(sound), real, Schedule(3, 64, 0.05, 0.0), "")
    narrow = copy.deepcopy(sound)
    narrow.linear.bias.data[1, LOG_SCALE] -= 0.4
    noise = Noise(2, "independent")
    noise.largest = real.largest_step()
    stack = StackedNetwork([sound, narrow])
    fold_masks(stack)
    before = stack.linear.bias[:, LOG_SCALE, 0].clone()
    generator = CausalTime(marginals, Predictor(stack), StackedNoise([noise] * 2), graph.any(0))
    correct_bias(generator, real, (), rounds=2)
    widening = (stack.linear.bias[:, LOG_SCALE, 0] - before).detach().view(2, 2)
    np.testing.assert_allclose(widening[1] - widening[0], [0, 0.4], atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("sharing", "stacks"), [("none", [3, 2]), ("decoder", [1] * 5)])
def test_a_suite_is_fitted_in_stacks_and_each_task_keeps_its_graph(sharing, stacks, monkeypatch):
    given = []
    adapt = fitting.Fitter.adapt

    def watched(fitter, start, graphs):
        given.append(graphs)
        return adapt(fitter, start, graphs)

    monkeypatch.setattr(fitting.Fitter, "adapt", watched)
    monkeypatch.setattr("causalmint.generators.causaltime.deepshap.ROUNDS", 1)
    monkeypatch.setitem(fitting.STACKED_VARIABLES, "cpu", 12)
    params = ModelParams(
        graph={"method": "random", "tasks": 5, "density": 0.3},
        lags=2,
        noise_shape="gaussian",
        network={"hidden": 2, "sharing": sharing},
        training={"epochs": 1},
        refinement={"updates": 0, "settling": 0},
        adaptation={"updates": 2, "refinement": {"updates": 2, "settling": 0}},
    )
    model = fit(params, source(X[0]), "cpu")
    assert [len(graphs) for graphs in given] == stacks
    for task, graph in enumerate(graph for graphs in given for graph in graphs):
        generator, _ = unpack(model, task)
        assert torch.equal(generator.lagged_graph(), graph)
