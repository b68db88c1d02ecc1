"""`add --observed` takes a table with its known graph, and never one about people."""

import pytest

from causalmint.generators.observed.system_params import TableSource
from causalmint.generators.observed.system_source import ingest
from causalmint.io.documents import read_yaml, write_yaml
from causalmint.tasks.graph.ragged import tables_of
from measured import EDGES, NAMES, pairs_of, plant_table, write_plant
from pinned import CARD
from workspaces import Workspace

TABLE = ("plant.csv", "--episode", "run")
OBSERVED = (*TABLE, "--observed", "--edges", "edges.csv")


@pytest.fixture
def desk(desk):
    write_plant(desk.root)
    (desk.root / "datacards").mkdir()
    return desk


def table_of(desk):
    source = TableSource.model_validate(desk.entry["source"])
    (table,) = tables_of(ingest(source, lambda file: desk.root / file.path))
    return table


def write_card(desk, name, people):
    card = CARD | {"origin": CARD["origin"] | {"people": people}}
    write_yaml(desk.root / f"datacards/{name}.yaml", card)


def test_it_is_added_and_replaced_only_when_asked_for(desk):
    output = desk.add(*OBSERVED, "--open-pairs", "open.csv", "--drop", "b")
    assert "publishes the table's real values" in output
    assert read_yaml(desk.root / "datacards/mine.yaml")["origin"]["people"] is None
    table = table_of(desk)
    assert pairs_of(table, table.graph) == {edge for edge in EDGES if "b" not in edge}
    assert pairs_of(table, ~table.known) == {("a", "c"), ("d", "f"), ("f", "d")}

    Workspace(desk.root).set("datasets.mine.sample", {"sizes": [3]})
    assert "give --observed again" in desk.refusal("--replace")
    desk.add("--replace", "--observed", "--unset", "open-pairs", "--unset", "drop")
    table = table_of(desk)
    assert (table.variables, pairs_of(table, ~table.known)) == (NAMES, set())
    assert desk.entry["sample"] == {"sizes": [3]}


def test_edges_alone_draft_a_generator_whose_name_cannot_pass_to_the_rows(desk):
    desk.add(*TABLE, "--edges", "edges.csv")
    assert desk.entry["kind"] == "causaltime"
    assert "Choose another name" in desk.refusal("--replace", "--observed")


def test_a_matrix_gives_the_same_graph_unless_it_has_a_gap(desk):
    rows = [[cause, *(str(int((cause, effect) in EDGES)) for effect in NAMES)] for cause in NAMES]
    matrix = "".join(f"{','.join(row)}\n" for row in [["", *NAMES], *rows])
    desk.write({"matrix.csv": matrix, "gap.csv": matrix.replace("a,0,1,0", "a,0,1,")})
    assert "Give it with --matrix" in desk.refusal(*TABLE, "--observed", "--edges", "matrix.csv")
    assert 'no number for "a" -> "c"' in desk.refusal(*TABLE, "--observed", "--matrix", "gap.csv")
    desk.add(*TABLE, "--observed", "--matrix", "matrix.csv")
    table = table_of(desk)
    assert pairs_of(table, table.graph) == set(EDGES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*TABLE, "--observed"), "needs the table's known graph"),
        ((*OBSERVED, "--suite"), "--suite is for generated data"),
        ((*TABLE, "--open-pairs", "open.csv"), "--open-pairs is for --observed"),
    ],
)
def test_options_that_do_not_go_together_are_refused(desk, arguments, message):
    assert message in desk.refusal(*arguments)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("cause,effect,status\na,b,sure\nb,c,open\n", "--open-pairs"),
        ("a,b,?\nb,c,\n", "--open-pairs"),
        ("cause,effect\na,z\n", "is not a variable"),
        ("cause,effect\na,a\n", "has no edge between two of its variables"),
    ],
)
def test_a_doubtful_or_empty_graph_is_refused(desk, edges, message):
    desk.write({"edges.csv": edges})
    assert message in desk.refusal(*OBSERVED)


@pytest.mark.parametrize(
    ("file", "titles", "sign"),
    [
        ("plant.csv", {"run": "PatientID"}, 'The column "PatientID"'),
        ("subject_07.csv", {}, 'The name "subject_07.csv"'),
        ("plant.csv", {"run": "USUBJID"}, 'The column "USUBJID"'),
        ("plant.csv", {"f": "Sex"}, 'The variable "Sex"'),
        ("plant.csv", {"f": "patient_weight"}, 'The variable "patient_weight"'),
    ],
)
def test_a_table_that_looks_like_peoples_is_refused(desk, file, titles, sign):
    desk.write({file: plant_table().rename(columns=titles), "edges.csv": "cause,effect\na,b\n"})
    arguments = (file, "--episode", titles.get("run", "run"), "--observed", "--edges", "edges.csv")
    assert f"{sign} suggests that the table describes people" in desk.refusal(*arguments)
    write_card(desk, "mine", people=False)
    assert "Wrote params.yaml" in desk.add(*arguments)


def test_the_files_of_a_folder_of_people_are_refused(desk):
    files = {f"patients/{run}.csv": rows[NAMES] for run, rows in plant_table().groupby("run")}
    desk.write(files)
    arguments = (*files, "--each-file", "episode", "--observed", "--edges", "edges.csv")
    assert 'The name "patients" suggests' in desk.refusal(*arguments)


def test_an_unfinished_datacard_is_heard(desk):
    desk.write({"datacards/mine.yaml": "origin: {people: true}\n"})
    assert "The datacard of mine says" in desk.refusal(*OBSERVED)
    table = plant_table().rename(columns={"run": "user"})
    desk.write({"datacards/mine.yaml": "origin: {people: false}\n", "plant.csv": table})
    assert "Wrote params.yaml" in desk.add("plant.csv", "--episode", "user", *OBSERVED[3:])


@pytest.mark.parametrize("dataset", ["mine", "other"])
def test_a_table_that_any_datacard_says_is_peoples_is_refused(desk, dataset):
    desk.write_entry({"files": [{"path": "plant.csv"}]}, name="other")
    write_card(desk, "mine", people=False)
    write_card(desk, dataset, people=True)
    assert f"The datacard of {dataset} says" in desk.refusal(*OBSERVED)


def test_a_build_stops_before_any_stage_once_the_datacard_says_people(desk):
    desk.add(*OBSERVED)
    workspace = Workspace(desk.root)
    workspace.set("release.datasets", ["mine"])
    workspace.run("fingerprint")
    write_card(desk, "mine", people=True)
    assert "the kind observed releases every row" in workspace.error("fingerprint")
