release:
  version: 0.1.0
  datasets:
  - pixels
  hub_repo:
datasets:
  pixels:
    kind: acre
    source: {}
    model:
      regime: hard
    sample:
      count: 1
      seed: 0
      split:
        train: 0.6
        validation: 0.2
        test: 0.2
      render: small
      samples_per_pixel: 8
