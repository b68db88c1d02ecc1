"""A study runs the methods on a table and on its twins, and holds all that advice rests on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from causalmint.advising.dependence import dependent_pairs
from causalmint.advising.findings import Finding, edge_stability, find_edges
from causalmint.advising.reading import Series
from causalmint.advising.recommending import CONTROL, Recommendation, recommend
from causalmint.advising.trials import run_trials, scores_by_length, twin_count
from causalmint.errors import CausalmintError
from causalmint.evaluation.statistics import Flags, Floats
from causalmint.methods.preparing import filled
from causalmint.progress import say, track
from causalmint.schema.scores import Score
from causalmint.transfer.answers import Answer, Failure, Function, ask
from causalmint.transfer.panel import missing_extras, panel
from causalmint.transfer.parts import spread_part, step_count
from causalmint.transfer.record import Record, read_record
from causalmint.transfer.twins import MOST_STEPS, describe_conditions, make_twins

MOST_VALUES = 1_200_000
"""The methods read no more of a table than this many steps times variables."""

Outcome = TypeVar("Outcome")


@dataclass(frozen=True, eq=False)
class Study:
    """This is all that was measured for one table."""

    series: Series
    seed: int
    steps: int
    """How many of the table's steps the methods read."""
    twin_steps: int
    twin_count: int
    conditions: list[str]
    """What the twins are like, in sentences."""
    findings: dict[str, Finding]
    """By method, with the best on the twins first."""
    failures: dict[str, str]
    """By method, why it is not among the findings."""
    missing_extras: dict[str, list[str]]
    """By extra that is not installed, the methods that it would add."""
    dependent: Flags
    """The pairs (cause, effect) whose independence is rejected."""
    record: Record
    recommendation: Recommendation
    stability: Floats
    """The share of resamples in which the recommended method keeps each (cause, effect)."""
    by_length: dict[str, dict[int, Score]]
    """For a few methods, the AUROC on twins by their number of steps."""

    @property
    def recommended(self) -> Finding:
        """This is the finding of the recommended method."""
        return self.findings[self.recommendation.method]


def run_study(series: Series, seed: int) -> Study:
    """Run every installed method on a series and on its twins, and choose one."""
    record = read_record()
    methods = panel()
    variables = len(series.variables)
    whole = spread_part(series.x, MOST_VALUES // variables)
    part = spread_part(whole, MOST_STEPS)
    failures: dict[str, str] = {}

    # The table comes first, so that one which no method can use is refused before the long work.
    on_whole = _ask_all(methods, whole, "running the methods on the table", failures)
    on_part = on_whole
    if part is not whole:
        usable = {name: methods[name] for name in on_whole}
        on_part = _ask_all(usable, part, "running them on the part that twins copy", failures)

    count = twin_count(variables)
    say(f"making {count} twins of {step_count(part):,} steps")
    twins = make_twins(part, count, seed)
    trials = _successes(run_trials({name: methods[name] for name in on_part}, twins), failures)
    ranking = sorted(trials, key=lambda name: -trials[name].auroc.value)
    dependent = dependent_pairs(whole)
    findings = {
        name: find_edges(on_whole[name], on_part[name], trials[name], dependent) for name in ranking
    }

    recommendation = recommend({name: trials[name].auroc.value for name in ranking}, record)
    chosen = recommendation.method
    rivals = [name for name in ranking if name not in (chosen, CONTROL)]
    plotted = {name: methods[name] for name in (chosen, *rivals[:1], CONTROL) if name in trials}
    threshold = trials[chosen].threshold
    return Study(
        series=series,
        seed=seed,
        steps=step_count(whole),
        twin_steps=step_count(part),
        twin_count=len(twins),
        conditions=describe_conditions(twins),
        findings=findings,
        failures=failures,
        missing_extras=missing_extras(),
        dependent=dependent,
        record=record,
        recommendation=recommendation,
        by_length=scores_by_length(plotted, trials, twins),
        stability=edge_stability(methods[chosen], threshold, whole, step_count(part), seed),
    )


def _ask_all(
    methods: Mapping[str, Function], x: Floats, label: str, failures: dict[str, str]
) -> dict[str, Answer]:
    """Return the answers on a series with gaps, and add to `failures` the methods without one."""
    without_gaps = filled(x)
    outcomes = {name: ask(methods[name], without_gaps) for name in track(methods, label)}
    return _successes(outcomes, failures)


def _successes(
    outcomes: Mapping[str, Outcome | Failure], failures: dict[str, str]
) -> dict[str, Outcome]:
    """Return the outcomes that are no failures, and add the others to `failures`."""
    successes = {}
    for name, outcome in outcomes.items():
        if isinstance(outcome, Failure):
            failures[name] = outcome.reason
        else:
            successes[name] = outcome
    if not successes.keys() - {CONTROL}:
        reasons = [f"  {name}: {reason}" for name, reason in failures.items()]
        advice = "Give more steps, longer episodes or fewer variables."
        raise CausalmintError("\n".join(["No method can use this table.", *reasons, advice]))
    return successes
