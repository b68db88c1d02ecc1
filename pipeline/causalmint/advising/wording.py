"""A study is put into sentences and tables here, for the page, the terminal and a notebook."""

import numpy as np

from causalmint.advising.recommending import CONTROL
from causalmint.advising.study import Study
from causalmint.evaluation.tables import Table
from causalmint.schema.scores import Score
from causalmint.transfer.report import NONE, decimals


def percent(share: Score | None) -> str:
    """Write a share as in "81% [76%, 85%]". Shares of edges always have an interval."""
    return NONE if share is None else f"{share.value:.0%} [{share.low:.0%}, {share.high:.0%}]"


def method_table(study: Study) -> Table:
    """Return a row for each method, with its figures on real systems, twins and the table."""
    record = study.record
    roles = {study.recommendation.method: " (recommended)", CONTROL: " (control)"}
    rows = [
        ["Method", "AUROC, real systems", "AUROC, twins", "False, twins", "Found, twins", "Kept"]
    ]
    for name, finding in study.findings.items():
        trial = finding.trial
        rows.append(
            [
                name + roles.get(name, ""),
                decimals(record.real_auroc(name) if name in record.methods else None),
                decimals(trial.auroc),
                percent(trial.false_share),
                percent(trial.recall),
                f"{finding.kept.sum():,}",
            ]
        )
    return rows


def edge_table(study: Study) -> Table:
    """Return a row for each edge that the recommended method keeps, the highest score first."""
    names = study.series.variables
    finding = study.recommended
    others = [
        other.kept
        for name, other in study.findings.items()
        if name not in (study.recommendation.method, CONTROL)
    ]
    rows = [["Cause", "Effect", "Score", "Stability", "Other methods", "Reverse kept"]]
    edges = sorted(map(tuple, np.argwhere(finding.kept)), key=lambda edge: -finding.scores[edge])
    for cause, effect in edges:
        rows.append(
            [
                names[cause],
                names[effect],
                f"{finding.scores[cause, effect]:.3g}",
                f"{study.stability[cause, effect]:.0%}",
                f"{sum(kept[cause, effect] for kept in others)} of {len(others)}",
                "yes" if finding.kept[effect, cause] else "no",
            ]
        )
    return rows


def system_table(study: Study) -> Table:
    """Return the recommended method's AUROC on each real system, and on its twins."""
    record = study.record
    method = study.recommendation.method
    rows = [["System", f"{method}, twins", f"{method}, real", f"{CONTROL}, real"]]
    for system in record.systems:
        real = record.real[system]
        values = (record.twins[system].get(method), real.get(method), real.get(CONTROL))
        rows.append([system, *(NONE if value is None else f"{value:.2f}" for value in values)])
    return rows


def describe_graph(study: Study) -> str:
    """Say how many edges the recommended method keeps, or why it keeps none."""
    variables = len(study.series.variables)
    pairs = variables * (variables - 1)
    method = study.recommendation.method
    kept = int(study.recommended.kept.sum())
    if kept:
        return f"{method} keeps {kept:,} of the {pairs:,} possible edges."
    if not study.dependent.any():
        return (
            "No edge is kept, since no two variables are shown to depend on each other. An effect "
            "may still be there, if it is weak, slow or nonlinear, or if the table is short."
        )
    return (
        f"{method} keeps no edge. Some variables depend on each other, but none of those pairs "
        "scores above its threshold."
    )


def describe_optimism(study: Study) -> str:
    """Say how far the figures on twins overstated those on real systems."""
    method = study.recommendation.method
    optimism = study.record.optimism(method) if method in study.record.methods else None
    if optimism is None:
        return f"{method} has no record on real systems, so its figures on twins are unchecked."
    comparison = f"AUROC on twins less that on the real table was {decimals(optimism)}"
    sentence = f"Over {len(study.record.systems)} real systems, {method}'s {comparison}."
    if optimism.value > 0:
        return f"{sentence} So allow for a lower AUROC and more false edges than on the twins."
    return f"{sentence} The share of false edges on twins may still be too low."


def describe_data_used(study: Study) -> list[str]:
    """Say where the methods or the twins have less than the whole table."""
    total = study.series.summary.steps
    samples, length, _ = study.series.x.shape
    sentences = []
    if samples * length < total:
        sentences.append(
            f"The episodes were cut into {samples:,} sample(s) of {length:,} steps, which leaves "
            f"out {total - samples * length:,} of {total:,} steps."
        )
    if study.steps < samples * length:
        sentences.append(
            f"The methods read {study.steps:,} of the {total:,} steps, in stretches that are "
            "spread over the table."
        )
    if study.twin_steps < study.steps:
        sentences.append(
            f"The twins copy {study.twin_steps:,} of the {total:,} steps, in stretches that are "
            "spread over the table. Their scores, the number of pairs above each threshold and the "
            "stability are for that length."
        )
    return sentences


def describe_extras(study: Study) -> list[str]:
    """Say what each extra that is not installed would add, and how good that is on real systems."""
    record = study.record
    sentences = []
    for extra, methods in study.missing_extras.items():
        sentence = f"The extra {extra} would add {' and '.join(methods)}."
        recorded = [name for name in methods if name in record.methods]
        chosen = study.recommendation.method
        if recorded and chosen in record.methods:
            best = max(recorded, key=lambda name: record.real_auroc(name).value)
            sentence += (
                f" On real systems {best} scores {record.real_auroc(best).value:.2f}, and "
                f"{chosen} {record.real_auroc(chosen).value:.2f}."
            )
        sentences.append(f"{sentence} In causalmint's folder, run pip install '.[{extra}]'")
    return sentences


def warnings_on_recommended(study: Study) -> list[str]:
    """Return what should lower the trust in the recommended method's figures."""
    method = study.recommendation.method
    finding = study.recommended
    warnings = []
    if finding.unlike:
        warnings.append(
            f"{method} behaves unlike on the twins: {finding.unlike} Its figures on them may not "
            "hold here."
        )
    if len(study.series.variables) == 2:
        warnings.append(
            "With two variables, every twin has one edge, so the scores tell only the stronger "
            "direction. The effect may be mutual."
        )
    control = study.findings.get(CONTROL)
    if control and control.trial.auroc.value >= finding.trial.auroc.value:
        warnings.append(f"On the twins, {method} does no better than plain correlation.")
    record = study.record
    if {method, CONTROL} <= set(record.methods) and record.lead(method, CONTROL).value <= 0:
        warnings.append(f"On real systems, {method} does no better than plain correlation.")
    return warnings
