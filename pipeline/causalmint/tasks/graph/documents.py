"""These models define assessment.json for series and for dynamical systems."""

from typing import Literal, NamedTuple

from pydantic import Field

from causalmint.schema.base import Document
from causalmint.tasks.base import Assessment

Measure = Literal["discriminative", "mmd", "cross_correlation", "marginal", "autocorrelation"]


class Description(NamedTuple):
    """This is how the report and the datasheet present a measure of fidelity."""

    title: str
    meaning: str


MEASURES: dict[Measure, Description] = {
    "discriminative": Description(
        "Discriminative score",
        "How far from 0.5 the AUROC is for the stronger of an LSTM and boosted trees.",
    ),
    "mmd": Description(
        "MMD", "Squared maximum mean discrepancy with an RBF kernel. It can be just below 0."
    ),
    "cross_correlation": Description(
        "Cross-correlation",
        "The mean difference in lagged correlation between different variables.",
    ),
    "marginal": Description(
        "Marginals", "The mean Kolmogorov-Smirnov distance of each variable's values."
    ),
    "autocorrelation": Description("Autocorrelation", "The mean difference in autocorrelation."),
}
ATTACK_TITLES = {"averages": "Averages over whole episodes", "windows": "Windows of a few steps"}


class Edge(Document):
    """This is one edge of a task's graph, with its strength."""

    task: int
    cause: str
    effect: str
    strength: float


class Certificate(Document):
    """This says what was checked, over all tasks. It is only written for a dataset that passed."""

    probes: int
    """The number of stored windows on which each intervention was made."""
    edges: int
    """The number of (lag, cause, effect) triples whose intervention changed the effect."""
    non_edges: int
    """The number of triples whose intervention left the effect exactly unchanged."""
    confounded_pairs: int
    weak_below: float
    weak_edges: list[Edge]
    """The edges between observed variables with a strength under `weak_below`, weakest first."""
    replayed_values: int
    replay_error: float
    """The largest difference of a replayed from a stored value, in the variable's scale."""
    replay_tolerance: float

    def figures(self) -> dict[str, float]:
        """Return the certificate's part of the headline figures."""
        return {"weak_edges": len(self.weak_edges), "replay_error": self.replay_error}

    def findings(self) -> list[str]:
        """Return what was shown, as the sentences that an audit prints."""
        return [
            f"All {self.edges:,} lagged edges move their effect, and all {self.non_edges:,} "
            "non-edges do not.",
            f"All {self.replayed_values:,} values follow from the model, within "
            f"{self.replay_error:.2g} standard deviations ({self.replay_tolerance:g} allowed).",
        ]


class Distance(Document):
    """This is one measure of fidelity, on which 0 is a perfect match."""

    value: float
    """The distance of generated from real data."""
    floor: float
    """The distance of one half of the real data from the other."""


class Fidelity(Document):
    """This says how far windows of generated series are from real ones."""

    window: int
    """The number of steps in each window."""
    windows: int
    """The number of real windows, and of generated ones. The floor has half as many."""
    distances: dict[Measure, Distance]
    classifiers: dict[Literal["lstm", "trees"], Distance]
    """Each classifier's |AUROC - 0.5|. The discriminative score is the larger."""


class LongWindows(Document):
    """This says how far long windows are from real ones, which shows cycles and slow drift."""

    window: int
    """The number of steps in each window."""
    windows: int
    """The number of real windows, and of generated ones. The floor has half as many."""
    discriminative: Distance
    """|AUROC - 0.5| of boosted trees on each variable's level and its variance at each scale."""
    spectrum: Distance
    """The mean absolute difference in power at each frequency, in decibels."""


class Contents(Document):
    """This counts what a store of series holds."""

    tasks: int
    samples: dict[str, int]
    """The number of samples in each split, in all tasks together."""
    steps: int
    lags: int
    variables: dict[str, list[str]]
    """The names of the variables, by role."""
    edges: int
    """The number of edges between different observed variables, in each task."""
    possible_edges: int


class SourceSummary(Document):
    """This counts the real data that a generator was fitted to."""

    episodes: int
    steps: int
    """The number of steps in all episodes together."""
    missing: float
    """The share of values that are gaps."""
    warnings: list[str] = Field(default_factory=list)
    """The warnings that reading the source gave."""


class Attack(Document):
    """A membership-inference attack tries to tell the fitted episodes from those held out."""

    auroc: float
    """The AUROC of calling an episode fitted if samples lie near it. 0.5 is a blind guess."""
    p_value: float
    """The probability of so high an AUROC, if samples are no nearer to fitted episodes."""
    distance_ratio: float
    """The median distance from a fitted episode to the nearest sample, over a held-out one's."""


class Disclosure(Document):
    """This says what the samples give away about the episodes of the source."""

    fitted: int
    """The number of episodes that the generator learnt from. Those of one subject count as one."""
    held_out: int
    attacks: dict[Literal["averages", "windows"], Attack]
    """The attacks, by what they compare: averages over whole episodes, or short windows."""

    @property
    def episodes(self) -> int:
        """The number of episodes that are long enough to learn from."""
        return self.fitted + self.held_out

    def table_rows(self) -> list[list[str]]:
        """Lay the attacks out as a table with a header."""
        rows = [["Compared by", "AUROC", "p-value", "Distance ratio"]]
        for name, attack in self.attacks.items():
            figures = f"{attack.auroc:.2f}", f"{attack.p_value:.2g}", f"{attack.distance_ratio:.2f}"
            rows.append([ATTACK_TITLES[name], *figures])
        return rows

    def explanation(self) -> str:
        """Say what the table shows."""
        return (
            f"The generator was fitted to {self.fitted:,} episodes, and never saw another "
            f"{self.held_out:,}. Episodes of one subject count as one. Two attacks try to tell "
            "which were fitted, by how near the samples come to them. An AUROC of 0.5 is a blind "
            "guess, and a distance ratio of 1 means that the nearest sample is no nearer to a "
            "fitted episode than to another. Neither attack succeeded, but another could."
        )


class SeriesAssessment(Assessment):
    """This is the assessment of series from a generator that was fitted to real data."""

    form: Literal["series"]
    contents: Contents
    source: SourceSummary
    certificate: Certificate
    fidelity: Fidelity | None
    """This is null where there are too few windows to compare."""
    long_windows: LongWindows | None = None
    """This is null where there are too few such windows, and in an assessment from before them."""
    disclosure: Disclosure | None = None
    """This is null where the source has too few episodes to hold some out, and in format 1."""

    @property
    def splits(self) -> list[str]:
        """The splits that hold samples."""
        return list(self.contents.samples)

    def figures(self) -> dict[str, float]:
        """Return the headline figures of fidelity, disclosure, difficulty and the certificate."""
        figures: dict[str, float] = {}
        if self.fidelity:
            for name, distance in self.fidelity.distances.items():
                figures[name] = distance.value
                figures[f"{name}_floor"] = distance.floor
        if self.long_windows:
            for measure in ("discriminative", "spectrum"):
                distance = getattr(self.long_windows, measure)
                figures[f"long_{measure}"] = distance.value
                figures[f"long_{measure}_floor"] = distance.floor
        if self.disclosure:
            attacks = self.disclosure.attacks.values()
            figures["disclosure_auroc"] = max(attack.auroc for attack in attacks)
        return figures | super().figures() | self.certificate.figures()


class SystemsAssessment(Assessment):
    """This is the assessment of runs of dynamical systems."""

    form: Literal["systems"]
    tasks: int
    samples: dict[str, int]
    """The number of samples in each split, in all tasks together."""
    steps: int
    variables: int
    nodes: int
    density: float
    """The share of pairs of different variables that are edges, over all tasks."""
    certificate: Certificate
    redrawn: dict[str, int]
    """The number of runs that diverged and were drawn again, for each setting that had any."""

    @property
    def splits(self) -> list[str]:
        """The splits that hold samples."""
        return list(self.samples)

    def figures(self) -> dict[str, float]:
        """Return the counts, and the headline figures of difficulty and the certificate."""
        counts = {"tasks": self.tasks, "redrawn": sum(self.redrawn.values())}
        return counts | super().figures() | self.certificate.figures()
