"""The card and the datasheets say how each type of task is to be read."""

import re
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

import causalmint
from causalmint.io.documents import read_yaml
from causalmint.release.cards import Facts, render_card, render_datasheet
from causalmint.schema.datacard import Datacard
from causalmint.schema.params import ReleaseParams
from causalmint.schema.stores import StoreAttributes
from causalmint.tasks.registry import TASK_TYPES, read_assessment
from pinned import RELEASES

FOLDERS = {
    "series": RELEASES / "2/causaltime/direct",
    "systems": RELEASES / "2/dynamics/flows",
    "observed": RELEASES / "2/observed/plant",
    "pairs": RELEASES / "2/pairs/couples",
    "blickets": RELEASES / "2/acre/comp",
}
RELEASE = ReleaseParams(version="1.0.0", datasets=["any"])
ABOUT_GRAPHS = [
    "`graph` sums over lags",
    "it may have cycles",
    "`lagged_graph`, in `store.zarr`, gives the lags",
    "Rows are separate runs, which must not be joined end to end",
]


def facts_of(task_type):
    return facts_in(FOLDERS[task_type])


def facts_in(folder):
    datacard = read_yaml(folder.parent / f"recipe/datacards/{folder.name}.yaml")
    store = causalmint.load(folder.parent, folder.name)
    return Facts(
        card=Datacard.model_validate(datacard),
        store=StoreAttributes.model_validate(store.attrs),
        assessment=read_assessment(folder / "assessment.json"),
        sources=[],
    )


def card_of(facts):
    return render_card({facts.assessment.name: facts}, RELEASE, history=None)


@pytest.mark.parametrize("task_type", TASK_TYPES)
def test_only_graph_tasks_are_said_to_sum_over_lags_and_to_have_separate_runs(task_type):
    facts = facts_of(task_type)
    expected = ABOUT_GRAPHS if task_type in ("series", "systems") else []
    for page in (card_of(facts), render_datasheet(facts, RELEASE)):
        assert [sentence for sentence in ABOUT_GRAPHS if sentence in page] == expected


@pytest.mark.parametrize(
    ("time_steps", "ending"),
    [
        ([0.025], "It is 0.025 throughout."),
        ([0.025, [0.025, 0.025]], "It is 0.025 throughout."),
        ([0.025, 0.05], "It differs between tasks or variables."),
        ([[0.025, 0.05]], "It differs between tasks or variables."),
    ],
)
def test_a_datasheet_states_the_sampling_step_where_one_holds_for_all(time_steps, ending):
    answer = answer_on_sampling_step(time_steps)
    assert answer.startswith("The store's attribute `time_steps` gives it")
    assert answer.endswith(ending)


def test_a_datasheet_promises_no_sampling_step_that_the_store_lacks():
    assert answer_on_sampling_step(None).startswith("This store does not state it")


@pytest.mark.parametrize(
    ("dataset", "claim"),
    [
        ("dynamics/flows", "each task lies in one split"),
        ("dynamics_formulas/deterministic", "one system at several levels of noise"),
    ],
)
def test_a_datasheet_says_truly_how_several_tasks_are_split(dataset, claim):
    folder = RELEASES / "2" / dataset
    (axis,) = causalmint.load(folder.parent, folder.name)["split"].dims
    datasheet = render_datasheet(facts_in(folder), RELEASE)
    assert re.search(rf"runs along `{axis}`, [^.]*{claim}", datasheet)
    assert "A task lies in one split" not in datasheet


def answer_on_sampling_step(time_steps):
    facts = facts_of("systems")
    store = facts.store.model_copy(update={"time_steps": time_steps})
    datasheet = render_datasheet(replace(facts, store=store), RELEASE)
    (answer,) = re.findall(r"\n\n\*\*What is the sampling step\?\*\* (.*)\n\n", datasheet)
    return answer


@pytest.mark.parametrize("task_type", TASK_TYPES)
def test_a_card_shows_a_row_with_its_truth_and_only_real_columns(task_type):
    shown = re.findall(r'^row\["(\w+)"\]', card_of(facts_of(task_type)), re.MULTILINE)
    columns = pq.read_schema(min(FOLDERS[task_type].glob("*.parquet"))).names
    assert TASK_TYPES[task_type].truth in shown
    assert set(shown) <= set(columns)
