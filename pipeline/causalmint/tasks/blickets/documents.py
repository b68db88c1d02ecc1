"""These models define assessment.json for blicket problems."""

from typing import Literal

from causalmint.methods.blickets.enumeration import Flags
from causalmint.schema.base import Document
from causalmint.schema.params import SPLITS
from causalmint.tasks.base import Assessment

GUESS_TITLES = {
    "majority": "The commonest label",
    "lookup": "A lookup of the structure, without the lights",
    "trees": "Boosted trees on the structure, without the lights",
    "lights": "A lookup of the lights, without the objects",
}


class LabelCertificate(Document):
    """This says what was checked, over all problems. It is written only if they passed."""

    queries: int
    assignments: int
    """The number of choices of blickets that were tried, in all problems together."""
    images: int

    def findings(self) -> list[str]:
        """Return what was shown, as the sentences that the pages and an audit give."""
        findings = [
            f"All {self.queries:,} labels and types equal those from trying each of "
            f"{self.assignments:,} choices of blickets.",
            "Every problem follows from the seed, and the regime's rule for its splits holds.",
        ]
        if self.images:
            findings.append(
                f"In all {self.images:,} images, the light and each object's colour were read from "
                "the pixels, and the masks, boxes and descriptions agree with the panels."
            )
        return findings


class Shortcuts(Document):
    """This says how many queries can be answered without the lights, or without the objects."""

    within_training: dict[str, float]
    """Each guess's query accuracy, by cross-validation on the training problems."""
    on_test: dict[str, float]
    """Each guess's query accuracy on the test problems."""
    structures: int
    """The number of different structures among the contexts of training and test."""
    test_structures_in_training: float
    """The share of test problems whose structure occurs in training."""

    def table_rows(self) -> list[list[str]]:
        """Lay the accuracies out as a table with a header."""
        rows = [["Guess", "Cross-validated in training", "On the test split"]]
        for name, title in GUESS_TITLES.items():
            rows.append([title, f"{self.within_training[name]:.1%}", f"{self.on_test[name]:.1%}"])
        return rows

    def explanation(self) -> str:
        """Say what the table shows."""
        return (
            "A structure is which objects stand where, whatever they look like and in any order of "
            f"the panels. Training and test have {self.structures:,}, and "
            f"{self.test_structures_in_training:.1%} of the test problems have one that occurs in "
            "training. The table gives the share of queries that each guess answers."
        )


class BlicketsAssessment(Assessment):
    """This is the assessment of blicket problems."""

    form: Literal["blickets"]
    problems: dict[str, int]
    """The number of problems in each split."""
    labels: dict[str, float]
    """Each label's share of the queries."""
    types: dict[str, float]
    """Each type's share of the queries."""
    certificate: LabelCertificate
    shortcuts: Shortcuts | None
    """This is null where there are too few problems."""

    @property
    def splits(self) -> list[str]:
        """The splits that hold problems."""
        return [split for split in SPLITS if split in self.problems]

    def figures(self) -> dict[str, float]:
        """Return each label's share, and the headline figures of difficulty."""
        shares = {f"{name}_share": share for name, share in self.labels.items()}
        return shares | super().figures()


def share_of(flags: Flags) -> float:
    """Return the share of `flags` that are true, rounded as an assessment states it."""
    return round(float(flags.mean()), 4)
