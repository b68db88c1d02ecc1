title: ENSO and other climate modes, decoupled
purpose: >-
  To test whether a method notices which modes of the climate have been cut off from the others.
maintainer: null
origin:
  description: >-
    Ten monthly indices of the tropical oceans, from the ORAS5 reanalysis for 1979 to 2022.
  collection: >-
    Zhao and colleagues computed the indices from the reanalysis, and published them with XRO.
  credit: >-
    Zhao et al., "Explainable El Niño predictability from climate mode interactions", Nature, 2024.
    The design follows CausalDynamics (NeurIPS 2025, arXiv 2505.16620).
  url: https://github.com/senclimate/XRO
  licence: CC-BY-4.0
  people: false
uses:
  - Comparing methods on a seasonal, noisy and nearly linear climate model.
limits:
  - >-
    The fitted operator is full, so many true edges are weak. They are the model's, not nature's.
  - The eleven graphs overlap, and two of them are the test split.
show_real_traces: false
