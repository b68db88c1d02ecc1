"""The nodes of a list of edges are matched to a dataset's variables, by name or by position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from causalmint.errors import CausalmintError
from causalmint.evaluation.predictions import as_label, label_positions


@dataclass(frozen=True)
class NodeMatcher:
    """This holds what the nodes of a prediction can stand for."""

    variables: list[str]
    observed: list[str]
    groups: list[str]
    """The dataset's own nodes, where each groups several variables. Otherwise this is empty."""
    by_group: bool
    """Whether those are what is scored."""

    def are_groups(self, labels: Sequence[Any]) -> bool:
        """Tell whether labels name the groups more than the variables, even with a slip in one."""
        texts = set(map(as_label, labels))
        if not self.groups:
            return False
        if texts == set(self.groups):
            return True
        return len(texts & set(self.groups)) > len(texts & set(self.variables))

    def match(
        self, nodes: Sequence[Any], from_method: bool, notes: list[str]
    ) -> tuple[list[str], list[str]]:
        """Return the name that each node stands for, and all the names of that sort.

        A node may be a name, or a position from 0. Names win where both fit, except that integers
        from a method are positions, since it is given no names.
        """
        texts = [as_label(node) for node in nodes]
        names = self.groups if self.are_groups(texts) else self.variables
        are_names = set(texts) <= set(names)
        are_positions = bool(texts) and set(texts) <= set(map(str, range(len(self.variables))))
        are_numbers = not any(isinstance(node, str) for node in nodes)
        if are_positions and (not are_names or (are_numbers and from_method)):
            positions = [int(text) for text in texts]
            names = self._counted(positions, from_method)
            if not from_method and (0 not in positions or not set(texts).isdisjoint(names)):
                notes.append(f'Nodes were read as positions, so that 0 is "{names[0]}".')
            return [names[position] for position in positions], names
        if are_positions and are_numbers and texts != [self.variables[int(text)] for text in texts]:
            notes.append("Nodes that are numbers were read as the variables' names, not positions.")
        label_positions(texts, names, "node" if names is self.groups else "variable")
        return texts, names

    def _counted(self, positions: list[int], from_method: bool) -> list[str]:
        """Return the names that positions count through, and refuse where that is open.

        Nodes without edges may have been left out, so the largest position does not settle it.
        """
        reach = max(positions) + 1
        if self.by_group and reach <= len(self.groups):
            if len(set(positions)) == len(self.groups):
                return self.groups
            if not from_method:
                raise _open_positions_error("the variables or the dataset's nodes")
        if reach <= len(self.observed) and self.observed[:reach] != self.variables[:reach]:
            raise _open_positions_error("all variables or only the observed ones")
        return self.variables


def _open_positions_error(choices: str) -> CausalmintError:
    return CausalmintError(
        f"The predictions number their nodes, which could count {choices}.\n"
        "Give the nodes their names, or add those without edges to the graph."
    )
