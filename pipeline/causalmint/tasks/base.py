"""`TaskType` defines all that differs between the types of task.

The stages, the release, the audit and the scoring are written against this class, and never ask
which type they have. `causalmint.tasks.registry` lists the types.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import xarray as xr
from pydantic import BaseModel

from causalmint.errors import CausalmintError
from causalmint.evaluation import tables
from causalmint.evaluation.evaluator import Evaluator
from causalmint.evaluation.method import Method
from causalmint.evaluation.results import make_leaderboard
from causalmint.evaluation.shortcuts import shortcut_warning
from causalmint.evaluation.tuning import tune_in_process
from causalmint.io.documents import parse
from causalmint.io.pages import render_page, render_without_figures
from causalmint.io.parquet import RowGroup
from causalmint.io.stores import content_digest
from causalmint.schema.base import DatasetName, Sha256, Stored
from causalmint.schema.datacard import Datacard
from causalmint.schema.scores import PROTOCOL_VERSION, Leaderboard
from causalmint.schema.stores import Sampling, StoreAttributes

FAULTS_SHOWN = 5

Shapes = dict[str, tuple[tuple[str, ...], str]]
"""These give the axes and the data type of each array, by its name."""

Mechanisms = Callable[[int], Any]
"""This returns what made a task, given its number. Each type of task says what that must be."""


class Assessment(Stored):
    """Every assessment.json holds these fields, and each type of task adds its own."""

    name: DatasetName
    content_digest: Sha256
    """The digest of the arrays that were assessed."""
    difficulty: Leaderboard
    """The scores of the controls, beside those of one quick method."""
    form: str
    """The name of the type of task."""

    @property
    @abstractmethod
    def splits(self) -> list[str]:
        """The splits that are not empty, in the order train, validation, test."""

    def figures(self) -> dict[str, float]:
        """Return the headline figures by name, for metrics.json and `causalmint diff`."""
        metric = self.difficulty.protocol.metric
        figures = {}
        for method in sorted(result.method for result in self.difficulty.standings):
            value = self.difficulty.value(method)
            if value is not None:
                figures[f"{method}_{metric}"] = value
        return figures


@dataclass(frozen=True)
class Report:
    """This is what the stage `assess` finds out about a dataset."""

    assessment: Assessment
    svgs: dict[str, bytes]
    """The figures, by name."""


class Approximate(NamedTuple):
    """This says how far a figure may move when it is measured again."""

    tolerance: float
    """How far rounding on other hardware can move it."""
    library: str
    """The package with whose version it can move further."""


class TaskType(ABC):
    """A type of task defines its arrays, certificate, metrics, controls, rows and pages.

    A task is one question with one right answer, such as the graph behind some series. There are
    five types: `series`, `systems`, `observed`, `pairs`, and that of ACRE's problems. A generator
    names its type, and its datasets are then certified, scored and released as that type says.

    The folder `templates` beside a subclass holds `report.NAME.html` and `datasheet.NAME.md`. For
    a release's card it holds the section `card.NAME.md`, and the example `row.TRUTH.md`. NAME and
    TRUTH stand for the attributes `name` and `truth`.
    """

    name: ClassVar[str]
    """What generators call the type, and what assessment.json gives as its `form`."""
    truth: ClassVar[str]
    """The array that holds the right answers."""
    assessment: ClassVar[type[Assessment]]
    """The model of assessment.json."""
    evaluator: ClassVar[type[Evaluator]]
    """The metrics, controls and baselines."""
    tags: ClassVar[tuple[str, ...]] = ()
    """The tags that a release with such a dataset gets on the Hugging Face Hub."""
    page_values: ClassVar[Mapping[str, object]] = {}
    """What the templates need besides the assessment. `caption_values` can overrule them."""
    is_certified: ClassVar[bool] = True
    """Whether the truth is proved against a generator, and not given by people."""
    has_hidden_variables: ClassVar[bool] = False
    """Whether a release can keep values for replay apart from the store."""
    scores_depend_on_rounding: ClassVar[bool] = False
    """Whether other hardware can change the scores of the controls, by breaking near ties."""
    further_measurements: ClassVar[Mapping[str, Callable[[xr.Dataset], BaseModel | None]]] = {}
    """How an audit measures again the fields of the assessment that only this type has."""
    approximate: ClassVar[Mapping[str, Approximate]] = {}
    """The figures in those fields that need not repeat exactly, by their last key."""

    @abstractmethod
    def shapes(self, store: xr.Dataset) -> tuple[Shapes, Shapes]:
        """Return the arrays that a store must hold, and then its coordinates without `split`."""

    @abstractmethod
    def counts(self, store: xr.Dataset) -> dict[str, Any]:
        """Return the fields of the assessment that are counted from the store, and so are exact."""

    @abstractmethod
    def row_groups(self, data: xr.Dataset, size: int) -> list[RowGroup]:
        """Return the rows of the Parquet files, in order and in groups of about `size` bytes."""

    @abstractmethod
    def report(
        self, store: xr.Dataset, fields: dict[str, Any], source: xr.Dataset, card: Datacard
    ) -> Report:
        """Complete the assessment from the `fields` that all types share, and draw its figures."""

    def recognises(self, data: xr.Dataset) -> bool:
        """Say whether a loaded dataset is split and scored as this type's are."""
        return self.truth in data

    def certify(self, store: xr.Dataset, mechanisms: Mechanisms) -> Any:
        """Prove that the store's truth is the one that made its data, and return the certificate.

        Args:
            store: The whole dataset.
            mechanisms: Returns what made a task, given its number. That is a `Mechanism` for
                series, and `Equations` for a dynamical system.

        Raises:
            CausalmintError: If the proof fails. The message names the first few faults.
        """
        raise CausalmintError(f"A dataset of {self.name} has no certificate.")

    def select_split(self, data: xr.Dataset, split: str) -> xr.Dataset:
        """Return one split, which lies along `sample`, or along `task` where there are many."""
        (axis,) = data["split"].dims
        return data.isel({axis: np.flatnonzero(data["split"].values == split)})

    def part_for_difficulty(self, store: xr.Dataset) -> xr.Dataset:
        """Return as much of a store as the controls are scored on."""
        return store

    def assess(
        self, store: xr.Dataset, mechanisms: Mechanisms | None, source: xr.Dataset, card: Datacard
    ) -> Report:
        """Certify a store, and then measure it. Nothing is measured if the certificate fails."""
        fields: dict[str, Any] = {"form": self.name, "name": store.attrs["name"]}
        if self.is_certified:
            if mechanisms is None:
                raise CausalmintError(
                    f"A dataset of {self.name} needs a certificate, and its generator has no "
                    "`mechanism` to certify it against."
                )
            fields["certificate"] = self.certify(store, mechanisms)
        fields["content_digest"] = content_digest(store)
        fields["difficulty"] = self.measure_difficulty(store)
        return self.report(store, fields | self.counts(store), source, card)

    def under_first_protocol(self, store: xr.Dataset) -> tuple[xr.Dataset, dict[str, object]]:
        """Return the data and the reference's settings that give the first protocol's scores.

        The assessments of earlier releases hold those scores, and an audit measures them again.
        """
        return store, {}

    def measure_difficulty(
        self, store: xr.Dataset, perturbation: int | None = None, protocol: int = PROTOCOL_VERSION
    ) -> Leaderboard:
        """Score the controls and the evaluator's reference method, under this protocol's version.

        `perturbation` is a seed for moving each value by about its last bit first. A score that
        changes with it rests on a near tie, which other hardware can break the other way.
        """
        from threadpoolctl import threadpool_limits  # The light install does without it.

        data = self.part_for_difficulty(store)
        name = self.evaluator.reference.__name__
        reference = Method(self.evaluator.reference)
        if protocol < PROTOCOL_VERSION:
            data, settings = self.under_first_protocol(data)
            reference = replace(reference, fixed=settings)
        evaluator = self.evaluator.of(data, diagonal=False, by="variable")
        if perturbation is not None:
            evaluator = evaluator.perturbed(perturbation)
        with threadpool_limits(1):  # The order of parallel sums is not fixed.
            entry = tune_in_process(name, reference, evaluator)
            return make_leaderboard(data.attrs["name"], evaluator, [entry])

    def shortcut_warning(self, assessment: Assessment) -> str | None:
        """Warn if a control matches the reference method, and say what to change."""
        return shortcut_warning(assessment.difficulty, self.evaluator.shortcuts)

    @property
    def row_template(self) -> str:
        """The template of the example with which a release's card explains a row."""
        return f"row.{self.truth}.md"

    @property
    def template_packages(self) -> tuple[str, ...]:
        """The packages whose folders `templates` hold this type's pages and their shared parts."""
        own_package, _, _ = type(self).__module__.rpartition(".")
        return own_package, "causalmint.tasks"

    def template_values(
        self, assessment: Assessment, store: StoreAttributes, card: Datacard
    ) -> dict[str, object]:
        """Return what the report and the datasheet are written from."""
        documents = {"card": card, "store": store, "tables": tables}
        warning = {"shortcut_warning": self.shortcut_warning(assessment)}
        return {**dict(assessment), **self.page_values, **documents, **warning}

    def caption_values(self, store: xr.Dataset, source: xr.Dataset) -> dict[str, object]:
        """Return what the report needs to describe its figures, and only the data can tell."""
        return {}

    def render_report(
        self, report: Report, store: xr.Dataset, source: xr.Dataset, card: Datacard
    ) -> str:
        """Return report.html, with its figures inside it."""
        values = self.template_values(report.assessment, StoreAttributes(**store.attrs), card)
        values |= self.caption_values(store, source)
        return render_page(self.template_packages, f"report.{self.name}.html", report.svgs, values)

    def render_report_text(
        self, assessment: Assessment, store: StoreAttributes, card: Datacard
    ) -> str:
        """Write report.html again from a release's documents, with every figure empty."""
        values = self.template_values(assessment, store, card)
        return render_without_figures(self.template_packages, f"report.{self.name}.html", values)


def sampling_of(store: xr.Dataset) -> Sampling:
    """Return the seed and the other settings with which a store was generated."""
    return parse(Sampling, store.attrs["sampling"], "sampling")


def fail(faults: list[str]) -> None:
    """Fail the certificate if there are any faults, and show the first few."""
    if not faults:
        return
    lines = faults[:FAULTS_SHOWN]
    if len(faults) > FAULTS_SHOWN:
        lines.append(f"and {len(faults) - FAULTS_SHOWN} more.")
    raise CausalmintError("\n  ".join(["The certificate failed:", *lines]))


def check_arrays(data: xr.Dataset, dims: Mapping[str, tuple[str, ...]]) -> None:
    """Fail the certificate unless each named array is there, with these axes in this order."""
    faults = []
    for name, expected in dims.items():
        if name not in data or data[name].dims != expected:
            faults.append(f"The store should hold {name}({', '.join(expected)}).")
    fail(faults)


def check_labels(data: xr.Dataset, labels: Mapping[str, object]) -> None:
    """Fail the certificate unless each named coordinate holds these labels in this order."""
    faults = []
    for axis, expected in labels.items():
        if axis not in data.coords or data[axis].values.tolist() != expected:
            faults.append(f'The labels in "{axis}" are not those of the model, in its order.')
    fail(faults)
