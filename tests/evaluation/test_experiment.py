"""`causalmint.bench` runs an experiment from Python, and its results go into a paper."""

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import threading
from functools import partial

import cloudpickle
import numpy as np
import pytest

import causalmint
import graph_data
from causalmint import CausalmintError, Method
from causalmint.evaluation import in_worker
from causalmint.evaluation.cache import code_digest
from causalmint.evaluation.evaluator import MethodInput
from causalmint.evaluation.publication import Results
from causalmint.schema.scores import LeaderboardFile
from graph_data import autoregressions, lagged_correlation, random_graphs, suite
from pinned import RELEASES

ODD_NAME = r"[50%] a_b & <i>\x{#}"


def recorder(folder, name):
    """Return a method that is defined in no module, and writes down what it is given."""

    def record(x, missing, roles, lag=3):
        with (folder / name).open("ab") as file:
            pickle.dump((x.tobytes(), missing.tobytes(), tuple(roles)), file)
        return lagged_correlation(x, lag)

    return record


def records(path):
    with path.open("rb") as file:
        while file.peek():
            yield pickle.load(file)


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    """Two recording methods and a learnt one, on a suite with gaps and on one graph."""
    folder = tmp_path_factory.mktemp("experiment")
    data = suite()
    measured = data["x"].values + 0.01
    measured[:, :, 5:8, 0] = np.nan
    data["measured"] = data["x"].dims, measured

    def learner(training, shrink=0.0):
        with (folder / "learnt").open("ab") as file:
            pickle.dump(training, file)
        prior = training["graph"].values.mean(axis=0)
        return lambda x: (1 - shrink) * lagged_correlation(x, 3) + shrink * prior

    methods = [
        Method(recorder(folder, "one"), {"lag": [1, 3]}, name="one"),
        Method(recorder(folder, "other"), name=ODD_NAME),
        Method(learner, {"shrink": [1.0, 0.0]}),
    ]
    datasets = {"suite": data, "single_graph": autoregressions(random_graphs(1, 6))}
    results = causalmint.bench(datasets, methods, jobs=1, output=folder / "out")
    return folder, data, results


def test_all_methods_get_the_same_measured_data_with_the_same_filling(experiment):
    folder, data, _ = experiment
    one, other = (set(records(folder / name)) for name in ("one", "other"))
    assert one == other
    held = data["measured"].values.copy()
    held[:, :, 5:8, 0] = held[:, :, 4:5, 0]
    gaps = np.isnan(data["measured"].values)
    expected = {(x.tobytes(), gap.tobytes()) for x, gap in zip(held, gaps, strict=True)}
    assert expected <= {(x, missing) for x, missing, _ in one}
    assert len(one) == len(expected) + 1


def test_a_learnt_method_sees_no_test_task_and_is_not_tuned_on_what_it_learnt(experiment):
    folder, _, results = experiment
    seen = list(records(folder / "learnt"))
    tasks = sorted(training["task"].values.tolist() for training in seen)
    assert tasks == [[0, 1, 2, 3]] * 2 + [[1, 2]] * 2  # It is trained once for each setting.
    assert all("measured" not in each and not each["x"].isnull().any() for each in seen)
    on_suite, on_one_graph = (
        next(result for result in board.standings if result.method == "learner")
        for board in results.document.boards
    )
    assert on_suite.tuning.chosen == {"shrink": 0.0}
    assert on_suite.scores["auroc"].value > 0.95
    assert "no unscored task to learn from" in on_one_graph.warnings[-1]


def test_the_frame_has_a_row_for_each_dataset_method_and_metric(experiment):
    *_, results = experiment
    frame = results.to_frame()
    keys = ["dataset", "condition", "level", "method", "metric"]
    assert list(frame.columns[:8]) == [*keys, "value", "low", "high"]
    assert frame.groupby(keys).ngroups == len(frame)
    row = frame.query("dataset == 'suite' and method == 'one' and metric == 'auroc'").squeeze()
    assert row["low"] < row["value"] == results.document.boards[0].value("one")
    assert row["settings"] == {"lag": 3}


def test_mean_ranks_put_a_method_that_never_answered_last(experiment):
    *_, results = experiment
    ranks = results.mean_ranks().set_index("method")
    assert "other_graphs" not in ranks.index  # It did not run on both.
    assert ranks.loc["one", "value"] == (2 + 1.5) / 2
    assert ranks.loc["learner", "value"] == (2 + len(ranks)) / 2
    assert ranks["value"].mean() == pytest.approx((1 + len(ranks)) / 2, abs=1e-3)
    assert (ranks["low"] >= 1).all()


def test_the_latex_table_has_intervals_and_keeps_names_as_text(experiment):
    *_, results = experiment
    table = results.to_latex(["auroc", "shd"])
    rows = [line for line in table.splitlines() if line.endswith(r"\\")]
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {4}
    assert r"{[}50\%{]} a\_b \& \textless{}i\textgreater{}\textbackslash{}x\{\#\} &" in table
    assert re.search(r"\none & \\textbf\{\d\.\d\d\} \{\\scriptsize \[0\.\d\d, 1\.00\]\} & ", table)
    assert re.search(r"\nlearner & .* & -- & -- \\\\", table)
    with pytest.raises(CausalmintError, match='Did you mean "auroc"'):
        results.to_latex("auc")


def test_failed_runs_and_unread_data_show_in_the_frame_and_in_latex(experiment):
    *_, results = experiment
    assert "dagger" not in results.to_latex()
    document = results.document.model_dump()
    (one,) = (each for each in document["boards"][0]["standings"] if each["method"] == "one")
    one |= {"runs": {"answered": 3, "timed out": 1}, "data_used": 0.5}
    troubled = Results(LeaderboardFile(**document))
    rows = troubled.to_frame().query("method == 'one' and metric == 'auroc'")
    assert rows["unanswered"].tolist() == [0.25, 0]
    table = troubled.to_latex()
    assert re.search(r"\none & [^&]*\$\^\\dagger\$\$\^\\ddagger\$ & [^$]*\n", table)
    assert r"\multicolumn{3}{l}{\scriptsize $^\dagger$Some runs gave no answer" in table


def test_the_plot_draws_each_score_with_its_interval(experiment):
    *_, results = experiment
    first, second = results.plot().axes
    assert (first.get_title(), second.get_title()) == ("suite", "single_graph")
    row = [label.get_text() for label in first.get_yticklabels()].index("one")
    drawn = [list(line.get_xdata()) for line in first.lines if set(line.get_ydata()) == {row}]
    (score,) = (
        r.scores["auroc"] for r in results.document.boards[0].standings if r.method == "one"
    )
    assert drawn == [[score.low, score.high], [score.value]]
    assert results.plot("mean_rank").axes[0].get_xlabel() == "mean rank on 2 datasets"


def test_the_results_show_in_a_notebook_and_are_written(experiment):
    folder, _, results = experiment
    for text in (results._repr_html_(), (folder / "out/leaderboard.html").read_text()):
        assert "lag=3" in text
        assert "&lt;i&gt;" in text
        assert "<i>" not in text
    stored = LeaderboardFile(**json.loads((folder / "out/leaderboard.json").read_text()))
    assert repr(Results(stored)) == repr(results)


def defined(source, filename="cell", **values):
    """Return `mine` as a notebook would define it."""
    namespace = {"__name__": "__main__", **values}
    exec(compile(source, filename, "exec"), namespace)
    return namespace["mine"]


def test_a_notebooks_function_is_known_by_its_code_and_by_all_that_it_uses():
    source = "def helper(x): return x * SCALE\ndef mine(x, power=1): return helper(x) ** power"
    digest = code_digest(defined(source, SCALE=2))
    assert code_digest(defined("\n\n" + source, "another session", SCALE=2)) == digest
    table = np.zeros(10_000)
    others = [
        defined(source, SCALE=3),
        defined(source.replace("x * ", "x + "), SCALE=2),
        defined(source.replace("power=1", "power=2"), SCALE=2),
        partial(defined(source, SCALE=2), power=table),
        partial(defined(source, SCALE=2), power=table + (np.arange(10_000) == 5000)),
    ]
    assert len({digest, *map(code_digest, others)}) == 1 + len(others)


SCRIPT = """
from causalmint.evaluation.cache import code_digest

class Net:
    def fit(self, x): return x * {factor}

def mine(x, how="a"):
    return Net().fit(x) if how in {{"a", "b", "c", "d", "e", "f"}} else None

print(code_digest(mine))
"""


@pytest.mark.slow
def test_a_script_with_a_class_and_a_set_has_one_digest_in_every_session():
    def digest(factor, hash_seed):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        command = [sys.executable, "-c", SCRIPT.format(factor=factor)]
        return subprocess.check_output(command, env=environment)

    assert digest(2, hash_seed="1") == digest(2, hash_seed="2") != digest(3, hash_seed="2")


@pytest.mark.parametrize(
    "line",
    [
        "from space.inner import step",
        "from space.inner import RATE",
        "from .inner import RATE",
        "import space.inner",
    ],
)
def test_a_change_in_a_module_that_a_method_imports_changes_its_digest(tmp_path, monkeypatch, line):
    folder = tmp_path / "space"
    folder.mkdir()
    (folder / "outer.py").write_text(f"{line}\ndef mine(x): return x\n")
    (folder / "inner.py").write_text("RATE = 1\ndef step(x): return x\n")
    monkeypatch.syspath_prepend(tmp_path)
    from space.outer import mine

    try:
        before = code_digest(mine)
        (folder / "inner.py").write_text("RATE = 2\ndef step(x): return -x\n")
        assert code_digest(mine) != before
    finally:
        del sys.modules["space"], sys.modules["space.outer"], sys.modules["space.inner"]


def test_a_baselines_learnt_weights_are_in_its_digest(tmp_path, monkeypatch):
    from causalmint.methods.series import ensemble

    monkeypatch.setattr(ensemble, "__file__", shutil.copy(ensemble.__file__, tmp_path))
    (tmp_path / "ensemble.json").write_text("{}")
    before = code_digest(ensemble.ensemble)
    (tmp_path / "ensemble.json").write_text('{"geweke": 1}')
    assert code_digest(ensemble.ensemble) != before


@pytest.mark.parametrize(("error", "is_shown"), [(CausalmintError, False), (KeyError, True)])
def test_only_an_unexpected_error_prints_its_traceback(error, is_shown, capsys):
    def fails(x):
        raise error("too short")

    in_worker._print_exc_once.cache_clear()
    given = MethodInput(np.zeros(1), {}, None)
    run = in_worker.run_setting(cloudpickle.dumps(Method(fails)), 0, given, seed=0)
    assert "too short" in run.problem
    assert ("Traceback" in capsys.readouterr().err) == is_shown


@pytest.mark.slow
def test_a_users_method_is_no_baseline_for_having_its_name():
    def pcmci(x):
        return lagged_correlation(x, 3).T

    results = causalmint.bench(autoregressions(random_graphs(1, 6)), pcmci, jobs=1, output=None)
    assert "pcmci: Transposed, the predictions would score" in repr(results)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([RELEASES / "2/pairs"], {}, "Name the datasets to run on.* has couples"),
        ([[suite(), suite()], "var_granger"], {}, "same name"),
        ([suite(), ["suite"], ["var_granger"]], {}, "need no names"),
        ([np.zeros((9, 9)), "var_granger"], {}, "Give a release, or datasets"),
        ([suite(), "var_granger"], {"time_limit": float("nan")}, "time_limit is nan"),
        ([suite(), "var_granger"], {"jobs": 0}, "jobs is 0"),
        ([suite(), "var_granger"], {"cluster": "host:1"}, "such as tcp://"),
        ([suite(), partial(print, file=threading.Lock())], {}, "cannot be sent to another process"),
    ],
)
def test_a_mistake_in_the_call_is_named(arguments, options, message):
    with pytest.raises(CausalmintError, match=message):
        causalmint.bench(*arguments, output=None, **options)


@pytest.mark.slow
def test_a_grid_for_blicket_problems_is_tuned_on_validation_and_one_for_pairs_cannot_be():
    problems = causalmint.load(RELEASES / "2/acre", "comp")
    method = Method("covariation", {"high": [0.6, 2.0]})
    (board,) = causalmint.bench(problems, method, output=None).document.boards
    assert (
        board.protocol.tuning_tasks
        == problems["task"][problems["split"] == "validation"].values.tolist()
    )
    assert next(r for r in board.standings if not r.control).tuning.tried == 2

    signed = Method(lambda x, sign: sign, {"sign": [-1, 1]}, name="signed")
    results = causalmint.bench(RELEASES / "2/pairs", "couples", signed, output=None)
    assert "Nothing but the scored truth could tune it" in repr(results)
    assert "sign=-1" in repr(results)


def test_the_time_limit_does_not_count_what_reading_an_answer_imports(tmp_path):
    def observant(x):
        if "dask" in sys.modules:
            (tmp_path / "imported").touch()
        return np.eye(x.shape[2])

    causalmint.bench(autoregressions(random_graphs(1, 6)), observant, output=None)
    assert (tmp_path / "imported").exists()


@pytest.mark.slow
def test_on_a_cluster_runs_are_isolated_limited_and_the_same(tmp_path, monkeypatch):
    def troubled(x, how):
        (tmp_path / f"parent {os.getppid()}").touch()
        if how == "hangs":
            threading.Event().wait()
        os._exit(3)

    data = autoregressions(random_graphs(1, 6))
    good = Method(lagged_correlation, {"lag": [1, 3]})
    here = causalmint.bench(data, good, output=None)
    monkeypatch.chdir(tmp_path)
    workspace = {"release": {"datasets": ["weather"]}, "runtime": {"cluster": "local:1"}}
    (tmp_path / "params.yaml").write_text(json.dumps(workspace))
    methods = [partial(troubled, how="hangs"), partial(troubled, how="dies"), good]
    cloudpickle.register_pickle_by_value(graph_data)
    try:
        there = causalmint.bench(data, methods, time_limit=1, output=None)
    finally:
        cloudpickle.unregister_pickle_by_value(graph_data)
    found = {result.method: result for result in there.document.boards[0].standings}
    assert found["troubled(how='hangs')"].runs == {"timed out": 1}
    assert found["troubled(how='dies')"].warnings == ["Its process ended with EXIT(3)."]
    assert found["lagged_correlation"].scores == here.document.boards[0].standings[0].scores
    (parent,) = tmp_path.glob("parent *")
    assert parent.name != f"parent {os.getpid()}"
