"""Same-step edges, own lags, hidden drivers and regimes are fitted, and held to the certificate."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr
from pydantic import ValidationError
from scipy.signal import lfilter

import processes
from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.audit import claims
from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.lagged_network import trainable_network
from causalmint.generators.causaltime.core.lags import GrowingGraph, Spans
from causalmint.generators.causaltime.core.network import fold_masks
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.causaltime.fit import fit
from causalmint.generators.causaltime.generate import generate
from causalmint.generators.causaltime.mechanism import GeneratorMechanism, mechanism
from causalmint.generators.causaltime.params import CausalTimeParams, ModelParams, SampleParams
from causalmint.generators.causaltime.replay import redraw
from causalmint.generators.causaltime.structure import GraphChooser
from causalmint.tasks.graph.certificate import certify_series
from fitting import UNREFINED, source

LAGS = 3
QUICK = {
    "graph": {"method": "matrix"},
    "lags": LAGS,
    "noise": "independent",
    "noise_shape": "gaussian",
    "training": {"epochs": 1, "batch_size": 64},
    "refinement": UNREFINED,
}
ALL_FEATURES = {
    "same_step": 0.5,
    "edge_lags": 2,
    "drivers": 1,
    "regimes": {"count": 2},
    "clocks": {"day": 24},
}
SAMPLE = SampleParams(count=4, length=24, counterfactual={}, measured={"noise": 0.1})


def with_graph(x, edges):
    matrix = np.zeros((x.shape[1],) * 2, dtype=bool)
    for cause, effect in edges:
        matrix[cause, effect] = True
    real = source(x).assign(matrix=(("cause", "effect"), matrix))
    return real.assign_coords(origin=("episode", [0.0]))


def build(real, sample=SAMPLE, **model):
    """Return one task's data, and its model with any hidden drivers, as a release holds them."""
    fitted = fit(ModelParams(**QUICK | model), real, "cpu")
    generated = generate(sample, fitted, real, "cpu")
    data = xr.merge([generated.coordinates, *generated.parts()])
    if "hidden" in data:
        fitted = replace(fitted, hidden=xr.Dataset({"hidden": data["hidden"].variable}))
    return data.drop_vars("hidden", errors="ignore").isel(task=0), fitted


def certify(data, model, sample=SAMPLE):
    return certify_series(data, mechanism(model, "cpu", 0), sample.sampling(LAGS))


@pytest.fixture(scope="module")
def built():
    """The variables a, b and c have a slow cause in common."""
    slow = lfilter([0.5], [1, -0.95], np.random.default_rng(0).normal(size=400))
    x = processes.simulate(400) + np.outer(slow, [1, 1, 1, 0, 0, 0])
    return build(with_graph(x, processes.EDGES), **ALL_FEATURES)


@pytest.fixture
def data(built):
    return built[0].copy(deep=True)


@pytest.fixture
def model(built):
    return built[1]


def set_edge(data, cause, effect, lags):
    """Give an edge other lags in the first regime, and make the other arrays of graphs agree."""
    by_regime = data["regime_lagged_graph"].values
    by_regime[0, :, cause, effect] = np.isin(np.arange(LAGS + 1), lags)
    data["regime_graph"][:] = by_regime.any(axis=1)
    data["lagged_graph"][:] = by_regime.any(axis=0)
    data["graph"][:] = by_regime.any(axis=(0, 1))


def test_all_features_together_are_certified(data, model):
    certificate = certify(data, model)
    assert certificate.edges == data["regime_lagged_graph"].sum()
    assert certificate.replayed_values == 2 * data["x"].size

    lagged = data["lagged_graph"].values[:, :6, :6]
    assert (lagged.any(axis=0) == processes.GRAPH).all()
    assert lagged[0].sum() == 4
    assert set(lagged.sum(axis=0)[processes.GRAPH & ~np.eye(6, dtype=bool)]) == {2}
    assert np.argwhere(np.triu(data["confounded"].values)).tolist() == [[0, 1], [0, 2], [1, 2]]
    first, second = data["regime_graph"].values
    assert (first & ~second).any()
    assert (second & ~first).any()
    assert data["variable"].values.tolist() == [*processes.NAMES, "day_sin", "day_cos"]


@pytest.mark.parametrize(
    ("cause", "effect", "message"),
    [(4, 1, 'cause "e", effect "b", lag 0: .* no such edge'), (1, 1, '"b" depends on itself')],
)
def test_a_leak_within_a_step_is_caught(data, model, monkeypatch, cause, effect, message):
    honest = GeneratorMechanism.step

    def leaky(self, history, noise, current):
        values = honest(self, history, noise, current)
        values[:, effect] += 1e-5 * current[:, cause]
        return values

    monkeypatch.setattr(GeneratorMechanism, "step", leaky)
    with pytest.raises(CausalmintError, match=message):
        certify(data, model)


def test_a_reversed_same_step_edge_is_caught(data, model):
    cause, effect = np.argwhere(data["regime_lagged_graph"].values[0, 0])[0]
    set_edge(data, cause, effect, lags=[1])
    set_edge(data, effect, cause, lags=[0])
    with pytest.raises(CausalmintError) as error:
        certify(data, model)
    one, other = processes.NAMES[cause], processes.NAMES[effect]
    assert f'"{one}", effect "{other}", lag 0: regime_lagged_graph has no such' in str(error.value)
    assert f'"{other}", effect "{one}", lag 0: regime_lagged_graph has this' in str(error.value)


def test_a_wrong_lag_is_caught(data, model):
    cause, effect = np.argwhere(data["regime_lagged_graph"].values[0, 0])[0]
    set_edge(data, cause, effect, lags=[0, 1, 2])
    with pytest.raises(CausalmintError, match="lag 2: regime_lagged_graph has this edge, but"):
        certify(data, model)


def test_an_unlisted_hidden_driver_is_caught(data, model):
    data["confounded"][:] = False
    with pytest.raises(CausalmintError, match='"a" and "b" share noise or hidden driver, but'):
        certify(data, model)


def test_a_driver_must_be_kept_and_must_replay(data, model):
    with pytest.raises(CausalmintError, match="lacks the hidden drivers"):
        certify(data, replace(model, hidden=None))
    with pytest.raises(CausalmintError, match="not finite, or not those of x"):
        certify(data, replace(model, hidden=model.hidden.isel(step=slice(1, None))))
    altered = model.hidden.copy(deep=True)
    altered["hidden"][0, 2, -1] += 0.01  # No released step reads the last one.
    with pytest.raises(CausalmintError, match='Sample 2, step 23, "hidden 0"'):
        certify(data, replace(model, hidden=altered))


def test_an_audit_holds_drivers_and_regimes_to_the_recipe_and_the_seed(data, model):
    entry = CausalTimeParams(
        kind="causaltime",
        source={"files": [{"path": "table.csv"}], "matrix": {"path": "graph.csv"}},
        model=QUICK | ALL_FEATURES,
        sample=SAMPLE,
    )
    store = data.expand_dims("task")
    assert not claims(entry, model, store, same_numpy=True).verdict.faults
    assert not redraw(entry, model, store).faults
    smuggled = replace(model, hidden=model.hidden.assign(more=model.hidden["hidden"]))
    assert "nothing else" in claims(entry, smuggled, store, same_numpy=True).verdict.faults[0]
    moved = store.assign(active_regime=store["active_regime"].shift(time=1, fill_value=0))
    assert "do not change where the seed says" in redraw(entry, model, moved).faults[0]
    assert "do not begin" in redraw(entry, replace(model, hidden=model.hidden + 1), store).faults[0]


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_change_point_that_is_one_step_off_is_caught(data, model, shift):
    change = int(data["active_regime"].values.argmax())
    data["active_regime"][:] = np.arange(24) >= change + shift
    with pytest.raises(CausalmintError, match=f"step {min(change, change + shift)}, .* replay"):
        certify(data, model)


def test_regimes_must_be_the_models(data, model):
    with pytest.raises(CausalmintError, match="Regime 0: "):
        certify(data.assign(regime_graph=data["regime_graph"].roll(regime=1)), model)
    with pytest.raises(CausalmintError, match="regimes 0 to 1, in order"):
        certify(data.assign(active_regime=1 - data["active_regime"]), model)
    with pytest.raises(CausalmintError, match="should hold active_regime"):
        certify(data.drop_vars("active_regime"), model)
    first, _ = mechanism(model, "cpu", 0).regimes
    with pytest.raises(CausalmintError, match="holds active_regime, but has one regime"):
        certify_series(data, first, SAMPLE.sampling(LAGS))


def test_a_model_file_with_a_cycle_within_a_step_is_refused(model):
    name = "0.predictor.causal.graph"
    graph = model.weights[name].copy()
    graph[0] |= graph[0].T
    with pytest.raises(CausalmintError, match="have a cycle"):
        mechanism(replace(model, weights=model.weights | {name: graph}), "cpu", 0)
    with pytest.raises(CausalmintError, match="is not the network"):
        mechanism(replace(model, weights=model.weights | {name: graph[1:]}), "cpu", 0)


def delayed(steps=3000):
    """a moves b within the step, and c three steps later. d is a noisy copy of a."""
    a, b, c, d = np.random.default_rng(0).normal(size=(4, steps))
    return np.column_stack([a, b + 0.8 * a, c + 0.8 * np.roll(a, 3), a + 0.1 * d])


def test_lags_are_those_at_which_the_source_depends():
    spans = Spans(Windows.of(torch.tensor(delayed()[None]), lags=4), width=1)
    candidates = np.zeros((4, 4), dtype=bool)
    candidates[0, [1, 2]] = True
    for seed in range(5):
        graph = GrowingGraph(spans, candidates, 1, np.random.default_rng(seed)).add_all()
        assert np.argwhere(graph & candidates).tolist() == [[0, 0, 1], [3, 0, 2]]


def test_a_cause_that_another_makes_redundant_is_held_back():
    spans = Spans(Windows.of(torch.tensor(delayed()[None]), lags=4), width=1)
    growing = GrowingGraph(spans, np.ones((4, 4), dtype=bool), 0, np.random.default_rng(0))
    assert growing.signal()[3, 2] == 1
    growing.add(0, 2)
    assert growing.signal()[3, 2] < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_sum_is_joined_to_its_parts_within_the_step_whatever_their_importance(seed):
    x = np.random.default_rng(seed).normal(size=(1000, 5))
    x[:, 4] = x[:, 2] + x[:, 3] + 0.01 * x[:, 4]
    importance = np.full((5, 5), 0.01)
    importance[:2, :2] = 1
    params = ModelParams(lags=2, same_step=0.5, graph={"method": "deepshap", "density": 0.2})
    chooser = GraphChooser(params, Windows.of(torch.tensor(x[None]), lags=2))
    graph = chooser.strongest(params.graph, importance)
    causes, effects = np.nonzero(graph[0])
    assert (len(set(effects)), {*causes, *effects}) == (1, {2, 3, 4})
    assert graph[1:, [0, 1], [1, 0]].all()


def test_paths_within_a_step_are_short_and_close_no_cycle():
    spans = Spans(Windows.of(torch.tensor(processes.simulate(200)[None]), lags=2), width=None)
    growing = GrowingGraph(spans, np.ones((6, 6), dtype=bool), 30, np.random.default_rng(0))
    same_step = growing.add_all()[0]
    assert np.linalg.matrix_power(same_step, 2).any()
    assert not np.linalg.matrix_power(same_step, 3).any()


def test_an_adapted_network_begins_as_the_shared_one():
    windows = Windows.of(torch.tensor(delayed(200)[None]).float(), lags=2)
    shape = Shape(4, lags=2, hidden=4, layers=1)
    own = torch.tensor(Spans(windows, width=1).own_pasts)
    shared = trainable_network(shape, windows, own)
    shared.linear.weight.data.normal_()
    fold_masks(shared)
    graph = own.clone()
    graph[0, 0, 1] = graph[2, 3, 1] = graph[1, 0, 2] = True
    window = windows.before(windows.rows())
    adapted = trainable_network(shape, windows, graph, shared)
    torch.testing.assert_close(adapted(window), shared(window))


@pytest.mark.slow
@pytest.mark.parametrize("adaptation", [None, {"updates": 150, "refinement": UNREFINED}])
def test_the_effects_are_as_large_as_in_the_source(adaptation):
    real = with_graph(delayed()[:, :3], [(0, 1), (0, 2)])
    settings = {"same_step": 0.5, "edge_lags": 1, "training": {"epochs": 6}}
    data, _ = build(real, SampleParams(count=8, length=200), adaptation=adaptation, **settings)
    a, b, c = np.moveaxis(data["x"].values, 2, 0)
    assert np.mean(a * b) / a.var() == pytest.approx(0.8, abs=0.12)
    assert np.mean(a[:, :-3] * c[:, 3:]) / a.var() == pytest.approx(0.8, abs=0.12)


@pytest.mark.slow
def test_a_driver_carries_the_slow_correlation_that_no_edge_does():
    rng = np.random.default_rng(0)
    slow = lfilter([0.4], [1, -0.97], rng.normal(size=3000))
    x = rng.normal(size=(3000, 4)) + np.outer(slow, [1, 1, 1, 0])

    def correlation(drivers):
        settings = {"drivers": drivers, "edge_lags": 1, "training": {"epochs": 6}}
        data, _ = build(with_graph(x, [(2, 3)]), SampleParams(count=8, length=300), **settings)
        return np.corrcoef(data["x"].values.reshape(-1, 4).T)[0, 1]

    assert abs(correlation(drivers=0)) < 0.25
    assert correlation(drivers=1) == pytest.approx(np.corrcoef(x.T)[0, 1], abs=0.2)


@pytest.mark.slow
def test_each_regime_has_the_mechanism_of_its_part_of_the_source():
    a, b = np.random.default_rng(0).normal(size=(2, 4000))
    x = np.column_stack([a, b + np.repeat([0.8, -0.8], 2000) * np.roll(a, 1)])
    sample = SampleParams(count=8, length=200)
    settings = {"regimes": {"change": "mechanisms"}, "training": {"epochs": 8}}
    data, model = build(with_graph(x, [(0, 1)]), sample, **settings)
    certify(data, model, sample)
    products = (data["x"].sel(variable="a").shift(time=1) * data["x"].sel(variable="b")).mean(
        "sample"
    )
    by_regime = products.groupby(data["active_regime"]).mean().values
    assert by_regime == pytest.approx([0.8, -0.8], abs=0.2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"same_step": 0.3, "mode": "residual"}, "same_step needs mode: direct"),
        ({"edge_lags": 2, "network": {"backbone": "lstm"}}, "edge_lags needs .* mlp"),
        ({"adaptation": {}, "network": {"sharing": "encoder"}}, "no shared encoder"),
        ({"drivers": 1, "lags": 1}, "lags should be 2 or more"),
        ({"regimes": {"count": 6}}, "at least 48 for 6 regimes"),
    ],
)
def test_settings_that_cannot_work_are_refused(model, message):
    with pytest.raises(ValidationError, match=message):
        CausalTimeParams(
            kind="causaltime", source={"files": [{"path": "a.csv"}]}, model=model, sample={}
        )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"drivers": 3}, "4 variables bear at most 2"),
        ({"regimes": {"count": 2}}, "1 edge.*too few to differ between 2 regimes"),
        ({"regimes": {"change": "mechanisms"}}, '"d" is measured too seldom'),
        ({"regimes": {"change": "mechanisms", "count": 8}, "lags": 8}, "A regime's part .* short"),
    ],
)
def test_a_source_that_does_not_bear_a_feature_is_refused(model, message):
    x = delayed(300)
    x[150:, 3] = np.nan
    with pytest.raises(CausalmintError, match=message):
        build(with_graph(x, [(0, 1)]), **model)


def test_no_regime_is_fitted_to_some_of_many_episodes():
    """Such a part can rest on one person, whose level its bias correction would then release."""
    real = with_graph(delayed(40), [(0, 1)]).drop_vars(["x", "origin"])
    real["x"] = ("episode", "time", "variable"), delayed(800).reshape(20, 40, 4)
    with pytest.raises(CausalmintError, match="could show a single one"):
        build(real, regimes={"change": "mechanisms"})
