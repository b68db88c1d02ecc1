"""Networks that look within a step keep those edges free of cycles by an augmented Lagrangian."""

import torch
from torch import Tensor

FIRST_RHO = 0.1
GROWTH = 2.0
LARGEST_RHO = 1e6


class Acyclicity:
    """This is NOTEARS' constraint h(A) = tr exp(A) - d = 0, on non-negative strengths A."""

    def __init__(self) -> None:
        self.rho = FIRST_RHO
        self.multiplier = 0.0

    def penalty(self, strengths: Tensor) -> Tensor:
        """Return the terms that the constraint adds to the loss."""
        h = cyclicity(strengths)
        return (self.multiplier + self.rho * h / 2) * h

    def tighten(self, strengths: Tensor) -> None:
        """Raise the multiplier by the violation, and make the next violation dearer."""
        self.multiplier += self.rho * float(cyclicity(strengths))
        self.rho = min(GROWTH * self.rho, LARGEST_RHO)


def cyclicity(strengths: Tensor) -> Tensor:
    """Return h, which is zero exactly if the graph has no cycle."""
    paths: Tensor = torch.linalg.matrix_exp(strengths)
    return (paths.diagonal() - 1).sum()
