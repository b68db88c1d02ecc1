"""The names of files: in a release, under data/NAME, or both."""

SOURCE, MODEL, STORE = "source.zarr", "model", "store.zarr"
HIDDEN = "hidden.zarr"  # beside the store under data/NAME, and inside the model in a release
ASSESSMENT, REPORT, METRICS, PLOTS = "assessment.json", "report.html", "metrics.json", "plots"
RELEASED_OUTPUTS = (MODEL, STORE, ASSESSMENT, REPORT)

MANIFEST, PROVENANCE = "manifest.json", "provenance.json"
CARD, CROISSANT = "README.md", "croissant.json"
