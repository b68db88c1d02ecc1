"""`causalmint bench` runs a user's methods, good and bad, and resumes from its cache."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import version

import jsonschema
import numpy as np
import psutil
import pytest

from causalmint.evaluation import method as finding
from causalmint.evaluation.cache import cache_run, cached_run
from causalmint.evaluation.evaluator import Run
from causalmint.io.hashing import hash_file
from pinned import RELEASES
from workspaces import REPOSITORY, command

METHODS = """
import functools, os, subprocess, sys, time
import numpy as np
import causalmint

def good(x, roles, power=1):
    print("a method that chats")
    with open("calls", "a") as calls:
        print(x.shape, roles.count("observed"), file=calls)
    return abs(np.corrcoef(np.concatenate(x).T)) ** power

squared = functools.partial(good, power=2)

tuned = causalmint.Method(good, grid={"power": [1, -1]})

def seeded(x, seed):
    return np.random.default_rng(seed).random((6, 6)) if seed != 3 else None

def raises(x):
    raise ValueError("<b>no</b> | luck")

def dies(x):
    os.abort()

def from_lag_one(x):
    return np.stack([np.eye(6)] * 3)

def misshapen(x):
    return np.zeros(3)

def hangs(x):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    with open("pids.tmp", "w") as pids:
        print(os.getpid(), child.pid, file=pids)
    os.rename("pids.tmp", "pids")
    time.sleep(300)
"""

LIGHT_INSTALL = """
import sys

BLOCKED = {"matplotlib", "torch", "sklearn", "causalmint.pipeline", "causalmint.generators"}

class Blocker:
    def find_spec(self, name, path=None, target=None):
        if name in BLOCKED:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Blocker())

import causalmint
causalmint.bench(sys.argv[1], ["toy"], ["var_granger"], jobs=1, output="light")
"""


@pytest.fixture
def bench(built, tmp_path):
    (tmp_path / "mine.py").write_text(METHODS)

    def run(*methods, options=(), code=0):
        named = [f"--method={method}" for method in methods]
        result = command("bench", built.candidate, "toy", *named, *options, folder=tmp_path)
        assert result.exit_code == code, result.output
        return result

    return run


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def ended(folder):
    pids = {*map(int, (folder / "pids").read_text().split())}
    return not any(p.pid in pids and p.status() != "zombie" for p in psutil.process_iter())


@pytest.mark.slow
def test_failures_are_counted_and_stop_no_one(bench, built, tmp_path):
    names = [f"mine:{n}" for n in ("hangs", "dies", "raises", "misshapen", "seeded", "squared")]
    result = bench(*names, "var_granger", options=["--json", "--time-limit=4"])
    rows = {row["method"]: row for row in json.loads(result.stdout) if row["metric"] == "auroc"}
    assert [rows[name]["runs"] for name in names] == [
        {"timed out": 1},
        *[{"crashed": 1}] * 3,
        {"answered": 4, "abstained": 1},
        {"answered": 1},
    ]
    assert [rows[name]["value"] is None for name in names] == [True] * 4 + [False] * 2
    assert rows["mine:seeded"]["by_seed"][3] == 0.5
    assert rows["var_granger"]["low"] <= rows["var_granger"]["value"] <= rows["var_granger"]["high"]
    assert "SIGABRT" in rows["mine:dies"]["warnings"][0]
    assert "shape (3,)" in rows["mine:misshapen"]["warnings"][0]
    assert (tmp_path / "calls").read_text() == "(140, 10, 12) 6\n"
    wait_for(lambda: ended(tmp_path))

    folder = tmp_path / "leaderboard"
    document = json.loads((folder / "leaderboard.json").read_text())
    schema = json.loads((REPOSITORY / "schemas/leaderboard.schema.json").read_text())
    jsonschema.validate(document, schema)
    assert document["manifest"] == hash_file(built.candidate / "manifest.json")
    (leaderboard,) = document["boards"]
    settings = {result["method"]: result["settings"] for result in leaderboard["standings"]}
    assert settings["mine:squared"] == {"power": 2}
    assert len(leaderboard["contrasts"]) == 3 + 3 * 6
    for page in ("leaderboard.md", "leaderboard.html"):
        text = (folder / page).read_text()
        assert all(part in text for part in (document["manifest"], "power=2", "answered no task"))
        assert "<b>no" not in text


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_it_resumes_after_an_interruption_and_leaves_no_process(bench, built, tmp_path, how):
    arguments = ["bench", built.candidate, "toy", "--method=mine:good", "--method=mine:hangs"]
    process = subprocess.Popen(
        ["causalmint", *arguments, "--jobs=1"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_for((tmp_path / "pids").exists)
    process.send_signal(how)
    assert process.wait(30) != 0
    wait_for(lambda: ended(tmp_path))
    assert "1 run(s) are taken" in bench("mine:good").stderr
    assert len((tmp_path / "calls").read_text().splitlines()) == 1


@pytest.mark.slow
def test_ctrl_c_ends_a_local_cluster_without_a_traceback(tmp_path):
    (tmp_path / "mine.py").write_text(METHODS)
    arguments = [RELEASES / "2/dynamics", "flows", "--method=mine:hangs", "--cluster=local:1"]
    process = subprocess.Popen(
        ["causalmint", "bench", *arguments, "--jobs=2"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    try:
        wait_for((tmp_path / "pids").exists)
        os.killpg(process.pid, signal.SIGINT)  # A terminal signals the cluster's workers too.
        _, errors = process.communicate(timeout=30)
    finally:
        process.kill()
    assert errors.strip().endswith(b"Aborted!")
    assert b"Traceback" not in errors
    wait_for(lambda: ended(tmp_path))


@pytest.mark.slow
def test_a_run_is_repeated_when_its_code_changes_or_its_file_is_damaged(bench, tmp_path):
    first = bench("mine:good").stdout
    (tmp_path / "mine.py").write_text(METHODS + "# changed\n")
    bench("mine:good")
    for path in (tmp_path / "leaderboard/runs").iterdir():
        path.write_bytes(path.read_bytes()[:50])
    bench("mine:good")
    assert bench("mine:good", options=["--afresh"]).stdout == first
    assert len((tmp_path / "calls").read_text().splitlines()) == 4


def test_a_cached_run_with_any_byte_altered_is_not_taken(tmp_path):
    path = tmp_path / "run"
    cache_run(path, Run("answered", {"graph": np.eye(2)}, "", 1.5, ["a"]))
    run = cached_run(path, 600)
    whole = path.read_bytes()
    assert (run.answer["graph"].tolist(), run.seconds, run.notes) == ([[1, 0], [0, 1]], 1.5, ["a"])
    for position in range(len(whole)):
        altered = bytearray(whole)
        altered[position] ^= 1
        path.write_bytes(altered)
        assert cached_run(path, 600) is None, position


@pytest.mark.slow
def test_a_method_from_an_entry_point(bench, tmp_path, monkeypatch):
    info = tmp_path / "mine-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[causalmint.methods]\nplugged = mine:good\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert ". plugged " in bench("plugged").stdout


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("granger", 'Did you mean "var_granger"'),
        ("reci", 'no method "reci" for toy'),
        ("mine:absent", "has no attribute 'absent'"),
        ("var_granger(lag=2)", 'no setting "lag". Did you mean "lags"'),
        ("pcmci_plus", "pip install '.[pcmci]'"),
    ],
)
def test_a_method_that_cannot_run_is_refused_at_once(bench, tmp_path, monkeypatch, method, message):
    monkeypatch.setattr(finding, "find_spec", lambda _: None)
    assert message in bench("mine:good", method, code=1).stderr
    assert not (tmp_path / "calls").exists()


@pytest.mark.slow
def test_lags_that_may_be_shifted_are_warned_of_on_every_run(bench):
    for _ in range(2):
        assert "were read as 0 to 2" in bench("mine:from_lag_one").stdout


@pytest.mark.slow
def test_without_matplotlib_only_the_figures_are_left_out(bench, built, tmp_path):
    script = [sys.executable, "-c", LIGHT_INSTALL, built.candidate]
    light = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert light.returncode == 0, light.stderr
    (reason,) = [line for line in light.stderr.splitlines() if "matplotlib" in line]
    assert reason.startswith("The page has no figures")

    shutil.copytree(tmp_path / "light/runs", tmp_path / "leaderboard/runs")
    full = bench("var_granger")
    assert "4 run(s) are taken" in full.stderr
    assert "matplotlib" not in full.stderr
    for name in ("leaderboard.json", "leaderboard.md"):
        written = (tmp_path / "light" / name).read_text()
        assert written == (tmp_path / "leaderboard" / name).read_text()
    page = (tmp_path / "leaderboard/leaderboard.html").read_text()
    without_figures, count = re.subn("<figure>.*?</figure>\n", "", page, flags=re.DOTALL)
    assert count == 1
    assert (tmp_path / "light/leaderboard.html").read_text() == without_figures


@pytest.mark.slow
def test_settings_are_tuned_or_fixed_and_a_matching_control_is_named(bench):
    output = bench("mine:tuned", "mine:good(power=3)").stdout
    assert re.search(r"mine:tuned .* power=1\n", output)
    assert re.search(r"mine:good\(power=3\) +0\.", output)
    assert re.search(r"Warning: The control .* beats that control\. \w+", output)


def test_it_records_the_libraries_that_the_methods_compute_with(bench, tmp_path):
    bench("var_granger")
    document = json.loads((tmp_path / "leaderboard/leaderboard.json").read_text())
    for library in ("causalmint", "numpy", "scipy", "torch", "xarray"):
        assert document["libraries"][library] == version(library)
