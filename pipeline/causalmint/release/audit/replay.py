"""With `--replay`, an audit runs the certificate and measures the assessment's figures again.

Scores rest on ranks, so on other hardware they are either the same or differ by a whole swap of
two nearly tied values. A difference is excused only for a method that has such ties: one whose
scores change when the data are perturbed in their last bit.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic_core import to_jsonable_python

from causalmint.generators.interface import OTHER_LIBRARIES, ROUNDING, Unchecked, Verdict
from causalmint.io.documents import Difference, differences
from causalmint.release.audit import first_protocol
from causalmint.release.audit.contents import Released, ran_this_code
from causalmint.release.audit.report import Check
from causalmint.schema.layout import ASSESSMENT
from causalmint.schema.scores import PROTOCOL_VERSION, Leaderboard

SCORE_TOLERANCE = 1.5e-4  # Scores have four decimals.
P_VALUE_TOLERANCE = 0.011  # This is relative, since p-values have three significant figures.
PERTURBED_RUNS = 8
MARGIN = 3
"""A ranking score may be off by this many times the most that a perturbation moved it."""
FIGURE_TABLES = ("scores", "breakdown", "by_share_decided", "settings", "tuning")
OF_ALL_CONTRASTS = ("adjusted_p", "significant")
RANDOM_LIBRARIES = {"numpy": {"random", "learnt"}, "scikit-learn": {"learnt"}}
"""By library, the controls whose guesses may change with its version."""


@dataclass(frozen=True)
class Measurements:
    """This measures a store and its model again, each thing when it is first needed."""

    dataset: Released

    @cached_property
    def certificate(self) -> Any:
        """The certificate, if there is one. The release gives only weights and numbers for it."""
        mechanisms = self.dataset.generator.mechanisms(self.dataset.model, "cpu")
        if mechanisms is None:
            return None
        return self.dataset.task_type.certify(self.dataset.store, mechanisms)

    @cached_property
    def redrawn(self) -> Verdict:
        """The generator's own check of what else follows from the seed."""
        dataset = self.dataset
        if dataset.generator.redraw is None:
            return Verdict()
        return dataset.generator.redraw(dataset.params, dataset.model, dataset.store)

    @cached_property
    def difficulty(self) -> Leaderboard:
        """The scores of the controls and of the reference method."""
        return self._measure_difficulty(perturbation=None)

    @cached_property
    def perturbed(self) -> list[Leaderboard]:
        """The scores under other rounding, for a type of task whose scores depend on it."""
        if not self.dataset.task_type.scores_depend_on_rounding:
            return []
        return [self._measure_difficulty(seed) for seed in range(PERTURBED_RUNS)]

    @cached_property
    def further(self) -> dict[str, Any]:
        """The fields of the assessment that only its type of task has, as JSON."""
        measurements = self.dataset.task_type.further_measurements
        return {
            name: to_jsonable_python(measure(self.dataset.store))
            for name, measure in measurements.items()
        }

    def _measure_difficulty(self, perturbation: int | None) -> Leaderboard:
        protocol = self.dataset.assessment.difficulty.protocol.version
        return self.dataset.task_type.measure_difficulty(self.dataset.store, perturbation, protocol)


def check_replay(check: Check, dataset: Released, measured: Measurements) -> None:
    """Run the certificate again, and compare the assessment with all that can be measured."""
    figures = dataset.figures
    if measured.certificate is None:
        check.findings.append("There is nothing to replay or certify: the data were not generated.")
    else:
        check.findings += measured.certificate.findings()
        _check_certificate(check, figures["certificate"], measured.certificate.model_dump())
    check.add(measured.redrawn)
    _check_difficulty(check, dataset, measured)
    _check_further(check, dataset, measured.further)
    if not check.faults:
        check.findings.append(f"The figures in {ASSESSMENT} were measured again.")


def _check_difficulty(check: Check, dataset: Released, measured: Measurements) -> None:
    """Compare the scores of the controls, under the protocol that the assessment names."""
    stated = dataset.assessment.difficulty
    is_first = stated.protocol.version < PROTOCOL_VERSION
    if is_first:
        check.unchecked.append(first_protocol.UNCHECKED)
        if ran_this_code(dataset.records["assess"], dataset.params.kind):
            check.faults.append(f"{ASSESSMENT} claims an earlier protocol than its code applies.")

    def as_stated(leaderboard: Leaderboard) -> Leaderboard:
        return first_protocol.as_first_protocol(leaderboard, stated) if is_first else leaderboard

    def perturbed() -> list[Leaderboard]:
        return list(map(as_stated, measured.perturbed))

    changed = {name for name in RANDOM_LIBRARIES if not dataset.used_same("assess", name)}
    check_leaderboard(check, stated, as_stated(measured.difficulty), perturbed, changed)


def _check_certificate(check: Check, stated: dict[str, Any], measured: dict[str, Any]) -> None:
    for difference in differences(stated, measured, ("certificate",)):
        is_error = difference.field == "certificate.replay_error"
        if is_error and 0 <= difference.stated <= measured["replay_tolerance"]:
            check.unchecked.append(Unchecked(ASSESSMENT, difference.field, ROUNDING))
        else:
            check.faults.append(f"In {ASSESSMENT}, {difference}.")


def _check_further(check: Check, dataset: Released, measured: dict[str, Any]) -> None:
    """Compare the fields of the assessment that only its type of task has."""
    stated = {name: dataset.figures[name] for name in measured}
    for difference in differences(stated, measured):
        approximate = dataset.task_type.approximate.get(difference.path[-1])
        if approximate and difference.is_within(approximate.tolerance):
            check.unchecked.append(Unchecked(ASSESSMENT, difference.field, ROUNDING))
        elif (
            approximate
            and not dataset.used_same("assess", approximate.library)
            and difference.is_within(1)
        ):
            check.unchecked.append(Unchecked(ASSESSMENT, difference.field, OTHER_LIBRARIES))
        else:
            check.faults.append(f"In {ASSESSMENT}, {difference}.")


@dataclass(frozen=True)
class _Figure:
    """This says which of a leaderboard's figures a difference is in."""

    methods: set[str]
    """The method of a result, or the two of a contrast."""
    name: str
    """Such as value, low or p."""
    of_one_method: bool = False
    metric: str | None = None
    """Only for a method's overall scores."""


def check_leaderboard(
    check: Check,
    stated: Leaderboard,
    measured: Leaderboard,
    perturbed: Callable[[], list[Leaderboard]],
    changed: Collection[str],
) -> None:
    """Compare two leaderboards. If they differ, `perturbed` measures under other rounding.

    `changed` are those of `RANDOM_LIBRARIES` whose versions differ from the stage's.
    """
    if not _is_in_order(stated):
        check.faults.append(
            f"In {ASSESSMENT}, difficulty should list each method once, best first."
        )
    found = _differences(stated, measured)
    if not found:
        return
    moves = []
    for leaderboard in perturbed():
        moves += _differences(leaderboard, measured)
    for difference in found:
        field = ".".join(["difficulty", *difference.path[:2]])
        if _is_rounding(difference, moves, measured.protocol.metric):
            check.unchecked.append(Unchecked(ASSESSMENT, field, ROUNDING))
        elif _rests_on(changed, difference):
            check.unchecked.append(Unchecked(ASSESSMENT, field, OTHER_LIBRARIES))
        else:
            check.faults.append(f"In {ASSESSMENT}, difficulty.{difference}.")


def _is_in_order(leaderboard: Leaderboard) -> bool:
    """Say whether each method and each contrast stands once, with the better method first."""
    methods = [result.method for result in leaderboard.standings]
    pairs = [(contrast.better, contrast.worse) for contrast in leaderboard.contrasts]
    if len(set(methods)) < len(methods) or len(set(pairs)) < len(pairs):
        return False
    places = {method: place for place, method in enumerate(methods)}
    for better, worse in pairs:
        if places.get(better, -1) >= places.get(worse, -1):
            return False
    values = [-1 if value is None else value for value in map(leaderboard.value, methods)]
    return values == sorted(values, reverse=True)


def _differences(one: Leaderboard, other: Leaderboard) -> list[Difference]:
    """Return the differences that go beyond the last digit that is written."""
    found = []
    for difference in differences(_by_method(one), _by_method(other)):
        tolerance = SCORE_TOLERANCE
        if difference.path[-1] in ("p", "adjusted_p"):
            tolerance = P_VALUE_TOLERANCE * difference.expected + 1e-12
        if not difference.is_within(tolerance):
            found.append(difference)
    return found


def _by_method(leaderboard: Leaderboard) -> dict[str, Any]:
    """Return a leaderboard as JSON that does not depend on the order of the methods."""
    document = leaderboard.model_dump(mode="json")
    document["standings"] = {each["method"]: each for each in document["standings"]}
    contrasts = {}
    for contrast in document["contrasts"]:
        pair = [contrast.pop("better"), contrast.pop("worse")]
        if pair != sorted(pair):
            contrast["difference"] *= -1
        contrasts[" ".join(sorted(pair))] = contrast
    return document | {"contrasts": contrasts}


def _figure_of(difference: Difference) -> _Figure | None:
    """Read a path into `_by_method`'s document. Return None if it leads to no figure."""
    match difference.path:
        case ("contrasts", pair, name):
            return _Figure(set(pair.split()), name)
        case ("standings", method, "scores", metric, name):
            return _Figure({method}, name, of_one_method=True, metric=metric)
        case ("standings", method, table, *keys) if table in FIGURE_TABLES:
            return _Figure({method}, keys[-1] if keys else table, of_one_method=True)
    return None


def _is_rounding(difference: Difference, moves: list[Difference], ranking_metric: str) -> bool:
    """Say whether rounding can explain a difference. `moves` are what perturbing changed."""
    figure = _figure_of(difference)
    if figure is None:
        return False
    if figure.name in OF_ALL_CONTRASTS:
        return bool(moves)
    has_ties = False
    largest_move = 0.0
    for move in moves:
        moved = _figure_of(move)
        if moved is None or not moved.of_one_method or not moved.methods <= figure.methods:
            continue
        has_ties = True
        # Every overall score but the Hamming distance lies between 0 and 1.
        if moved.metric not in (None, "shd") and move.is_within(1):
            largest_move = max(largest_move, abs(move.stated - move.expected))
    if figure.metric == ranking_metric and figure.name == "value":
        return difference.is_within(MARGIN * largest_move)
    return has_ties


def _rests_on(libraries: Collection[str], difference: Difference) -> bool:
    """Say whether a figure rests on a control whose guesses change with one of these libraries."""
    figure = _figure_of(difference)
    if figure is None or not libraries:
        return False
    controls = {control for library in libraries for control in RANDOM_LIBRARIES[library]}
    return bool(figure.methods & controls) or figure.name in OF_ALL_CONTRASTS
