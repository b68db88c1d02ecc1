"""`causalmint add`: what it writes and prints, and that what it wrote builds."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import causalmint
from causalmint.io.documents import read_yaml
from causalmint.io.hashing import hash_file
from workspaces import REPOSITORY, Workspace, command, contents, program, toy_table

SHIPPED = (REPOSITORY / "params.yaml").read_text()
PLAIN_CSV = {"separator": ",", "decimal": ".", "header": 1, "first_row": 2, "footer": 0}
PLAIN_CSV |= {"other_columns": "refuse"}
AWKWARD = ["<script>", "=1+1", "../x", "${a}", "a: b", "温度"]


@pytest.fixture
def shipped(tmp_path):
    for name in ("params.yaml", "dvc.yaml"):
        shutil.copy(REPOSITORY / name, tmp_path)
    toy_table().to_csv(tmp_path / "toy.csv", index=False)
    return Workspace(tmp_path)


def add(workspace, *arguments, passes=True):
    result = command("add", *arguments, folder=workspace.root)
    assert (result.exit_code == 0) == passes, result.output
    return result.output


def pin(workspace, path):
    return {"path": path, "sha256": hash_file(workspace.root / path)}


def entry(workspace, name="mine"):
    return read_yaml(workspace.root / "params.yaml")["datasets"][name]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_params_gain_one_entry_and_keep_every_other_byte(shipped, line_end):
    params = shipped.root / "params.yaml"
    params.write_text(SHIPPED, newline=line_end)
    output = add(shipped, "mine", "toy.csv")
    before, _, added = params.read_bytes().decode().partition(f"{line_end}  mine:{line_end}")
    listed = SHIPPED.replace("[weather, weather_direct]  #", f"{'[mine]':27}#")
    assert before == listed.replace("\n", line_end)
    assert "mode: direct" in added
    assert entry(shipped)["source"] == {
        "files": [pin(shipped, "toy.csv")],
        **PLAIN_CSV,
        "time": "time",
        "time_format": "ISO8601",
        "columns": list("abcdef"),
    }
    for line in (
        "Span:      01 January 2020 to 07 February 2020 11:00:00, 900 steps in all",
        "Step:      1 hour",
        "Episodes:  1",
        "Gaps:      0.5% of values; the longest is 1 step(s)",
        "Variables: 6",
    ):
        assert line in output.splitlines()
    assert read_yaml(shipped.root / "datacards/mine.yaml")["origin"]["licence"] is None


def test_each_option_reaches_the_entry(shipped):
    table = toy_table().assign(day=lambda t: t["time"].dt.strftime("%d/%m/%y"), still=1, e=-1)
    table["time"] = table["time"].dt.strftime("%Hh")
    table.to_csv(shipped.root / "toy.csv", index=False, sep="\t")
    (shipped.root / "edges.csv").write_text("cause,effect\nb,c\n")
    options = "--time day,time --missing -1 --missing ? --drop a --drop f --valid b=-9: --step 2h"
    options += " --separator tab --edges edges.csv --json"
    output = add(shipped, "mine", "toy.csv", "--time-format", "%d/%m/%y %Hh", *options.split())
    assert entry(shipped)["source"] == {
        "files": [pin(shipped, "toy.csv")],
        **PLAIN_CSV,
        "separator": "\t",
        "columns": list("bcd"),
        "missing": ["-1", "?"],
        "time": ["day", "time"],
        "time_format": "%d/%m/%y %Hh",
        "step": "2h",
        "drop": ["a", "f", "e", "still"],
        "valid": {"b": {"min": -9}},
        "edges": pin(shipped, "edges.csv"),
    }
    assert entry(shipped)["model"]["graph"] == {"method": "edges"}
    report = json.loads(output)
    assert [variable["name"] for variable in report["summary"]["variables"]] == list("bcd")
    assert any(
        '1 edge(s) between different variables, such as "b" -> "c"' in n for n in report["notes"]
    )
    assert 'Warning: left out "still": constant.' in report["notes"]


def test_a_folder_of_files_is_one_line_however_it_is_given(shipped):
    folder = shipped.root / "stays"
    folder.mkdir()
    for number, part in toy_table().groupby(np.arange(900) // 60):
        part.to_csv(folder / f"{number}.csv", index=False)
    (folder / "README.txt").write_text("Some stays.")
    output = add(shipped, "mine", "stays")
    assert ("Episodes:  15, of up to 60 steps" in output, "README.txt" in output) == (True, True)
    (by_folder,) = entry(shipped)["source"]["files"]
    add(shipped, "mine", *folder.glob("*.csv"), "--replace")
    assert entry(shipped)["source"]["files"] == [by_folder | {"glob": "*.csv"}]
    assert read_yaml(shipped.root / "params.yaml")["release"]["datasets"].count("mine") == 1


def test_warnings_see_through_bins_and_notice_pauses(shipped):
    table = toy_table()
    table.loc[::100, "a"] = -999
    table[table["time"].dt.day_of_week < 5].to_csv(shipped.root / "toy.csv", index=False)
    output = add(shipped, "mine", "toy.csv", "--step", "2h")
    assert "the missing-value code -999 was read as a gap" in output
    assert "27% of the steps have no value at all" in output


def test_a_datacard_that_is_there_is_kept(shipped):
    add(shipped, "mine", "toy.csv")
    card = shipped.root / "datacards/mine.yaml"
    card.write_text("precious")
    add(shipped, "mine", "toy.csv", "--replace", "--drop", "a")
    assert (card.read_text(), entry(shipped)["source"]["drop"]) == ("precious", ["a"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mine toy.csv --dry-run", "This was a dry run"),
        ("weather toy.csv", 'already has a dataset "weather"'),
        ("aqi toy.csv", 'The catalogue already has a dataset "aqi"'),
        ("aqi toy.csv --replace", "causalmint copy aqi NEW_NAME"),
        ("../mine toy.csv", "cannot name a dataset"),
        ("recipe toy.csv", "cannot name a dataset"),
        ("mine --replace", "Give a FILE"),
        ("mine toy.csv --missing z=0", 'no column or variable "z"'),
        ("mine absent.csv", "does not exist"),
        ("mine toy.csv toy.csv", "is given twice"),
        ("mine toy.csv --time tim", 'no column "tim". The nearest is "time"'),
        ("mine toy.csv --valid a=3", "is not like pH=6.5:8"),
        ("mine toy.csv --step 7D", "too short"),
        ("mine toy.csv --step 365D", "No variable can be learnt from"),
        ("mine toy.csv --within 3", "--within is for a graph from"),
        ("mine toy.csv --distances toy.csv", "--distances needs --within"),
        ("mine toy.csv --edges toy.csv --matrix toy.csv", "Give one prior graph"),
        ("mine toy.csv --matrix toy.csv", "toy.csv"),
    ],
)
def test_a_refusal_or_a_dry_run_changes_no_file(shipped, arguments, message):
    before = contents(shipped.root)
    assert message in add(shipped, *arguments.split(), passes="--dry-run" in arguments)
    assert contents(shipped.root) == before


@pytest.mark.slowest
def test_awkward_names_and_ranges_from_add_through_dvc_to_the_release(shipped):
    rng, table = np.random.default_rng(0), toy_table(1500)
    table["b"] = np.exp(table["b"])
    table["c"] = rng.poisson(np.exp(table["c"].fillna(0) + np.sin(table.index * np.pi / 12)))
    table["d"] = rng.normal(size=len(table))
    table["e"] = (table["e"] > 0).astype(int)
    table["f"] = (table["f"] - 0.6).clip(0)
    table = table.set_axis(["${time}", *AWKWARD], axis=1)
    table.assign(**{"${b.c}": 1}).to_csv(shipped.root / "${my} toy.csv", index=False)
    places = pd.DataFrame({"name": AWKWARD, "lat": np.arange(6) / 100, "lon": np.arange(6) % 2})
    places.to_csv(shipped.root / "places.csv", index=False)
    add(shipped, "mine", "${my} toy.csv", "--coordinates", "places.csv", "--within", "3")
    model = entry(shipped)["model"]
    assert (model["clocks"], model["transforms"]["${a}"]) == ({"day": 24}, "standard")
    shipped.set("release.datasets", ["mine"])
    shipped.put_in_git()
    program(shipped.root, "dvc", "repro")
    assert "Running stage 'ingest" not in program(shipped.root, "dvc", "repro")

    data = causalmint.load(shipped.candidate, "mine")
    assert data["variable"].values.tolist() == [*AWKWARD, "day_sin", "day_cos"]
    np.testing.assert_array_equal(data["graph"][0, 0, :6], [1, 0, 1, 0, 0, 0])
    for name in set(AWKWARD) - set(model["transforms"]):
        x = data["x"].sel(variable=name)
        assert np.float32(table[name].min()) <= x.min() < x.max() <= np.float32(table[name].max())
    report = (shipped.candidate / "mine/report.html").read_text()
    assert ("<script>" in report, "source's coordinates" in report) == (False, True)
    datasheet = (
        MarkdownIt().enable("table").render((shipped.candidate / "mine/DATASHEET.md").read_text())
    )
    assert "&lt;script&gt;, =1+1, ../x, ${a}, a: b, 温度" in datasheet
    assert command("audit", shipped.candidate, "--replay").exit_code == 0
