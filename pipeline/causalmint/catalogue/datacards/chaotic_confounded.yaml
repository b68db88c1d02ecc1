title: Chaotic systems with a hidden driver
purpose: A sanity check of whether a method finds a direct edge while a common driver is hidden.
maintainer: null
origin:
  description: >-
    Equations of three-dimensional chaotic systems, from the catalogue dysts 0.95. No real data are
    used.
  collection: William Gilpin compiled the equations and their parameters from the literature.
  credit: >-
    Gilpin, "Chaos as an interpretable benchmark for forecasting and data-driven modelling", NeurIPS
    2021. The design follows CausalDynamics (NeurIPS 2025, arXiv 2505.16620).
  url: https://github.com/williamgilpin/dysts
  licence: Apache-2.0
  people: false
uses:
  - Checking that a method tells coupled variables from independent ones, when one is hidden.
limits:
  - A graph has only two possible edges, so this is too small to rank methods.
  - Every non-edge is between independent copies, so no edge's direction is tested.
  - The systems are published and keep their textbook order, so they can be recognised.
show_real_traces: false
