"""A person's edits to an entry's clocks are carried over here, when `add` drafts it again."""

from typing import Any

from causalmint.generators.causaltime.draft import SETTLING
from causalmint.generators.causaltime.draft_drift import DRIFT

Block = dict[str, Any]
Key = tuple[str, ...]

CLOCKS = ("model", "clocks")
HARMONICS = ("model", "harmonics")
BIAS_CORRECTION = ("model", "refinement", "settling")


def carried_over(
    edits: dict[Key, Any], drafted: Block, drafted_before: Block | None, scale: float
) -> dict[Key, Any]:
    """Return `edits` as they apply to the new block `model`, which is `drafted`.

    Periods are counted in steps, so they are multiplied by `scale`. The drift's is the length of
    the source, so it is drafted again unless it is known to be a person's own choice.
    """
    if not isinstance(edits.get(CLOCKS), dict):
        return edits
    edits = dict(edits)
    clocks = {name: round(period * scale, 6) for name, period in edits[CLOCKS].items()}
    harmonics = edits.get(HARMONICS, drafted.get("harmonics"))
    harmonics = dict(harmonics) if isinstance(harmonics, dict) else {}

    drift = edits[CLOCKS].get(DRIFT)
    is_own_drift = drafted_before is not None and drift != drafted_before["clocks"].get(DRIFT)
    if drift and not is_own_drift:
        del clocks[DRIFT]
        if DRIFT in drafted["clocks"]:
            clocks[DRIFT] = drafted["clocks"][DRIFT]
            harmonics[DRIFT] = drafted["harmonics"][DRIFT]

    harmonics = {name: highest for name, highest in harmonics.items() if name in clocks}
    for key, value in ((CLOCKS, clocks), (HARMONICS, harmonics)):
        edits[key] = value
        if value == drafted.get(key[-1], {}):
            del edits[key]
    if DRIFT not in clocks and not drafted["refinement"]["settling"]:
        edits.setdefault(BIAS_CORRECTION, SETTLING)
    return edits
