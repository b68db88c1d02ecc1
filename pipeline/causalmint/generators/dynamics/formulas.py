"""Compile a user's formulas to `Sum`s, without running them.

A formula is data: Python's parser reads it, and only arithmetic and known functions are accepted
from its syntax tree. It is brought into a normal form, a polynomial with exact coefficients in
"atoms", which are the variables and the functions of other polynomials. Terms that cancel vanish
there, so the compiled equation reads only the variables that it depends on.

An audit compiles a release's formulas again and compares the arrays, so the order of the terms and
lines that come out is part of the format.
"""

import ast
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from causalmint.errors import CausalmintError
from causalmint.generators.dynamics.params import NAME_PATTERN, Formulas
from causalmint.generators.dynamics.system import Operand, State, Sum, Term
from causalmint.schema.base import nearest

MOST_CHARACTERS = 2000
MOST_DEPTH = 40
LARGEST_EXPONENT = 64
MOST_EXPANDED_TERMS = 100
MOST_EXACT_BITS = 2048  # A coefficient with a longer denominator is rounded.

PRIMITIVES: dict[str, Callable[[float], float]] = {
    "abs": abs,
    "cos": math.cos,
    "exp": math.exp,
    "log": math.log,
    "relu": lambda x: max(x, 0),
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "sign": lambda x: (x > 0) - (x < 0),
    "sin": math.sin,
    "tanh": math.tanh,
}
"""These are the functions that the kernels have, each with its value at a constant."""
FUNCTIONS = sorted([*PRIMITIVES, "cosh", "sinh", "sqrt", "tan"])
HINTS = {
    "t": "For time, add an equation such as `phase: omega`, and list phase under model.angles.",
    "e": "For a power of Euler's number, write exp(...).",
}

Monomial = tuple[tuple[int, int], ...]
"""This is a product, as sorted pairs of an atom's number and its whole exponent."""
Polynomial = dict[Monomial, Fraction]
"""This gives each monomial's coefficient, which is never 0."""


class _FormulaError(Exception):
    """A formula cannot be compiled. The message gives the cause, without the place."""


def compile_equations(params: Formulas, places: Sequence[int]) -> dict[int, Sum]:
    """Return each variable's derivative, with `params.variables` at these places of a system.

    Raises:
        CausalmintError: If a formula cannot be compiled. It names the formula and the cause.
    """
    constants = {"pi": _constant(math.pi)}
    parameters = {}
    for name, formula in params.parameters.items():
        with _errors_at(f"model.parameters.{name}"):
            parameters[name] = _Formula(str(formula), constants, {}).polynomial
    constants |= parameters

    variables = dict(zip(params.variables, places, strict=True))
    derivatives = {}
    for name, place in variables.items():
        text = str(params.equations[name])
        with _errors_at(f"model.equations.{name}"):
            best = _Formula(text, constants, variables)
        # Multiplying out can lose digits, so it is done only where a variable then cancels.
        with suppress(_FormulaError, ArithmeticError, ValueError):
            expanded = _Formula(text, constants, variables, MOST_EXPANDED_TERMS)
            if expanded.causes < best.causes:
                best = expanded
        derivatives[place] = best.algebra.as_sum(best.polynomial)
    return derivatives


@contextmanager
def _errors_at(key: str) -> Iterator[None]:
    """Turn what goes wrong with a formula into a message that names its key in params.yaml."""
    try:
        yield
    except _FormulaError as error:
        raise CausalmintError(f"{key}: {error}") from None
    except ZeroDivisionError:
        raise CausalmintError(f"{key}: it divides by zero.") from None
    except OverflowError:
        raise CausalmintError(f"{key}: a number in it is too large to compute with.") from None
    except ValueError:
        problem = "it takes a logarithm, a root or a power of a number for which there is none"
        raise CausalmintError(f"{key}: {problem}.") from None


class _Formula:
    """This reads one formula into its normal form.

    `variables` gives each variable's place in a system. A product of sums is multiplied out if it
    then has no more than `most_terms`.
    """

    def __init__(
        self,
        text: str,
        constants: dict[str, Polynomial],
        variables: dict[str, int],
        most_terms: int = 1,
    ) -> None:
        self.algebra = _Algebra(most_terms)
        self.values = dict(constants)
        for name, place in variables.items():
            self.values[name] = self.algebra.variable(place)
        self.placeholders: dict[str, str] = {}
        self.polynomial = self._read(self._parse(text), depth=0)
        self.causes = self.algebra.causes(self.polynomial)

    def _parse(self, text: str) -> ast.expr:
        """Parse a formula with a placeholder for each name, so that `lambda` is no keyword."""
        if len(text) > MOST_CHARACTERS:
            raise _FormulaError(
                f"it has {len(text):,} characters, and a formula may have {MOST_CHARACTERS:,}."
            )
        stray = re.search(r"[^\w\s.,+\-*/^()]", text)
        if stray:
            raise _FormulaError(
                f'"{stray.group()}" has no meaning in a formula. The operators are + - * / ^ **.'
            )
        self.source = re.sub(rf"(?<![\w.]){NAME_PATTERN}", self._placeholder, text)
        self.source = " ".join(self.source.replace("^", "**").split())
        try:
            return ast.parse(self.source, mode="eval").body
        except (SyntaxError, RecursionError, MemoryError) as error:
            if not isinstance(error, SyntaxError) or self.source.count("(") >= 200:
                raise _too_deep() from None  # Python's parser stops at 200 brackets.
            raise _FormulaError(
                f'"{text}" is not a formula. Check its brackets, and write every product with *.'
            ) from None

    def _placeholder(self, name: re.Match[str]) -> str:
        placeholder = f"_{len(self.placeholders)}_"
        self.placeholders[placeholder] = name.group()
        return placeholder

    def _as_written(self, node: ast.expr) -> str:
        """Return a part of the formula, with its own names."""
        if isinstance(node, ast.Name):  # Cutting it out would read the whole formula each time.
            part = node.id
        else:
            part = ast.get_source_segment(self.source, node) or ""
        return re.sub(r"\b_\d+_\b", lambda name: self.placeholders.get(name.group(), ""), part)

    def _read(self, node: ast.expr, depth: int) -> Polynomial:
        """Return the polynomial of a node. Any node that is not listed here is refused."""
        if depth > MOST_DEPTH:
            raise _too_deep()
        depth += 1
        match node:
            case ast.Constant(value=int() | float() as number):
                return _constant(number)
            case ast.Name():
                return self._value_of(self._as_written(node))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._read(operand, depth)
            case ast.UnaryOp(ast.USub(), operand):
                return _scaled(self._read(operand, depth), -1)
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._read_sum(node, depth)
            case ast.BinOp(left, ast.Mult(), right):
                return self.algebra.multiply(self._read(left, depth), self._read(right, depth))
            case ast.BinOp(left, ast.Div(), right):
                return self.algebra.divide(self._read(left, depth), self._read(right, depth))
            case ast.BinOp(left, ast.Pow(), right):
                return self.algebra.power(self._read(left, depth), self._read(right, depth))
            case ast.Call():
                return self._read_call(node, depth)
        raise _FormulaError(
            f'"{self._as_written(node)}" is not supported. A formula has real numbers, names, '
            "functions and the operators + - * / ^ **."
        )

    def _read_sum(self, node: ast.expr, depth: int) -> Polynomial:
        """Read a + b - c and so on in a loop, so that a long sum does not count as deep."""
        summands = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            sign = 1 if isinstance(node.op, ast.Add) else -1
            summands.append(_scaled(self._read(node.right, depth), sign))
            node = node.left
        return _added(self._read(node, depth), *summands)

    def _read_call(self, node: ast.Call, depth: int) -> Polynomial:
        function = self._as_written(node.func)
        if function not in FUNCTIONS:
            problem = f'"{function}" is not a supported function.'
            if function in self.values or not isinstance(node.func, ast.Name | ast.Attribute):
                problem += " For a product, write * before the bracket."
            raise _FormulaError(f"{problem} The functions are {', '.join(FUNCTIONS)}.")
        if len(node.args) != 1 or node.keywords:
            raise _FormulaError(f'"{self._as_written(node)}" should have one argument.')
        (argument,) = node.args
        return self.algebra.call(function, self._read(argument, depth))

    def _value_of(self, name: str) -> Polynomial:
        if name in self.values:
            return self.values[name]
        if not self.algebra.atoms:
            raise _FormulaError(f'a parameter is made of numbers and pi, and cannot use "{name}".')
        hint = HINTS.get(name, f'The nearest is "{nearest(name, list(self.values))}".')
        raise _FormulaError(f'"{name}" is neither a variable nor a parameter. {hint}')


class _Atom(NamedTuple):
    operand: Operand
    causes: frozenset[int]
    """The places of the variables that it reads."""


class _Algebra:
    """This computes with polynomials, and numbers their atoms so that equal ones cancel."""

    def __init__(self, most_terms: int) -> None:
        self.most_terms = most_terms
        self.atoms: list[_Atom] = []
        self.numbers: dict[object, int] = {}

    def variable(self, place: int) -> Polynomial:
        """Return the variable at a place of the system."""
        return self._atom(place, _Atom(State(place), frozenset([place])))

    def call(self, function: str, argument: Polynomial) -> Polynomial:
        """Return one of `FUNCTIONS` of a polynomial."""
        if function == "sqrt":
            return self.power(argument, _constant(0.5))
        if function == "tan":
            return self.divide(self.call("sin", argument), self.call("cos", argument))
        if function == "sinh":  # A difference of exponentials would lose digits near 0.
            return self.multiply(self.call("tanh", argument), self.call("cosh", argument))
        if function == "cosh":
            rising = self.call("exp", argument)
            falling = self.call("exp", _scaled(argument, -1))
            return _scaled(_added(rising, falling), Fraction(1, 2))
        number = _number_in(argument)
        if number is not None:
            return _constant(PRIMITIVES[function](float(number)))
        return self._applied(function, argument)

    def multiply(self, left: Polynomial, right: Polynomial) -> Polynomial:
        """Return a product. A number is always multiplied into a sum."""
        has_a_number = _number_in(left) is not None or _number_in(right) is not None
        if len(left) * len(right) > self.most_terms and not has_a_number:
            left, right = self._as_one_term(left), self._as_one_term(right)
        return _collected(
            (_product_of(first, second), left[first] * right[second])
            for first, second in product(left, right)
        )

    def divide(self, numerator: Polynomial, denominator: Polynomial) -> Polynomial:
        """Return a quotient, as a product with negative exponents."""
        if not denominator:
            raise ZeroDivisionError
        ((monomial, coefficient),) = self._as_one_term(denominator).items()
        inverse = tuple((atom, -exponent) for atom, exponent in monomial)
        return self.multiply(numerator, {inverse: 1 / coefficient})

    def power(self, base: Polynomial, exponent: Polynomial) -> Polynomial:
        """Return a power. Unless the exponent is whole, it is exp(exponent * log(base))."""
        number = _number_in(exponent)
        if number is not None and number.denominator == 1 and abs(number) <= LARGEST_EXPONENT:
            factor = base if number >= 0 else self.divide(_constant(1), base)
            result = _constant(1)
            for _ in range(abs(int(number))):
                result = self.multiply(result, factor)
            return result
        if number is not None:
            constant_base = _number_in(base)
            if constant_base is not None:
                return _constant(math.pow(constant_base, number))
            _check_exponent(float(number))
        return self.call("exp", self.multiply(exponent, self.call("log", base)))

    def causes(self, polynomial: Polynomial) -> frozenset[int]:
        """Return the places of the variables that a polynomial reads."""
        atoms = {atom for monomial in polynomial for atom, _ in monomial}
        return frozenset().union(*(self.atoms[atom].causes for atom in atoms))

    def as_sum(self, polynomial: Polynomial, function: str = "identity") -> Sum:
        """Write function(polynomial) as the kernels compute it."""
        terms = []
        for monomial, coefficient in sorted(polynomial.items()):
            factors = []
            for atom, exponent in monomial:
                operand = self.atoms[atom].operand
                if exponent < 0:
                    operand = Sum([Term(1.0, operand)], "inverse")
                factors += [operand] * abs(exponent)
            terms.append(_term(float(coefficient), factors))
        return Sum(terms, function)

    def _as_one_term(self, polynomial: Polynomial) -> Polynomial:
        return self._applied("identity", polynomial) if len(polynomial) > 1 else polynomial

    def _applied(self, function: str, argument: Polynomial) -> Polynomial:
        atom = _Atom(self.as_sum(argument, function), self.causes(argument))
        return self._atom((function, frozenset(argument.items())), atom)

    def _atom(self, key: object, atom: _Atom) -> Polynomial:
        """Return an atom as a polynomial. Atoms with equal keys get the same number."""
        if key not in self.numbers:
            self.numbers[key] = len(self.atoms)
            self.atoms.append(atom)
        monomial = ((self.numbers[key], 1),)
        return {monomial: Fraction(1)}


def _constant(number: float) -> Polynomial:
    """Return a number as its decimal digits give it, so that 0.1 + 0.2 - 0.3 is exactly 0."""
    if not math.isfinite(number):
        raise OverflowError
    return _collected([((), Fraction(repr(number)))])


def _number_in(polynomial: Polynomial) -> Fraction | None:
    """Return the value of a constant polynomial, or None for any other."""
    return None if any(polynomial) else polynomial.get((), Fraction(0))


def _scaled(polynomial: Polynomial, factor: Fraction | int) -> Polynomial:
    return {monomial: factor * coefficient for monomial, coefficient in polynomial.items()}


def _added(*polynomials: Polynomial) -> Polynomial:
    return _collected(term for polynomial in polynomials for term in polynomial.items())


def _collected(terms: Iterable[tuple[Monomial, Fraction]]) -> Polynomial:
    """Add up the terms with equal monomials, and drop those that come to 0."""
    totals: Polynomial = defaultdict(Fraction)
    for monomial, coefficient in terms:
        totals[monomial] += coefficient
    polynomial = {}
    for monomial, total in totals.items():
        rounded = float(total)
        if rounded:
            is_short = total.denominator.bit_length() <= MOST_EXACT_BITS
            polynomial[monomial] = total if is_short else Fraction(rounded)
    return polynomial


def _product_of(first: Monomial, second: Monomial) -> Monomial:
    exponents = Counter(dict(first))
    exponents.update(dict(second))
    for exponent in exponents.values():
        _check_exponent(exponent)
    return tuple((atom, exponents[atom]) for atom in sorted(exponents) if exponents[atom])


def _term(weight: float, factors: list[Operand]) -> Term:
    """Return weight times the product of the factors, which are multiplied in pairs."""
    while len(factors) > 2:
        left, right, *others = factors
        factors = [*others, Sum([Term(1.0, left, right)])]
    return Term(weight, *factors)


def _check_exponent(exponent: float) -> None:
    if abs(exponent) > LARGEST_EXPONENT:
        raise _FormulaError(
            f"the exponent {exponent:g} is too large. "
            f"It may lie between -{LARGEST_EXPONENT} and {LARGEST_EXPONENT}."
        )


def _too_deep() -> _FormulaError:
    return _FormulaError(f"it is nested too deeply. A formula may have {MOST_DEPTH} levels.")
