"""TO WRITE."""

from typing import Literal

from pydantic import Field

from causalmint.schema.base import Document
from causalmint.tasks.base import Assessment


class Edge(Document):
    task: int
    cause: str
    effect: str
    strength: float


class Certificate(Document):
    """What was checked, over all tasks. It is only ever written for a dataset that passed."""

    probes: int
    """Stored windows on which each intervention was made."""
    edges: int
    """(lag, cause, effect) triples whose intervention changed the effect."""
    non_edges: int
    """Triples whose intervention left the effect exactly unchanged."""
    confounded_pairs: int
    weak_below: float
    weak_edges: list[Edge]
    """Edges between observed variables with a strength under `weak_below`, weakest first."""
    replayed_values: int
    replay_error: float
    """The largest difference, in units of the variable's scale."""
    replay_tolerance: float

    def figures(self) -> dict[str, float]:
        return {"weak_edges": len(self.weak_edges), "replay_error": self.replay_error}

    def findings(self) -> list[str]:
        return [
            f"All {self.edges:,} lagged edges move their effect, and all {self.non_edges:,} "
            "non-edges do not.",
            f"All {self.replayed_values:,} values follow from the model, within "
            f"{self.replay_error:.2g} standard deviations ({self.replay_tolerance:g} allowed).",
        ]


Measure = Literal["discriminative", "mmd", "cross_correlation", "marginal", "autocorrelation"]

# Each measure's title and meaning, for people.
MEASURES: dict[Measure, tuple[str, str]] = {
    "discriminative": (
        "Discriminative score",
        "How far from 0.5 the AUROC is for the stronger of an LSTM and boosted trees.",
    ),
    "mmd": ("MMD", "Squared maximum mean discrepancy with an RBF kernel. It can be just below 0."),
    "cross_correlation": (
        "Cross-correlation",
        "The mean difference in lagged correlation between different variables.",
    ),
    "marginal": ("Marginals", "The mean Kolmogorov-Smirnov distance of each variable's values."),
    "autocorrelation": ("Autocorrelation", "The mean difference in autocorrelation."),
}
ATTACKS = {"averages": "Averages over whole episodes", "windows": "Windows of a few steps"}


class Distance(Document):
    """0 is a perfect match."""

    value: float
    """Generated against real."""
    floor: float
    """One half of the real data against the other."""


class Fidelity(Document):
    window: int
    """Steps in each window compared."""
    windows: int
    """Windows on each side. The floor has half as many."""
    distances: dict[Measure, Distance]
    classifiers: dict[Literal["lstm", "trees"], Distance]
    """|AUROC - 0.5| of each. `discriminative` is the larger."""


class Contents(Document):
    tasks: int
    samples: dict[str, int]
    """By split, in all tasks together."""
    steps: int
    lags: int
    variables: dict[str, list[str]]
    """Names by role."""
    edges: int
    """Between different observed variables, in each task."""
    possible_edges: int


class SourceSummary(Document):
    episodes: int
    steps: int
    """In all episodes together."""
    missing: float
    """The share of values that are gaps."""
    warnings: list[str] = Field(default_factory=list)
    """What is doubtful about the source."""


class Attack(Document):
    """An attempt to tell the episodes that a generator was fitted to from those held out."""

    auroc: float
    """Of calling an episode fitted if samples lie near it. 0.5 is a blind guess."""
    p_value: float
    """Of so high an AUROC, if the samples are no nearer to fitted episodes than to others."""
    distance_ratio: float
    """The median distance from a fitted episode to the nearest sample, over a held-out one's."""


class Disclosure(Document):
    """What the samples give away about the episodes of the source."""

    fitted: int
    """The episodes that the generator learnt from. Those of one subject count as one."""
    held_out: int
    attacks: dict[Literal["averages", "windows"], Attack]
    """By what is compared: the averages over whole episodes, or windows of a few steps."""

    @property
    def episodes(self) -> int:
        """Those that are long enough to learn from."""
        return self.fitted + self.held_out

    def cells(self) -> list[list[str]]:
        """Lay the attacks out as a table with a header."""
        rows = [["Compared by", "AUROC", "p-value", "Distance ratio"]]
        for name, attack in self.attacks.items():
            figures = f"{attack.auroc:.2f}", f"{attack.p_value:.2g}", f"{attack.distance_ratio:.2f}"
            rows.append([ATTACKS[name], *figures])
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
    form: Literal["series"]
    contents: Contents
    source: SourceSummary
    certificate: Certificate
    fidelity: Fidelity | None
    """Null where there are too few windows to compare."""
    disclosure: Disclosure | None = None
    """Null where the source has too few episodes to hold some out, and in format 1."""

    @property
    def splits(self) -> list[str]:
        return list(self.contents.samples)

    def figures(self) -> dict[str, float]:
        found: dict[str, float] = {}
        for name, distance in self.fidelity.distances.items() if self.fidelity else ():
            found |= {name: distance.value, f"{name}_floor": distance.floor}
        if self.disclosure:
            found["disclosure_auroc"] = max(each.auroc for each in self.disclosure.attacks.values())
        return found | super().figures() | self.certificate.figures()


class SystemsAssessment(Assessment):
    form: Literal["systems"]
    tasks: int
    samples: dict[str, int]
    """By split, in all tasks together."""
    steps: int
    variables: int
    nodes: int
    density: float
    """The share of pairs of different variables that are edges, over all tasks."""
    certificate: Certificate
    redrawn: dict[str, int]
    """By setting, the runs that diverged and were drawn again, where there were any."""

    @property
    def splits(self) -> list[str]:
        return list(self.samples)

    def figures(self) -> dict[str, float]:
        counts = {"tasks": self.tasks, "redrawn": sum(self.redrawn.values())}
        return counts | super().figures() | self.certificate.figures()
