"""These documents hold scores: of one method, of all methods on a dataset, and leaderboard.json.

Tables and figures are made from a stored leaderboard alone. So the names of metrics, controls and
arguments that have a special meaning in one are listed here.
"""

from typing import Any, Final, Literal, NamedTuple

from pydantic import Field, JsonValue

from causalmint.schema.base import Document, Sha256, Stored, Version
from causalmint.schema.conditions import CLEAN

PROTOCOL_VERSION: Final = 2
"""It rises when the same store would get other figures, so that an audit knows what to expect."""


class Metric(NamedTuple):
    """This says how a metric is shown."""

    title: str
    decimals: int = 3
    chance_level: float | None = None
    """What a random guess scores. It is given for the metrics that rank methods."""
    lower_is_better: bool = False


METRICS = {
    "auroc": Metric("AUROC", chance_level=1 / 2),
    "average_precision": Metric("Average precision"),
    "false_edge_share": Metric("False edges", lower_is_better=True),
    "shd": Metric("SHD", decimals=0, lower_is_better=True),
    "shd_per_edge": Metric("SHD per possible edge", lower_is_better=True),
    "precision": Metric("Precision"),
    "recall": Metric("Recall"),
    "confounded_edge_share": Metric("False and confounded", lower_is_better=True),
    "confounded_precision": Metric("Confounded precision"),
    "confounded_recall": Metric("Confounded recall"),
    "induced_edge_share": Metric("False and induced", lower_is_better=True),
    "recall_weak": Metric("Weakest third"),
    "recall_medium": Metric("Middle third"),
    "recall_strong": Metric("Strongest third"),
    "own_shd": Metric("Own SHD", decimals=0, lower_is_better=True),
    "own_false_edge_share": Metric("Own false edges", lower_is_better=True),
    "lagged_pair_auroc": Metric("Lagged AUROC"),
    "lagged_pair_average_precision": Metric("Lagged average precision"),
    "lagged_auroc": Metric("AUROC by lag"),
    "lagged_average_precision": Metric("Average precision by lag"),
    "same_step_auroc": Metric("Same-step AUROC"),
    "same_step_average_precision": Metric("Same-step average precision"),
    "adjacency_auroc": Metric("Adjacency AUROC"),
    "adjacency_average_precision": Metric("Adjacency average precision"),
    "weighted_accuracy": Metric("Weighted accuracy", chance_level=1 / 2),
    "accuracy": Metric("Accuracy"),
    "query_accuracy": Metric("Query accuracy", chance_level=1 / 3),
    "problem_accuracy": Metric("Problem accuracy"),
    "direct_accuracy": Metric("Direct"),
    "indirect_accuracy": Metric("Indirect"),
    "screening_off_accuracy": Metric("Screening-off"),
    "backward_blocking_accuracy": Metric("Backward-blocking"),
}
"""The metrics, in the order of a table's columns."""
SIGNIFICANCE = 0.05
EXACT_METHODS = {"oracle"}
"""Their scores show that the tasks can be solved, and not that a method is good."""
REVERSIBLE_CONTROLS = {"node_order", "variance_order", "r2_order"}
"""Each is as easy a guess when it is reversed, and then scores 1 minus its score."""
SUPPLIED_ARGUMENTS = {"images", "lit", "missing", "roles", "seed"}
"""The protocol gives these to a method that names them, so they are not among its settings."""

ROW_FIELDS = {"control", "runs", "settings", "tuning", "data_used", "seconds", "warnings"}
"""The fields of a result that each of its rows repeats."""

Outcome = Literal["answered", "abstained", "crashed", "timed out"]
Level = Literal["variable", "node"]


class Score(Document):
    """A score is the value of a metric, with its 95% confidence interval."""

    value: float
    low: float | None
    """It is None, as `high` is, where the data are too few for an interval to hold its level."""
    high: float | None
    by_seed: list[float] | None = None
    """The value for each seed of a stochastic method. `value` is their mean."""


class Tuning(Document):
    """This says what was chosen for a method. The truth of the scored tasks had no part in it."""

    tried: int
    """How many settings its grid has."""
    chosen: dict[str, JsonValue]
    """The chosen value of each setting that varies in the grid."""
    threshold: float | None = None
    """The score above which there is an edge, where one was tuned for all tasks."""
    hindsight_gain: float | None = None
    """How much the ranking metric would rise if the scored tasks' truth chose the setting."""


class Result(Document):
    """A result says how one method did on one dataset."""

    method: str
    control: bool
    scores: dict[str, Score]
    """The scores by metric. There are none for a method that answered no task."""
    runs: dict[Outcome, int]
    """How many runs had each outcome. A run is one task with one seed."""
    settings: dict[str, JsonValue]
    warnings: list[str]
    by_share_decided: dict[str, float] | None = None
    """The weighted accuracy of decisions, on the most confident share of the weight."""
    breakdown: dict[str, dict[str, Score]] | None = None
    """The ranking metric, by a setting of the tasks and then by that setting's value."""
    seconds: float | None = None
    """The time that the scored runs took together, without tuning."""
    tuning: Tuning | None = None
    data_used: float | None = None
    """The share of its data that the method says it read, if that was not all."""


class Contrast(Document):
    """A contrast compares two methods on the same tasks, by the ranking metric."""

    better: str
    worse: str
    difference: float
    p: float
    adjusted_p: float
    """The p-value after Holm's correction over all contrasts that are listed with it."""
    significant: bool


class Protocol(Document):
    """The protocol says what was scored, and how the intervals and p-values were found."""

    metric: str
    """The metric by which methods are ranked."""
    tasks: list[int]
    tasks_left_out: int
    """How many tasks have an empty or full graph, and so no AUROC of their own."""
    diagonal: bool
    by: Level = "variable"
    seeds: int
    resamples: int
    resampled: str | None
    """What is resampled, in words. It is None where there are no intervals or tests."""
    test: str
    """The test that compares two methods, in words."""
    summary: str
    version: Literal[1, 2] = 1
    """The version of the protocol. The first did not record it."""
    tuning_tasks: list[int] = Field(default_factory=list)
    """The tasks whose truth chooses settings and thresholds. None of them is scored."""

    def sentences(self) -> list[str]:
        """Describe the protocol to the reader of a table of scores."""
        sentences = [self.summary]
        if self.resampled:
            sentences.append(f"Brackets hold 95% intervals, from resampling {self.resampled}.")
        else:
            sentences.append("There is too little to resample, so there are no intervals or tests.")
        if 0 < self.tasks_left_out < len(self.tasks):  # The summary says so if it is all of them.
            sentences.append(
                f"{self.tasks_left_out} graph(s) are empty or full, and have no AUROC."
            )
        return sentences


class Leaderboard(Document):
    """A leaderboard holds the results of all methods and controls on one dataset."""

    dataset: str
    protocol: Protocol
    standings: list[Result]
    """The results, with the best first."""
    contrasts: list[Contrast]

    @property
    def title(self) -> str:
        """What tells this leaderboard from the others beside it."""
        return self.dataset

    def ranked(self) -> list[Result]:
        """Return the results that have a value of the ranking metric, with the best first."""
        return [result for result in self.standings if self.protocol.metric in result.scores]

    def value(self, method: str) -> float | None:
        """Return a method's value of the ranking metric, or None if it has none."""
        (result,) = (result for result in self.standings if result.method == method)
        score = result.scores.get(self.protocol.metric)
        return score.value if score else None

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each method and metric.

        A method that answered no task has one row, without values.
        """
        no_scores = {self.protocol.metric: dict.fromkeys(Score.model_fields)}
        rows = []
        for result in self.standings:
            scores = result.model_dump()["scores"] or no_scores
            for metric, score in scores.items():
                row = {"dataset": self.dataset, "method": result.method, "metric": metric, **score}
                row |= result.model_dump(include=ROW_FIELDS)
                if metric == self.protocol.metric and result.breakdown:
                    row |= result.model_dump(include={"breakdown"})
                rows.append(row)
        return rows


class ObservedLeaderboard(Leaderboard):
    """This is the leaderboard of one dataset under one condition, at one level."""

    condition: str = CLEAN
    level: float = 0.0
    observation: str = CLEAN
    """All that was done to the data, such as `noise=0.5, average=3`."""

    @property
    def title(self) -> str:
        """The dataset's name, with how it was observed unless it is clean."""
        return self.dataset if self.observation == CLEAN else f"{self.dataset} ({self.observation})"


class Point(Document):
    """A point of a curve is one level of its condition."""

    level: float | None
    """It is None where no number stands for the level, as for a `length` without a limit."""
    label: str
    """The level as a table or an axis shows it."""
    board: int
    """The position of its leaderboard in `boards`. Curves may share one, such as the clean one."""


class Curve(Document):
    """A curve follows one dataset through the levels of one condition, from the mildest."""

    dataset: str
    condition: str
    points: list[Point]
    held: str = ""
    """What else was done to the data at every level, such as `average=3`."""
    swept: bool
    """Whether a sweep asked for it. If not, it joins conditions that were published or given."""

    @property
    def title(self) -> str:
        """The dataset's name, with what is held fixed."""
        return f"{self.dataset} ({self.held})" if self.held else self.dataset


class MeanRanks(Document):
    """These are the methods' mean ranks over all datasets that are ranked by one metric."""

    metric: str
    datasets: list[str]
    ranks: dict[str, Score]
    """The mean rank of each method and control, with the best first. The best possible is 1."""
    controls: list[str]
    contrasts: list[Contrast]
    over_conditions: bool = False
    """Whether a dataset was run under several conditions, over which its ranks are averaged."""


class LeaderboardFile(Stored):
    """leaderboard.json holds a leaderboard for each dataset and condition, and their origins."""

    version: Version | None
    """The version of the release. It is None for datasets that were given already loaded."""
    manifest: Sha256 | None
    """The digest of the release, which is that of its manifest.json."""
    content_digests: dict[str, Sha256]
    """By a leaderboard's title, the digest of its dataset as it was observed."""
    time_limit: float
    """How many seconds each run was allowed."""
    code: dict[str, Sha256]
    """The digest of each method's code and grid."""
    libraries: dict[str, str]
    boards: list[ObservedLeaderboard]
    curves: list[Curve] = Field(default_factory=list)
    mean_ranks: list[MeanRanks] = Field(default_factory=list)
    shortcuts: dict[str, str] = Field(default_factory=dict)
    """By a leaderboard's title, a warning where a control matches the best method."""

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each dataset, condition, level, method and metric.

        Every sweep has all its levels, so a leaderboard that sweeps share is listed under each.
        """
        places = [
            (point.board, curve.condition, point.level)
            for curve in self.curves
            if curve.swept
            for point in curve.points
        ]
        swept = {position for position, _, _ in places}
        for position, board in enumerate(self.boards):
            if position not in swept:
                places.append((position, board.condition, board.level))
        rows = []
        for position, condition, level in places:
            board = self.boards[position]
            place = {"dataset": board.dataset, "condition": condition, "level": level}
            rows += [place | row | {"observation": board.observation} for row in board.rows()]
        return rows
