"""What a certificate checked."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from numpy.typing import NDArray

from causalmint.schema.base import Document
from causalmint.schema.params import SPLITS
from causalmint.tasks.base import Assessment


class LabelCertificate(Document):
    """Of blicket problems. It too is only ever written for a dataset that passed."""

    queries: int
    assignments: int
    """Choices of blickets that were tried, in all problems together."""
    images: int

    def findings(self) -> list[str]:
        return [
            f"All {self.queries:,} labels and types equal those from trying each of "
            f"{self.assignments:,} choices of blickets.",
            "Every problem follows from the seed, and the regime's rule for its splits holds.",
        ] + [
            f"In all {self.images:,} images, the light and each object's colour were read from the "
            "pixels, and the masks, boxes and descriptions agree with the panels."
        ] * bool(self.images)


GUESSES = {
    "majority": "The commonest label",
    "lookup": "A lookup of the structure, without the lights",
    "trees": "Boosted trees on the structure, without the lights",
    "lights": "A lookup of the lights, without the objects",
}


class Shortcuts(Document):
    """Query accuracies, by guess."""

    within_training: dict[str, float]
    """By cross-validation."""
    on_test: dict[str, float]
    structures: int
    """Of the contexts in training and test."""
    test_structures_in_training: float
    """A share of the test problems."""

    def cells(self) -> list[list[str]]:
        return [["Guess", "Cross-validated in training", "On the test split"]] + [
            [title, f"{self.within_training[name]:.1%}", f"{self.on_test[name]:.1%}"]
            for name, title in GUESSES.items()
        ]

    def explanation(self) -> str:
        return (
            "A structure is which objects stand where, whatever they look like and in any order of "
            f"the panels. Training and test have {self.structures:,}, and "
            f"{self.test_structures_in_training:.1%} of the test problems have one that occurs in "
            "training. The table gives the share of queries that each guess answers."
        )


class BlicketsAssessment(Assessment):
    form: Literal["blickets"]
    problems: dict[str, int]
    """By split."""
    labels: dict[str, float]
    """Each one's share of the queries."""
    types: dict[str, float]
    certificate: LabelCertificate
    shortcuts: Shortcuts | None
    """Null where there are too few problems."""

    @property
    def splits(self) -> list[str]:
        return [split for split in SPLITS if split in self.problems]

    def figures(self) -> dict[str, float]:
        return {f"{name}_share": share for name, share in self.labels.items()} | super().figures()


class Problems(Protocol):
    """What drew the tasks of a dataset of blicket problems."""

    @property
    def regime(self) -> str: ...

    @property
    def objects(self) -> list[tuple[str, str, str]]:
        """The shape, material and colour of each."""

    def draw(self, seed: int, tasks: range, splits: Sequence[str]) -> dict[str, NDArray[Any]]:
        """The store's arrays for `tasks`, without images. `splits` is that of every task."""
