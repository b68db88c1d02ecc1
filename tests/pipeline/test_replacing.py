"""What `add` keeps: the options and edits of an entry, its files' hashes, and listed datasets."""

import shlex
import shutil

import numpy as np
import pytest
from scipy.special import ndtri

from causalmint.io.documents import read_yaml
from causalmint.pipeline import workspace as stages
from causalmint.pipeline.ingest import read_source
from workspaces import REPOSITORY, Workspace, command, contents, toy_table


def add(workspace, arguments, name="mine"):
    result = command("add", name, *shlex.split(arguments), folder=workspace.root)
    assert result.exit_code == 0, result.output
    return result.output


def entry(workspace):
    return read_yaml(workspace.root / "params.yaml")["datasets"]["mine"]


def listed(workspace):
    return read_yaml(workspace.root / "params.yaml")["release"]["datasets"]


def test_options_stay_until_they_are_changed_or_unset(fresh):
    add(fresh, "toy.csv --drop a --missing ? --missing b=7 --valid b=-9: --step 2h")
    output = add(fresh, "toy.csv --replace --drop f --valid c=:9 --step 3h")
    source = entry(fresh)["source"]
    assert (source["drop"], source["missing"], source["step"]) == (["a", "f"], ["?"], "3h")
    assert (source["codes"], list(source["valid"])) == ({"b": [7]}, ["b", "c"])
    assert 'source: missing ["?"]; codes {"b": [7.0]}; time "time"; drop ["a", "f"];' in output
    add(fresh, "--replace --unset step --unset missing --unset valid --unset drop --drop e")
    kept = {key: source[key] for key in source.keys() - {"step", "missing", "codes", "valid"}}
    assert entry(fresh)["source"] == kept | {"drop": ["e"], "columns": list("abcdf")}
    mistake = command("add", "mine", "--replace", "--unset", "stp", folder=fresh.root)
    assert 'Did you mean "step"' in mistake.output


def test_edits_stay_where_they_apply_and_the_rest_is_drafted_again(fresh):
    add(fresh, "toy.csv")
    drafted = entry(fresh)["model"]
    fresh.set("datasets.mine.model.network.hidden", 5)
    fresh.set("datasets.mine.model.clocks", {"shift": 24})
    fresh.set("datasets.mine.sample", {"count": 7, "counterfactual": {"target": "a"}})
    params = fresh.root / "params.yaml"
    params.write_text(params.read_text().replace("hidden: 5", "hidden: 5  # on purpose"))
    output = add(fresh, "--replace --step 4h --drop a")
    model = entry(fresh)["model"]
    assert (model["network"]["hidden"], model["clocks"]) == (5, {"shift": 6})
    assert (model["lags"] < drafted["lags"], entry(fresh)["sample"]) == (True, {"count": 7})
    assert "model.network.hidden" in output
    assert "drafted again: sample.counterfactual." in output
    assert "# on purpose" in params.read_text()
    add(fresh, "--replace --unset model --unset step --unset drop")
    assert (entry(fresh)["model"], entry(fresh)["sample"]) == (drafted, {"count": 7})


def write_drifting(workspace, rows, name="t.csv"):
    table = toy_table(rows)[["time", "a", "b", "c"]]
    table["a"] += 12 * (table.index > rows // 3)
    table.to_csv(workspace.root / name, index=False)


@pytest.mark.parametrize("name", ["t.csv", "longer.csv"])
def test_the_drift_follows_the_new_length_beside_a_persons_own_clock(fresh, name):
    write_drifting(fresh, 1000)
    add(fresh, "t.csv")
    fresh.set("datasets.mine.model.clocks.day", 24)
    write_drifting(fresh, 1500, name)
    add(fresh, f"{name} --replace")
    model = entry(fresh)["model"]
    assert (model["clocks"], model["harmonics"]) == ({"drift": 1500, "day": 24}, {"drift": 6})


def test_without_the_drift_bias_is_corrected_and_a_clock_that_clashes_with_it_is_lost(fresh):
    write_drifting(fresh, 1000)
    add(fresh, "t.csv")
    fresh.set("datasets.mine.model.clocks.shift", 260)
    assert "drafted again: model.clocks" in add(fresh, "--replace")
    fresh.set("datasets.mine.model.clocks", {"shift": 260})
    add(fresh, "--replace")
    model = entry(fresh)["model"]
    assert (model["clocks"], model["harmonics"]) == ({"shift": 260}, {})
    assert model["refinement"]["settling"] == 2


def test_what_add_left_out_by_itself_is_decided_again(fresh):
    table = toy_table(1800)
    table.assign(f=table["f"].where(table.index % 12 == 0)).to_csv(
        fresh.root / "t.csv", index=False
    )
    add(fresh, "t.csv --drop a")
    assert entry(fresh)["source"]["drop"] == ["a", "f"]
    add(fresh, "--replace --step 6h")
    assert entry(fresh)["source"]["drop"] == ["a"]
    table.drop(columns="a").to_csv(fresh.root / "u.csv", index=False)
    assert 'Took "a" out of source.drop' in add(fresh, "u.csv --replace")


def test_adds_own_choices_are_decided_again_after_the_file_changes(fresh):
    table = toy_table()
    noise = np.random.default_rng(0).permutation(ndtri(np.arange(0.5, 900) / 900))
    table.assign(b=noise, f=1).to_csv(fresh.root / "t.csv", index=False)
    add(fresh, "t.csv --drop a")
    assert entry(fresh)["source"]["drop"] == ["a", "f"]
    assert "b" in entry(fresh)["model"]["transforms"]
    table.assign(b=np.exp(noise)).to_csv(fresh.root / "t.csv", index=False)
    assert 'drop ["a"]' in add(fresh, "--replace")
    assert entry(fresh)["source"]["drop"] == ["a"]
    assert "b" not in entry(fresh)["model"]["transforms"]


def test_without_a_saved_draft_one_is_made_from_the_source(fresh):
    toy_table().assign(f=1).to_csv(fresh.root / "t.csv", index=False)
    add(fresh, "t.csv --drop a")
    fresh.set("datasets.mine.model.network.hidden", 5)
    shutil.rmtree(fresh.root / "drafts")
    output = add(fresh, "--replace")
    assert 'drop ["a"]' in output
    assert "differs from a draft: model.network.hidden." in output


def test_a_footer_is_counted_again_without_a_saved_draft(fresh):
    rows = (fresh.root / "toy.csv").read_text()
    (fresh.root / "toy.csv").write_text(rows + "Source: ours\nEnd\n")
    add(fresh, "toy.csv")
    (fresh.root / "toy.csv").write_text(rows)
    shutil.rmtree(fresh.root / "drafts")
    assert "900 steps in all" in add(fresh, "--replace")


def ward(workspace):
    """Four stays of 225 rows. The third has semicolons, a title and a note."""
    folder = workspace.root / "ward"
    folder.mkdir()
    for number, stay in toy_table().groupby(np.arange(900) // 225):
        text = stay.to_csv(index=False)
        if number == 2:
            text = f"Bed three\n{text.replace(',', ';')}End of stay\n"
        (folder / f"Smith{number}.csv").write_text(text)
    return folder


def lengths(workspace):
    real, _ = read_source(stages.Workspace(workspace.root), "mine")
    return real["x"].notnull().any("variable").sum("time").values.tolist()


def test_ingest_follows_the_layouts_of_files_that_differ(fresh):
    ward(fresh)
    add(fresh, "ward")
    usual, odd = entry(fresh)["source"]["layouts"]
    assert usual == {"files": "1-2 4", "separator": ",", "header": 1, "first_row": 2, "footer": 0}
    assert odd == {"files": "3", "separator": ";", "header": 2, "first_row": 3, "footer": 1}
    assert lengths(fresh) == [225] * 4
    edited = [usual | {"footer": 5}, odd | {"first_row": 13}]
    fresh.set("datasets.mine.source.layouts", edited)
    assert lengths(fresh) == [220, 220, 215, 220]
    for wrong, message in [
        ([usual], "each of the files 1 to 4 once"),
        ([usual, odd | {"files": "3-4"}], "each of the files 1 to 4 once"),
        ([usual, odd | {"first_row": 2}], "first_row must be below the header"),
        ([usual, odd | {"separator": ","}], "Smith2.csv"),
    ]:
        fresh.set("datasets.mine.source.layouts", wrong)
        assert message in fresh.error("ingest", "mine")


def test_an_entry_without_layouts_still_reads_files_that_differ(fresh):
    ward(fresh)
    add(fresh, "ward")
    source = entry(fresh)["source"]
    del source["layouts"]
    fresh.set("datasets.mine.source", source)
    assert lengths(fresh) == [225] * 4


def test_layouts_are_found_afresh(fresh):
    folder = ward(fresh)
    add(fresh, "ward")
    assert "layouts" not in add(fresh, "--replace")
    (folder / "Smith0.csv").unlink()
    assert "source.layouts was found afresh" in add(fresh, "--replace")
    assert [layout["files"] for layout in entry(fresh)["source"]["layouts"]] == ["1 3", "2"]
    (folder / "Smith2.csv").unlink()
    add(fresh, "--replace")
    source = entry(fresh)["source"]
    assert ("layouts" in source, source["separator"], lengths(fresh)) == (False, ",", [225] * 2)


def test_a_prior_stays_until_another_is_given(fresh):
    places = "".join(f"{name},{i / 100},0\n" for i, name in enumerate("abcdef"))
    (fresh.root / "places.csv").write_text(f"name,lat,lon\n{places}")
    (fresh.root / "edges.csv").write_text("cause,effect\nb,c\n")
    add(fresh, "toy.csv --coordinates places.csv --within 2")
    for options, graph in [
        ("--drop f", {"method": "distance", "within_km": 2}),
        ("--within 3", {"method": "distance", "within_km": 3}),
        ("--edges edges.csv", {"method": "edges"}),
        ("--drop e", {"method": "edges"}),
        ("--unset edges", {"method": "deepshap", "density": 0.2}),
    ]:
        add(fresh, f"--replace {options}")
        assert entry(fresh)["model"]["graph"] == graph


@pytest.mark.parametrize("changed", ["stays/1.csv", "edges.csv"])
def test_a_changed_source_is_an_error_whose_command_accepts_it(fresh, changed):
    (fresh.root / "stays").mkdir()
    for number, part in toy_table().groupby(np.arange(900) // 300):
        part.to_csv(fresh.root / f"stays/{number}.csv", index=False)
    (fresh.root / "edges.csv").write_text("cause,effect\nb,c\nc,d\n")
    add(fresh, "stays --edges edges.csv --drop a")
    fresh.run("ingest", "mine")
    before = contents(fresh.root / "data")
    lines = (fresh.root / changed).read_text().splitlines()
    (fresh.root / changed).write_text("\n".join(lines[:-1]))

    error = fresh.error("ingest", "mine")
    assert fresh.error("fingerprint") == error
    assert contents(fresh.root / "data") == before
    _, *arguments = shlex.split(error.splitlines()[-1])
    assert "is now pinned" in command(*arguments, folder=fresh.root).output
    fresh.run("fingerprint")
    fresh.run("ingest", "mine")
    assert entry(fresh)["source"]["drop"] == ["a"]


@pytest.mark.parametrize(
    ("chosen", "sealed", "stay"),
    [
        (None, False, []),
        (["weather"], False, ["weather"]),
        (None, True, ["weather", "weather_direct"]),
    ],
)
def test_the_first_dataset_replaces_only_untouched_examples(tmp_path, chosen, sealed, stay):
    workspace = Workspace.create(tmp_path)
    shutil.copy(REPOSITORY / "params.yaml", tmp_path)
    if chosen:
        workspace.set("release.datasets", chosen)
    if sealed:
        (tmp_path / "release").mkdir()
        (tmp_path / "release/0.1.0.dvc").touch()
    add(workspace, "toy.csv")
    assert listed(workspace) == [*stay, "mine"]
    add(workspace, "toy.csv", name="more")
    assert listed(workspace) == [*stay, "mine", "more"]
