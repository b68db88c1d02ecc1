"""These are the names of files in a release, under data/NAME, or in both."""

SOURCE = "source.zarr"
MODEL = "model"
STORE = "store.zarr"
HIDDEN = "hidden.zarr"
"""It lies beside the store under data/NAME, and inside the model's folder in a release."""
ASSESSMENT = "assessment.json"
REPORT = "report.html"
METRICS = "metrics.json"
PLOTS = "plots"
RELEASED_OUTPUTS = (MODEL, STORE, ASSESSMENT, REPORT)

MANIFEST = "manifest.json"
PROVENANCE = "provenance.json"
CARD = "README.md"
CROISSANT = "croissant.json"
HISTORY = "history.json"
"""It lies in the folder recipe, in every version but the first."""
