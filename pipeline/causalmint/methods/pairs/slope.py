"""SLOPE describes an effect by one basis function of its cause, and by local regressions."""

from causalmint.methods.pairs.description_length import BASES, BASIS_BITS, GlobalFunction, saving
from causalmint.methods.preparing import Floats


def slope(x: Floats) -> float:
    """Choose the direction in which the pair has the shorter description (SLOPE).

    With L for a code length, and X and Y for the two columns on [0, 1], the score is

        (L(Y) + L(X | Y) - L(X) - L(Y | X)) / (L(X) + L(Y))

    An effect is described by one global regression on its cause, and by local ones for repeated
    values of the cause. Unlike the authors' version, this one is forced to decide.

    Source: Marx and Vreeken, "Telling Cause from Effect using MDL-based Local and Global
    Regression" (2017).

    Args:
        x: The pair, as (observation, 2).

    Returns:
        The score above. It is positive if the first column is the cause.
    """
    return saving(x, _single_functions)


def _single_functions(cause: Floats) -> list[GlobalFunction]:
    """Return each basis function alone."""
    return [GlobalFunction(basis(cause)[:, None], BASIS_BITS) for basis in BASES]
