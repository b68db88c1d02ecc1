"""A record of transfer is laid out here as tables, as sentences and as plain data."""

from typing import Any

from causalmint.evaluation.tables import Table, score_text
from causalmint.io.pages import aligned
from causalmint.schema.scores import Score
from causalmint.transfer.record import DESIGNED_IN_VIEW, ENSEMBLE, Record

NONE = "n/a"
LEGEND = [
    "Agreement is Spearman's correlation with the ranking on real systems: of the mean rankings, "
    "and the mean of each system's own.",
    "The loss is the AUROC by which the predicted winner falls short of a system's best method.",
    f"Neither counts {ENSEMBLE}, which learns from twins. For each system, it learnt from the "
    "others' twins only. With one system it has the shipped weights.",
    DESIGNED_IN_VIEW,
    "Intervals are at 95%, over the systems. The real graphs are judgement, without a certificate.",
]


def decimals(figure: Score | None) -> str:
    """Write a figure as in "0.81 [0.76, 0.85]"."""
    return NONE if figure is None else score_text(figure, 2)


def predictor_table(record: Record) -> Table:
    """Return a row for each way to choose a method, with how it did on the real systems."""
    rows = [["Choosing by", "Agreement, mean ranking", "Agreement, by system", "AUROC lost"]]
    for predictor in record.predictors():
        figures = (predictor.agreement, predictor.agreement_by_system, predictor.loss)
        rows.append([predictor.name, *map(decimals, figures)])
    return rows


def method_table(record: Record) -> Table:
    """Return a row for each method, with its AUROC on each real system and on their twins."""
    rows = [["Method", "Real systems", "Their twins", *record.systems]]
    for method in record.methods:
        means = [decimals(record.real_auroc(method)), f"{record.twin_auroc(method).value:.2f}"]
        rows.append([method, *means, *(f"{each[method]:.2f}" for each in record.real.values())])
    return rows


def report_lines(record: Record) -> list[str]:
    """Lay out a record for a terminal."""
    protocol = (
        f"Methods ran at their defaults, on up to {record.steps:,} steps of each real table and on "
        f"up to {record.twins_each} twins of it."
    )
    tables = [*aligned(method_table(record)), "", *aligned(predictor_table(record)), ""]
    return [*tables, protocol, *LEGEND]


def report_json(record: Record) -> dict[str, Any]:
    """Return a record as plain data, with the figures that follow from it."""
    predictors = []
    for predictor in record.predictors():
        figures = {
            name: figure and figure.model_dump(exclude={"by_seed"})
            for name, figure in vars(predictor).items()
            if name != "name"
        }
        predictors.append({"name": predictor.name, **figures})
    return record.model_dump() | {"predictors": predictors, "twins_decide": record.twins_decide}
