"""`bench` runs methods at each level of a condition, and says where the best one changes."""

import json
import re
import weakref

import numpy as np
import pandas as pd
import pytest

import causalmint
from causalmint import CausalmintError, Method
from causalmint.evaluation.publication import Results
from causalmint.release import bench as benching
from causalmint.release import sweeps
from causalmint.schema.scores import LeaderboardFile
from causalmint.tasks.graph import conditions
from causalmint.tasks.graph.evaluator import GraphEvaluator
from graph_data import autoregressions, lagged_correlation, random_graphs
from pinned import RELEASES
from workspaces import command

NEAR = Method(lagged_correlation, fixed={"lag": 1}, name="near")
FAR = Method(lagged_correlation, fixed={"lag": 2}, name="far")
PUBLISHED = [{"noise": 2.0}, {"noise": 1.0}, {"length": 60}, {"noise": 1.0, "average": 2}]


def graphs(tasks=1, name="made_up", published=()):
    """Return a dataset whose edges act at lag 2, which is lag 1 once every other step is seen."""
    data = autoregressions(random_graphs(tasks, 6), lag=2).assign_coords(time=range(150))
    return data.assign_attrs(name=name, sampling={"seed": 7, "conditions": list(published)})


@pytest.fixture
def runs(monkeypatch):
    """Run methods in this process and without most controls, and list the runs that are made."""
    made = []

    class Workers:
        def do(self, call):
            if call.owner != "loading":
                made.append(call)
            return call.work()

        def close(self):
            pass

    monkeypatch.setattr(benching, "LocalWorkers", Workers)
    monkeypatch.setattr(benching, "write_leaderboard", lambda *_: None)
    monkeypatch.setattr(GraphEvaluator, "learnt_controls", lambda _: {})
    correlation = {"correlation": GraphEvaluator.controls["correlation"]}
    monkeypatch.setattr(GraphEvaluator, "controls", correlation)
    return made


def bench(data, methods=FAR, output=None, **options):
    return causalmint.bench(data, methods, jobs=1, output=output, **options)


def aurocs(results, method="far"):
    rows = results.to_frame().query(f"method == '{method}' and metric == 'auroc'")
    return dict(zip(zip(rows["condition"], rows["level"], strict=True), rows["value"], strict=True))


def test_the_clean_data_are_run_once_and_start_every_curve(runs):
    data = graphs()
    found = aurocs(bench(data, sweep={"noise": np.array([3, 0, 3.0]), "average": range(1, 3)}))
    assert list(found) == [("noise", 0), ("noise", 3), ("average", 1), ("average", 2)]
    assert len(runs) == 3
    assert found["noise", 0] == found["average", 1] == aurocs(bench(data))["clean", 0]
    assert found["noise", 3] < found["noise", 0]
    assert aurocs(bench(causalmint.observe(data, noise=3))) == {("noise", 3): found["noise", 3]}


def test_a_method_is_tuned_at_each_level(runs):
    tuned = Method(lagged_correlation, {"lag": [1, 2]}, name="tuned")
    rows = bench(graphs(), tuned, sweep={"subsample": [1, 2]}).to_frame()
    settings = rows.query("method == 'tuned' and metric == 'auroc'")["settings"]
    assert settings.tolist() == [{"lag": 2}, {"lag": 1}]


def test_other_conditions_the_pattern_and_the_seed_are_held(runs):
    data = graphs()
    held = {"noise": 2, "gap_pattern": "runs", "seed": 4}
    results = bench(data, sweep={"gaps": [0, 0.3], "length": [100, None]}, observe=held)
    by_hand = bench(causalmint.observe(data, gaps=0.3, **held))
    assert len(runs) == 3 + 1
    assert aurocs(results)["gaps_runs", 0.3] == aurocs(by_hand)["mixed", 1]
    assert results.document.content_digests.items() > by_hand.document.content_digests.items()
    assert re.search(r"\(noise=2\): AUROC by length\nMethod +length=none +length=100", str(results))


def test_a_suite_is_run_under_its_published_conditions_with_its_own_seed(runs):
    data = graphs(published=PUBLISHED)
    results = bench(data)
    found = aurocs(results)
    assert list(found) == [("clean", 0), ("noise", 2), ("noise", 1), ("length", 60), ("mixed", 1)]
    assert found["noise", 2] == aurocs(bench(causalmint.observe(data, noise=2, seed=7)))["noise", 2]
    assert found["noise", 2] != aurocs(bench(causalmint.observe(data, noise=2)))["noise", 2]
    assert re.search(r"Method +clean +noise=1 +noise=2\n", str(results))
    assert "by mixed (noise=1, average=2)" in str(results)
    chosen = bench(data, conditions=["mixed", "noise=1.0"])
    assert list(aurocs(chosen)) == [("noise", 1), ("mixed", 1)]


def test_a_sweep_resumes_and_takes_no_run_from_another_level(runs, tmp_path):
    data = graphs()
    bench(data, sweep={"noise": [0, 2]}, output=tmp_path)
    longer = {"noise": [0, 1, 2], "gaps": [0, 0.4]}
    resumed = bench(data, sweep=longer, output=tmp_path)
    assert len(runs) == 2 + 2
    assert aurocs(resumed) == aurocs(bench(data, sweep=longer))


def test_large_observed_copies_are_in_memory_one_at_a_time(runs, monkeypatch):
    methods = [FAR, Method(lambda training: lagged_correlation, name="learner")]
    sweep = {"noise": [0, 1, 2]}
    together = aurocs(bench(graphs(), methods, sweep=sweep))
    copies = []
    alive = []
    apply = conditions.apply

    def watched(data, observation, seed):
        alive.append(sum(copy() is not None for copy in copies))
        observed = apply(data, observation, seed)
        if observation.noise:
            copies.append(weakref.ref(observed["x"].values))
        return observed

    monkeypatch.setattr(conditions, "apply", watched)
    monkeypatch.setattr(sweeps, "BATCH_BYTES", 1)
    assert aurocs(bench(graphs(), methods, sweep=sweep)) == together
    assert len(copies) == 2 * 2
    assert max(alive) == 0


def test_levels_do_not_count_as_datasets_in_the_mean_ranks(runs):
    one, other = graphs(name="one"), graphs(name="other")
    halved = causalmint.observe(one, subsample=2)
    assert bench({"a": one, "b": halved}, [NEAR, FAR]).mean_ranks().empty
    assert "AUROC by subsample" in str(bench([one, halved], [NEAR, FAR]))

    results = bench([one, other], [NEAR, FAR], sweep={"subsample": [1, 2]})
    assert results.document.mean_ranks[0].datasets == ["one", "other"]
    scores = results.to_frame().query("metric == 'auroc'").set_index("method")
    ranks = scores.groupby(["dataset", "level"])["value"].rank(ascending=False)
    expected = ranks.groupby("method").mean().to_dict()
    assert results.mean_ranks().set_index("method")["value"].to_dict() == expected
    assert "A dataset counts once" in str(results)


def with_p_values(results, *by_level):
    """Return the same results with one adjusted p-value for all contrasts at each level."""
    document = results.document.model_dump()
    for board, p_value in zip(document["boards"], by_level, strict=True):
        for contrast in board["contrasts"]:
            contrast["adjusted_p"] = p_value
    return Results(LeaderboardFile(**document))


def test_a_change_of_the_best_method_is_significant_only_if_both_leads_are(runs):
    results = bench(graphs(tasks=8), [NEAR, FAR], sweep={"subsample": [1, 2]})
    assert re.search(r"\nfar +[\d.]+\* +[\d.]+\n", str(results))
    assert re.search(r"\nnear +[\d.]+ +[\d.]+\*\n", str(results))
    change = "Under subsample=2, near takes the lead from far. The change is"
    assert f"{change} significant" in str(results)
    assert f"{change} not significant: only the lead under subsample=2" in str(
        with_p_values(results, 0.06, 0.01)
    )
    assert f"{change} not significant: only the lead under subsample=1" in str(
        with_p_values(results, 0.01, 0.06)
    )


def test_looking_at_more_levels_asks_for_a_clearer_lead(runs):
    results = bench(graphs(), [NEAR, FAR], sweep={"average": [1, 2, 3]})
    assert "Under average=2, near takes the lead from far" in str(results)
    assert "The change is significant" in str(with_p_values(results, 0.04, 0.02, 1))
    assert "The change is significant" not in str(with_p_values(results, 0.04, 0.04, 1))


def test_a_method_that_fails_at_one_level_is_marked_there(runs):
    def needy(x):
        return lagged_correlation(x, 2) if x.size > 1000 else 1 / 0

    text = str(bench(graphs(), [needy, NEAR], sweep={"length": [None, 50]}))
    assert re.search(r"\nneedy +[\d.]+\* +-!\n", text)
    assert "Warning: Under length=50: needy: ZeroDivisionError" in text


def test_a_leaderboard_from_before_conditions_reads_as_clean(runs):
    results = bench(graphs())
    document = results.document.model_dump(mode="json", exclude={"curves"})
    for key in ("condition", "level", "observation"):
        del document["boards"][0][key]
    pd.testing.assert_frame_equal(
        Results(LeaderboardFile(**document)).to_frame(), results.to_frame()
    )


SUITE = graphs(published=PUBLISHED)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (SUITE, {"sweep": {"nosie": [1]}}, 'Did you mean "noise"'),
        (SUITE, {"sweep": "noise=1"}, "should be a dict of lists"),
        (SUITE, {"sweep": {"noise": 1}}, "needs a list of levels"),
        (SUITE, {"sweep": {"noise": []}}, "has no levels"),
        (SUITE, {"sweep": {"noise": [0, "much"]}}, "should be numbers"),
        (SUITE, {"sweep": {"noise": [0, -1]}}, "noise: .*greater than or equal to 0"),
        (SUITE, {"sweep": {"noise": [np.nan]}}, "noise: .*finite"),
        (SUITE, {"sweep": {"average": [1.5]}}, "average: .*integer"),
        (SUITE, {"sweep": {"gap_pattern": ["runs"]}}, "Sweep gaps"),
        (SUITE, {"sweep": {"hide": [0, 1, 6]}}, "made_up cannot be run with hide=6"),
        (SUITE, {"sweep": {"noise": [1]}, "observe": {"noise": 2}}, "both swept and held"),
        (SUITE, {"sweep": {"noise": [1]}, "observe": {"gap_pattern": "runs"}}, "no effect"),
        (SUITE, {"observe": {"noise": 1, "seed": -1}}, "The seed is -1"),
        (SUITE, {"observe": {"seed": 1}}, "The seed has no effect"),
        (SUITE, {"sweep": {"noise": [1]}, "conditions": "mixed"}, "run as it is"),
        (SUITE, {"conditions": "noise=3"}, "It has clean, noise=2, noise=1, length=60, mixed"),
        (SUITE, {"conditions": ["clean", "gaps"]}, 'published under "gaps"'),
        (causalmint.observe(SUITE, noise=1), {"sweep": {"noise": [0, 1]}}, "already observed"),
    ],
)
def test_a_mistake_is_named_before_any_method_runs(runs, data, options, message):
    with pytest.raises(CausalmintError, match=message):
        bench(data, **options)
    assert not runs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["2/pairs", "couples", "--sweep=noise=0"], "couples has no graph"),
        (["2/acre", "comp", "--sweep=noise=1"], "comp has no graph"),
        (["2/dynamics", "flows", "--sweep=noise"], "should have the form CONDITION=LEVEL,..."),
        (["2/dynamics", "flows", "--sweep=noise=0,,1"], "should have the form"),
        (["2/dynamics", "flows", "--observe=noise=0,1"], "use --sweep"),
        (["2/dynamics", "flows", "--observe=hide=nobody,else"], "nobody"),
        (["2/dynamics", "flows", "--condition=mixed"], "not published under mixed. It has clean"),
    ],
)
def test_the_command_names_a_mistake_and_writes_nothing(tmp_path, arguments, message):
    release, *rest = arguments
    result = command("bench", RELEASES / release, *rest, folder=tmp_path)
    assert result.exit_code != 0
    assert message in result.stderr
    assert not (tmp_path / "leaderboard").exists()


@pytest.mark.slow
def test_each_curve_is_drawn_with_its_band_and_has_a_table_for_a_paper(runs):
    datasets = [graphs(name="one"), graphs(name="two_b")]
    results = bench(datasets, [NEAR, FAR], sweep={"noise": [0, 1, 3], "length": [100, None]})
    assert len(results.plot().axes) == 4
    first, second = results.plot(condition="noise").axes
    assert (first.get_title(), second.get_title(), first.get_xlabel()) == ("one", "two_b", "noise")
    lines = {line.get_label(): line for line in first.lines}
    rows = results.to_frame().query("dataset == 'one' and condition == 'noise'")
    rows = rows.query("method == 'far' and metric == 'auroc'")
    assert lines["far"].get_xydata().tolist() == rows[["level", "value"]].values.tolist()
    ends = {(row.level, end) for row in rows.itertuples() for end in (row.low, row.high)}
    assert ends in [set(map(tuple, band.get_paths()[0].vertices)) for band in first.collections]
    assert (lines["far"].get_linestyle(), lines["correlation"].get_linestyle()) == ("-", "--")
    with pytest.raises(CausalmintError, match=r'no condition "gaps"\. They have clean, noise'):
        results.plot(condition="gaps")

    assert results.to_latex().count(r"\begin{tabular}") == 4
    table = results.to_latex(condition="noise", dataset="two_b")
    assert r"\multicolumn{3}{c}{two\_b: AUROC by noise}" in table
    assert "Method & noise=0 & noise=1 & noise=3" in table
    assert "<th>length=100</th>" in results._repr_html_()


@pytest.mark.slow
def test_the_command_prints_rows_by_level_and_writes_the_curves(built, tmp_path):
    arguments = ["bench", built.candidate, "toy", "--method=var_granger(lags=2)", "--jobs=1"]
    options = ["--sweep=noise=0,0.5", "--sweep=levels=none,3", "--json"]
    result = command(*arguments, *options, folder=tmp_path)
    assert result.exit_code == 0, result.output
    places = dict.fromkeys((row["condition"], row["level"]) for row in json.loads(result.stdout))
    assert list(places) == [("noise", 0), ("noise", 0.5), ("levels", None), ("levels", 3)]
    folder = tmp_path / "leaderboard"
    assert (folder / "leaderboard_curves.png").read_bytes().startswith(b"\x89PNG")
    assert "| Method | noise=0 | noise=0.5 |" in (folder / "leaderboard.md").read_text()
    page = (folder / "leaderboard.html").read_text()
    assert "against the level of each condition" in page
    assert "<summary>levels=3</summary>" in page

    assert "1 run(s) are taken" in command(*arguments, folder=tmp_path).stderr
    assert not (folder / "leaderboard_curves.png").exists()
