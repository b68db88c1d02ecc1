"""These documents hold scores: of one method, of all methods on a dataset, and leaderboard.json.

Tables and figures are made from a stored leaderboard alone. So the names of metrics, controls and
arguments that have a special meaning in one are listed here.
"""

from typing import Any, Literal, NamedTuple

from pydantic import JsonValue

from causalmint.schema.base import Document, Sha256, Stored, Version


class Metric(NamedTuple):
    """This says how a metric is shown."""

    title: str
    decimals: int = 3
    chance_level: float | None = None
    """What a random guess scores. It is given for the metrics that rank methods."""


METRICS = {
    "auroc": Metric("AUROC", chance_level=1 / 2),
    "average_precision": Metric("Average precision"),
    "shd": Metric("SHD", decimals=0),
    "shd_per_edge": Metric("SHD per possible edge"),
    "lagged_auroc": Metric("AUROC by lag"),
    "lagged_average_precision": Metric("Average precision by lag"),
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
SUPPLIED_ARGUMENTS = {"images", "lags", "lit", "roles", "seed"}
"""The protocol gives these to a method that names them, so they are not among its settings."""

Outcome = Literal["answered", "abstained", "crashed", "timed out"]
Level = Literal["variable", "node"]


class Score(Document):
    """A score is the value of a metric, with its 95% bootstrap interval."""

    value: float
    low: float
    high: float
    by_seed: list[float] | None = None
    """The value for each seed of a stochastic method. `value` is their mean."""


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
    """The time that all runs took together."""


class Contrast(Document):
    """A contrast compares two methods on the same tasks, by the ranking metric."""

    better: str
    worse: str
    difference: float
    p: float
    adjusted_p: float
    """The p-value after Holm's correction over all of the leaderboard's contrasts."""
    significant: bool


class Protocol(Document):
    """The protocol says what was scored, and how the intervals and p-values were found."""

    metric: str
    """The metric by which methods are ranked."""
    tasks: list[int]
    tasks_left_out: int
    """How many tasks have an empty or full graph, and so no AUROC or average precision."""
    diagonal: bool
    by: Level = "variable"
    seeds: int
    resamples: int
    resampled: str
    """What the bootstrap resamples, in words."""
    test: str
    """The test that compares two methods, in words."""
    summary: str

    def sentences(self) -> list[str]:
        """Describe the protocol to the reader of a table of scores."""
        sentences = [
            self.summary,
            f"Brackets hold 95% intervals, from resampling {self.resampled}.",
        ]
        if self.tasks_left_out:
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
                row |= result.model_dump(include={"control", "runs", "warnings"})
                if metric == self.protocol.metric and result.breakdown:
                    row |= result.model_dump(include={"breakdown"})
                rows.append(row)
        return rows


class LeaderboardFile(Stored):
    """leaderboard.json holds a leaderboard for each dataset, and what they were made from."""

    version: Version
    """The version of the release."""
    manifest: Sha256
    """The digest of the release, which is that of its manifest.json."""
    content_digests: dict[str, Sha256]
    time_limit: float
    """How many seconds each run was allowed."""
    code: dict[str, Sha256]
    """The digest of the file that defines each method."""
    libraries: dict[str, str]
    boards: list[Leaderboard]
