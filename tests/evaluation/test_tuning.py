"""Settings and thresholds are chosen without the truth of any scored task."""

from functools import partial

import cloudpickle
import numpy as np
import pytest

from causalmint import CausalmintError, Method
from causalmint.evaluation import in_worker
from causalmint.evaluation.evaluator import run_method
from causalmint.evaluation.method import find_methods, tuned_over
from causalmint.evaluation.results import make_leaderboard
from causalmint.evaluation.settings import describe, functions_of
from causalmint.evaluation.tables import score_table
from causalmint.evaluation.tuning import Experiment, run_experiments
from causalmint.tasks.graph.evaluator import GraphEvaluator
from causalmint.tasks.scoring import evaluator_for
from graph_data import autoregressions, lagged_correlation, random_graphs, suite

BY_LAG = Method(lagged_correlation, {"lag": [1, 2, 3, 4]})


def entry_of(method, evaluator, **options):
    """Do all that `bench` does for a method, in this process."""
    functions = functions_of(method)

    def run(job):
        return run_method(functions[job.point], job.evaluator.method_input(job.position), job.seed)

    experiment = Experiment("mine", describe(functions), evaluator, **options)
    (entry,) = run_experiments([experiment], lambda jobs: list(map(run, jobs)))
    return entry


def result_of(method, data, **options):
    evaluator = evaluator_for(data, **options)
    evaluator.learnt_controls = dict
    leaderboard = make_leaderboard("made_up", evaluator, [entry_of(method, evaluator)])
    (result,) = (each for each in leaderboard.standings if not each.control)
    return result, leaderboard


DATASETS = {"other tasks": suite(), "one graph": autoregressions(random_graphs(1, 6), steps=1000)}


@pytest.mark.parametrize("data", DATASETS.values(), ids=DATASETS)
def test_the_right_lag_and_a_good_threshold_are_found(data):
    result, leaderboard = result_of(BY_LAG, data)
    assert (result.tuning.chosen, result.tuning.tried) == ({"lag": 3}, 4)
    assert result.tuning.hindsight_gain == 0
    assert result.scores["recall"].value > 0.9
    assert result.scores["false_edge_share"].value < 0.2
    assert any("lag=3" in row for row in score_table(leaderboard))


def with_empty_unscored_graphs(data):
    return data.assign(graph=data["graph"] & (data["split"] == "test"))


@pytest.mark.parametrize(
    ("data", "saves_runs"),
    [
        (DATASETS["other tasks"], True),
        (DATASETS["one graph"], False),
        (with_empty_unscored_graphs(DATASETS["other tasks"]), False),
    ],
)
def test_leaving_out_hindsight_changes_no_choice(data, saves_runs):
    calls = []

    def counted(x, lag):
        calls.append(lag)
        return lagged_correlation(x, lag)

    method = Method(counted, BY_LAG.grid)
    whole = entry_of(method, evaluator_for(data))
    calls_with_hindsight = len(calls)
    calls.clear()
    short = entry_of(method, evaluator_for(data), hindsight=False)
    assert short.tuning == whole.tuning.model_copy(update={"hindsight_gain": None})
    assert (len(calls) < calls_with_hindsight) == saves_runs


def with_other_test_truth(data):
    changed = data.copy(deep=True)
    is_scored = np.isin(data["task"], evaluator_for(data).protocol.tasks)
    ranked = np.array([lagged_correlation(x, lag=1) for x in data["x"].values[is_scored]])
    changed["graph"][is_scored] = ranked > np.median(ranked)  # Now lag 1 would be the best.
    return changed


@pytest.mark.parametrize("data", DATASETS.values(), ids=DATASETS)
def test_another_truth_of_the_scored_tasks_changes_no_choice(data):
    before, after = (
        entry_of(BY_LAG, evaluator_for(d)) for d in (data, with_other_test_truth(data))
    )
    assert after.tuning.chosen == before.tuning.chosen
    assert after.tuning.threshold == before.tuning.threshold
    for one, other in zip(before.runs[0], after.runs[0], strict=True):
        np.testing.assert_array_equal(one.answer["graph"], other.answer["graph"])
    assert after.tuning.hindsight_gain > 0.1


def test_that_test_notices_tuning_on_the_scored_tasks(monkeypatch):
    monkeypatch.setattr(GraphEvaluator, "for_tuning", lambda self, **_: self)
    changed = with_other_test_truth(DATASETS["one graph"])
    assert entry_of(BY_LAG, evaluator_for(changed)).tuning.chosen == {"lag": 1}


def test_a_task_with_a_scored_graph_is_not_tuned_or_trained_on():
    graphs = random_graphs(5)
    graphs[1] = graphs[4]
    evaluator = evaluator_for(autoregressions(graphs, ["train"] * 3 + ["validation", "test"]))
    assert evaluator.protocol.tuning_tasks == [0, 2, 3]
    assert evaluator.training()["task"].values.tolist() == [0, 2, 3]
    for_learners = evaluator.for_tuning(spare_half=True)
    assert for_learners.protocol.tasks == [3]
    assert for_learners.training()["task"].values.tolist() == [0, 2]


def test_nor_is_one_of_a_scored_system():
    data = suite(unscored=3, tested=1).assign_coords(system=("task", list("abca")))
    assert evaluator_for(data).protocol.tuning_tasks == [1, 2]


def test_nobody_is_told_the_true_order():
    told = []

    def needs_lags(x, lags):
        told.append(lags)
        return lagged_correlation(x, lags)

    entry_of(Method(needs_lags), evaluator_for(DATASETS["one graph"]))
    assert told == [1, 2, 4, 8]
    assert len(functions_of(Method(lambda x, lags=None: None))) == 4
    assert len(functions_of(Method(lambda x, lags=2: None))) == 1


def test_a_setting_that_fails_is_not_chosen_and_is_reported():
    def fragile(x, lag):
        if lag == 3:
            raise ValueError("too long")
        return -lagged_correlation(x, 3)  # This is worse than no answer.

    result, _ = result_of(Method(fragile, {"lag": [3, 1]}), suite())
    assert result.tuning.chosen == {"lag": 1}
    assert result.warnings == ["4 run(s) failed in tuning. ValueError: too long"]


def test_a_methods_own_graph_is_scored_beside_the_tuned_one():
    def says_all(x):
        return {"scores": lagged_correlation(x, 3), "graph": np.ones((5, 5)), "used": 0.25}

    result, leaderboard = result_of(Method(says_all), suite())
    assert result.scores["own_false_edge_share"].value > 0.6
    assert result.scores["false_edge_share"].value < 0.2
    assert any("25%" in row for row in score_table(leaderboard))


def test_one_task_without_any_finding_does_not_hide_the_methods_own_graphs():
    data = suite()

    def sparse(x):
        weights = lagged_correlation(x, 3) * (not np.array_equal(x, data["x"][-1]))
        return {"scores": weights, "graph": weights > 0.3}

    result, _ = result_of(Method(sparse), data)
    assert result.scores["own_shd"].value >= data["graph"][-1].sum() / 3


def test_a_bare_graph_is_scored_as_it_is():
    data = DATASETS["one graph"]
    result, _ = result_of(Method(lambda x: ~data["graph"].values[0]), data)
    assert result.scores["shd"].value == 30


def test_a_stochastic_method_has_five_seeds_unless_the_tasks_are_many():
    def noisy(x, seed):
        return np.random.default_rng(seed).random((5, 5))

    for tasks, seeds in [(19, 5), (20, 1)]:
        data = autoregressions(random_graphs(tasks), steps=20)
        assert len(entry_of(Method(noisy), evaluator_for(data)).runs) == seeds


def test_a_large_grid_is_pointed_out():
    result, _ = result_of(Method(lagged_correlation, {"lag": range(1, 10)}), suite())
    assert result.warnings == ["It was tuned over 9 settings, and a baseline over 4."]


@tuned_over([{"lags": [1], "ridge": [0, 1]}, {"lags": [4], "ridge": [0, 1]}])
def declared(x, lags=2, ridge=0.5, seed=0):
    return None


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (Method(declared), [(1, 0), (1, 1), (4, 0), (4, 1)]),
        (Method(declared, fixed={"lags": 5}), [(5, 0), (5, 1)]),
        (Method(partial(declared, ridge=3)), [(1, 3), (4, 3)]),
        (Method(declared, {"ridge": np.array([7, 7, 8])}), [(2, 7), (2, 8)]),
        (Method(declared, {}), [(2, 0.5)]),
    ],
)
def test_the_points_of_a_grid(method, expected):
    settings = describe(functions_of(method)).settings
    assert [(each["lags"], each["ridge"]) for each in settings] == expected


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (Method(declared, {"lag": [1]}), 'no setting "lag". Did you mean "lags"'),
        (Method(declared, {"lags": 3}), 'a list of values for "lags", not 3'),
        (Method(declared, {"lags": "12"}), "a list of values"),
        (Method(declared, {"lags": []}), "a list of values"),
        (Method(declared, [1, 2]), "A grid is a dict of lists"),
        (Method(declared, {"seed": [1]}), "supplied by the protocol"),
        (Method(declared, {"lags": range(10**12)}), "more than 256"),
        (Method(declared, {"lags": range(20), "ridge": range(20)}), "more than 256"),
        (Method(lambda x, lags, alpha: None), '"alpha" has no value'),
        (Method(lambda: None), "takes no argument"),
    ],
)
def test_a_grid_that_does_not_fit_is_refused(method, message):
    with pytest.raises(CausalmintError, match=message):
        functions_of(method)


def found(*given):
    return find_methods(given, GraphEvaluator.methods, GraphEvaluator.shortcuts, "toy")


def test_by_default_a_panel_runs_and_the_rest_are_named(capsys):
    panel = found()
    said = capsys.readouterr().err
    everything = found("var_granger", "all", "tsci", declared)
    assert {"var_granger", "ensemble"} <= set(panel) < set(everything)
    rest = set(everything) - set(panel)
    assert {"tsci", "cuts_plus", "declared"} <= rest
    assert all(name in said for name in rest - {"declared"})


def test_text_fixes_a_setting():
    ((name, method),) = found("var_granger(lags=5)", "correlation").items()
    (settings,) = describe(functions_of(method)).settings
    assert (name, settings["lags"]) == ("var_granger(lags=5)", 5)
    assert list(found(partial(declared, lags=2), Method(declared, name="b"))) == [
        "declared(lags=2)",
        "b",
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["var_granger(5)"], "cannot be read"),
        (["var_granger(lags=5"], "cannot be read"),
        (["var_granger(lags=print(1))"], "cannot be read"),
        (["var_granger(lags=1, lags=2)"], "cannot be read"),
        (["var_granger(lags=1)(lags=2)"], "cannot be read"),
        ([lambda x: 1, lambda x: 2], 'called "<lambda>"'),
        ([Method(declared, name="correlation")], 'called "correlation"'),
        ([3], "not int"),
    ],
)
def test_a_method_that_is_misnamed_is_refused(given, message):
    with pytest.raises(CausalmintError, match=message):
        found(*given)


@pytest.mark.parametrize("used", [0, 1.5, "half"])
def test_a_share_used_that_is_no_share_crashes_the_run(used):
    given = evaluator_for(suite()).method_input(0)
    run = run_method(lambda x: {"scores": np.eye(5), "used": used}, given, seed=0)
    assert (run.outcome, "should be a share" in run.problem) == ("crashed", True)


def test_a_learnt_method_must_return_a_function():
    pickled = cloudpickle.dumps(Method(lambda training: np.eye(5)))
    run = in_worker.train(pickled, point=0, training=None, seed=0)
    assert "should return a function of x" in run.problem
