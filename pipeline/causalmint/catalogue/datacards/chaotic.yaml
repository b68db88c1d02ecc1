title: Chaotic systems
purpose: A sanity check on small nonlinear flows whose graph is read from their equations.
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
  - Checking that a method works on continuous, nonlinear dynamics, as noise grows.
limits:
  - A graph has only six possible edges between different variables, and some have all six.
  - The same few graphs recur in every split, so this cannot rank methods.
  - The systems are published and keep their textbook order, so they can be recognised.
show_real_traces: false
