release:
  version: 0.1.0
  datasets:
  - couples
  hub_repo:
datasets:
  couples:
    kind: pairs
    source:
      folder:
        path: folder.withheld
        url:
        sha256:
        bundled: false
        glob:
        listing:
        label:
    model: {}
    sample: {}
