title: Coupled systems of 5 nodes
purpose: >-
  To compare methods on networks of dynamical systems, with and without noise, confounding and
  delays.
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
  - Comparing methods by variable or by node, and seeing which setting defeats them.
limits:
  - Children are exact functions of their parents, so many variables are collinear.
  - The networks are random, and stand for no real system.
show_real_traces: false
