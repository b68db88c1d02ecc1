"""A method is recommended by whatever has been shown to predict real systems."""

from collections.abc import Mapping
from dataclasses import dataclass

from causalmint.errors import CausalmintError
from causalmint.evaluation.tables import score_text
from causalmint.transfer.record import DESIGNED_IN_VIEW, Record

CONTROL = "correlation"
"""It stands beside the methods, and is never recommended."""


@dataclass(frozen=True)
class Recommendation:
    """This names a method, and gives the reasons in whole sentences."""

    method: str
    reasons: list[str]


def recommend(on_twins: Mapping[str, float], record: Record) -> Recommendation:
    """Choose among the methods that ran, given the mean AUROC of each on the table's twins.

    The twins decide only if the record shows that this beats the winner on other real systems.
    """
    candidates = [name for name in on_twins if name != CONTROL]
    recorded = [name for name in candidates if name in record.methods]
    if not recorded:
        raise CausalmintError(
            "No method that has a record on real systems could use this table.\n"
            "Give more data, or longer episodes."
        )
    twins_winner = max(candidates, key=lambda name: on_twins[name])
    if record.twins_decide:
        reasons = [
            f"It has the highest AUROC on this table's twins, {on_twins[twins_winner]:.2f}.",
            f"On {len(record.systems)} real systems, the twins' winner was a better pick than the "
            "winner on the other systems, so the twins decide.",
            DESIGNED_IN_VIEW,
        ]
        return Recommendation(twins_winner, reasons)

    method, *others = sorted(recorded, key=lambda name: -record.real_auroc(name).value)
    reasons = [
        f"Of the methods that ran, it has the highest mean AUROC on {len(record.systems)} real "
        f"systems with known graphs: {score_text(record.real_auroc(method), 2)}.",
        "Brackets hold 95% intervals.",
    ]
    if others:
        reasons.append(_describe_lead(method, others[0], record))
    if twins_winner == method:
        verdict = "It is also the best on this table's twins. They do not decide"
    else:
        verdict = (
            f"On this table's twins, {twins_winner} is the best, with {on_twins[twins_winner]:.3f} "
            f"against {on_twins[method]:.3f}. They do not decide"
        )
    reasons.append(
        f"{verdict}, since their winner has not been shown to be a better pick than the winner on "
        "other real systems."
    )
    return Recommendation(method, [*reasons, DESIGNED_IN_VIEW])


def _describe_lead(method: str, runner_up: str, record: Record) -> str:
    lead = record.lead(method, runner_up)
    sentence = f"It leads {runner_up} there by {score_text(lead, 2)}"
    is_shown = lead.low is not None and lead.low > 0
    return f"{sentence}." if is_shown else f"{sentence}, which could be chance."
