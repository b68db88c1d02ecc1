"""A control that matches the best method shows a shortcut, which makes the ranking mean little."""

from collections.abc import Mapping

from causalmint.schema.scores import (
    EXACT_METHODS,
    REVERSIBLE_CONTROLS,
    SIGNIFICANCE,
    Leaderboard,
)

MARGIN = 0.05
"""A control that comes this close to the best method matches it."""
TOO_FEW = "The gap may be chance. To tell, score more tasks, or larger ones."


def shortcut_warning(leaderboard: Leaderboard, advice: Mapping[str, str]) -> str | None:
    """Warn if the best control is close to the best method, or is not significantly worse.

    `advice` says for each control what that means, and what to change.
    """
    methods: dict[str, float] = {}
    controls: dict[tuple[str, bool], float] = {}  # A key is a name, and whether it is reversed.
    for result in leaderboard.ranked():
        value = result.scores[leaderboard.protocol.metric].value
        if result.control:
            controls[result.method, False] = value
            if result.method in REVERSIBLE_CONTROLS:
                controls[result.method, True] = 1 - value
        elif result.method not in EXACT_METHODS:
            methods[result.method] = value
    if not methods or not controls:
        return None
    method = max(methods, key=methods.__getitem__)
    best = max(controls, key=controls.__getitem__)
    control, is_reversed = best
    p_values = {(each.better, each.worse): each.p for each in leaderboard.contrasts}
    is_doubtful = not is_reversed and p_values.get((method, control), 0) >= SIGNIFICANCE
    is_close = controls[best] >= methods[method] - MARGIN
    if not is_close and not is_doubtful:
        return None
    title = f"{control}, reversed," if is_reversed else control
    return (
        f"The control {title} scores {controls[best]:.2f} with no causal reasoning, and "
        f"{method} scores {methods[method]:.2f}. A good score here shows little unless it clearly "
        f"beats that control. {advice.get(control, '') if is_close else TOO_FEW}"
    ).rstrip()
