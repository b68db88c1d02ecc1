"""`add` drafts a datacard here. It says what follows from the entry, and asks for the rest."""

from typing import Any

DATACARD = """\
# A draft. Say here what only you know: it goes into the datasheet.
# `causalmint release` refuses until each line that says "needed" is settled.
title: "{name}"
purpose: {purpose}
maintainer: null
origin:
  description: Real series of {variables} variables.
  collection: Not stated.
  credit: Not stated.  # needed, unless the licence waives credit as CC0-1.0 does
  url: null
  licence: null  # an SPDX identifier, such as CC-BY-4.0
  people: null   # needed: true if the data describe people, such as patients, or else false
uses:
{uses}
limits:
{limits}
licence_decision: null  # needed if no licence is stated, or it forbids adaptations: why you publish
show_real_traces: false
"""


OBSERVED_DATACARD = """\
# A draft. This dataset releases the real rows. What you say here goes into the datasheet.
# `causalmint release` refuses until each line that says "needed" is settled.
title: "{name}"
purpose: To test causal discovery on real measurements whose graph is known.
maintainer: null
origin:
  description: Real series of {variables} variables.
  collection: Not stated.  # how they were measured, and who drew the graph on what evidence
  credit: Not stated.  # needed, unless the licence waives credit as CC0-1.0 does
  url: null
  licence: null  # an SPDX identifier, such as CC-BY-4.0
  people: null   # needed: false, since rows that describe people are never released
uses:
  - Comparing causal-discovery methods on a real system.
limits:
  - The graph is a judgement, and has no certificate.
  - It is one system, and a ranking on it need not hold on another.
licence_decision: null  # needed if no licence is stated, or it forbids adaptations: why you publish
"""


def draft_observed_datacard(name: str, variables: int) -> str:
    """Return the text of a datacard for a table that is released as it is."""
    return OBSERVED_DATACARD.format(name=name, variables=variables)


def draft_datacard(name: str, variables: int, entry: dict[str, Any], is_suite: bool) -> str:
    """Return the text of a datacard for an entry of realistic series.

    It gives no count that the entry has, since an edit of the entry would make that untrue.
    """
    model = entry["model"]
    graphs = "many graphs over " if is_suite else ""
    noise = "correlated" if model.get("noise", "shared") == "shared" else "independent"
    uses = [f"Comparing causal-discovery methods under {noise} noise."]
    limits = ["It is no evidence about what causes what in the real system."]
    if is_suite:
        uses += [
            "Tuning on the graphs of the training tasks, and scoring on those of the test tasks.",
            "Seeing how a method's score changes under conditions such as noise and gaps.",
        ]
        limits += [
            "The graphs are drawn from one table of importances, so they share more edges than "
            "chance.",
            "Clean values are continuous and complete, even where the real ones are rounded or "
            "have gaps.",
            "The conditions are simulated, and their levels need not be those of the real system.",
        ]
    else:
        limits.append(
            "Values are continuous and complete, even where the real ones are rounded or have gaps."
        )
    if model.get("same_step") and noise == "correlated":
        limits.append("An edge within a step may be impossible to tell from correlated noise.")
    return DATACARD.format(
        name=name,
        purpose=f"To test causal discovery on {graphs}series that look like these real ones.",
        variables=variables,
        uses="\n".join(f"  - {use}" for use in uses),
        limits="\n".join(f"  - {limit}" for limit in limits),
    )
