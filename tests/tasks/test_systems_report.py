"""The report on dynamical systems draws each setting, in a way that suits its variables."""

import numpy as np
import pytest
import xarray as xr

from causalmint.release.audit.contents import Released
from causalmint.release.recipe import Recipe
from causalmint.tasks.graph import systems_report
from pinned import RELEASES


def store_of(**settings):
    """Return tasks with one sample of two sine waves."""
    tasks = len(settings["system"])
    waves = np.sin(np.arange(200)[:, None] / [10, 3])
    names = ["a", "b"]
    return xr.Dataset(
        {"x": (("task", "sample", "time", "variable"), np.tile(waves, (tasks, 1, 1, 1)))},
        {"task": range(tasks), "variable": names, "node": ("variable", names)}
        | {name: ("task", values) for name, values in settings.items()},
    )


@pytest.fixture
def phase_plots(monkeypatch):
    """Gives the panels of a store's phase plots, without saving any figure."""
    monkeypatch.setattr(systems_report, "as_svg", lambda figure: figure)
    monkeypatch.setattr(systems_report, "SystemsAssessment", dict)
    for other in ("_plot_series", "_plot_graphs"):
        monkeypatch.setattr(systems_report, other, lambda tasks: None)
    return lambda store: systems_report.report_on_systems(store, {}).svgs["attractors"].axes


def test_each_forcing_is_drawn_and_named(phase_plots):
    panels = phase_plots(store_of(system=["Ring"] * 4, forcing=[10.0, 10.0, 40.0, 10.0]))
    assert [each.get_title() for each in panels] == ["0: Ring (forcing 10)", "2: Ring (forcing 40)"]
    assert [each.get_xlabel() for each in panels] == ["b against a"] * 2


def test_variables_of_different_systems_get_a_delay_plot(phase_plots):
    store = store_of(system=["Chen + Lorenz", "Chen + Thomas"])
    panel, _ = phase_plots(store)
    assert panel.get_xlabel() == "a(t + 9) against a(t)"
    series = store["x"].values[0, 0, :, 0]
    np.testing.assert_array_equal(panel.lines[0].get_data(), [series[:-9], series[9:]])


def test_one_sample_is_not_plural():
    release = RELEASES / "2/dynamics"
    dataset = Released.read(release / "flows", Recipe.read(release / "recipe"))
    assessment = dataset.assessment
    single = assessment.model_copy(update={"samples": {"test": assessment.tasks}})
    page = dataset.task_type.render_report_text(single, dataset.facts.store, dataset.card)
    assert "each with 1 sample of" in page
