"""Scores: of one method, of all on one dataset, and leaderboard.json."""

from typing import Any, Literal

from pydantic import JsonValue

from causalmint.schema.base import Document, Sha256, Stored, Version

Outcome = Literal["answered", "abstained", "crashed", "timed out"]

Level = Literal["variable", "node"]

SIGNIFICANCE = 0.05
TITLES = {
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "shd": "SHD",
    "shd_per_edge": "SHD per possible edge",
    "lagged_auroc": "AUROC by lag",
    "lagged_average_precision": "Average precision by lag",
    "weighted_accuracy": "Weighted accuracy",
    "accuracy": "Accuracy",
    "query_accuracy": "Query accuracy",
    "problem_accuracy": "Problem accuracy",
    "direct_accuracy": "Direct",
    "indirect_accuracy": "Indirect",
    "screening_off_accuracy": "Screening-off",
    "backward_blocking_accuracy": "Backward-blocking",
}


class Score(Document):
    """With its 95% bootstrap interval."""

    value: float
    low: float
    high: float
    by_seed: list[float] | None = None
    """For a stochastic method. `value` is their mean."""


class Result(Document):
    """One method on one dataset."""

    method: str
    control: bool
    scores: dict[str, Score]
    """By metric. Empty for a method that answered no task."""
    runs: dict[Outcome, int]
    """A run is one task with one seed."""
    settings: dict[str, JsonValue]
    warnings: list[str]
    by_share_decided: dict[str, float] | None = None
    """For decisions: the weighted accuracy on the most confident share of the weight."""
    breakdown: dict[str, dict[str, Score]] | None = None
    """By a setting of the tasks and then by its value, the metric that ranks."""
    seconds: float | None = None
    """Of all runs together."""


class Contrast(Document):
    """Two methods, compared on the same tasks by the first metric."""

    better: str
    worse: str
    difference: float
    p: float
    adjusted_p: float
    """By Holm's method, over the board's contrasts."""
    significant: bool


class Protocol(Document):
    metric: str
    """The one that ranks."""
    tasks: list[int]
    tasks_left_out: int
    """Of the mean of AUROC and average precision, since their graph is empty or full."""
    diagonal: bool
    by: Level = "variable"
    seeds: int
    resamples: int
    resampled: str
    test: str
    summary: str


class Leaderboard(Document):
    dataset: str
    protocol: Protocol
    standings: list[Result]
    """Best first."""
    contrasts: list[Contrast]

    def value(self, method: str) -> float | None:
        """Of the metric that ranks."""
        (scores,) = (standing.scores for standing in self.standings if standing.method == method)
        return scores[self.protocol.metric].value if self.protocol.metric in scores else None

    def rows(self) -> list[dict[str, Any]]:
        """A row for each method and metric. One that answered nothing has a row without values."""
        nothing = {self.protocol.metric: dict.fromkeys(Score.model_fields)}
        return [
            {"dataset": self.dataset, "method": standing.method, "metric": metric}
            | score
            | standing.model_dump(include={"control", "runs", "warnings"})
            | (
                standing.model_dump(include={"breakdown"})
                if metric in nothing and standing.breakdown
                else {}
            )
            for standing in self.standings
            for metric, score in (standing.model_dump()["scores"] or nothing).items()
        ]


class LeaderboardFile(Stored):
    version: Version
    """The release's."""
    manifest: Sha256
    """The release's digest: that of its manifest.json."""
    content_digests: dict[str, Sha256]
    time_limit: float
    """Seconds for each run."""
    code: dict[str, Sha256]
    """By method, the digest of the file that defines it."""
    libraries: dict[str, str]
    boards: list[Leaderboard]
