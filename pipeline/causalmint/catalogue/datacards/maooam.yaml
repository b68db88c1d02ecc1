title: A coupled ocean and atmosphere
purpose: To compare methods on a chaotic climate model with fast and slow parts.
maintainer: null
origin:
  description: >-
    The equations of MAOOAM with 36 variables, as the package qgs 1.0.0 derives them. No real data
    are used.
  collection: Its authors derived them from quasi-geostrophic theory.
  credit: >-
    De Cruz, Demaeyer and Vannitsem, "The Modular Arbitrary-Order Ocean-Atmosphere Model",
    Geoscientific Model Development 9, 2016. The design follows CausalDynamics (NeurIPS 2025, arXiv
    2505.16620).
  url: https://github.com/Climdyn/qgs
  licence: MIT
  people: false
uses:
  - Comparing methods where time scales differ by orders of magnitude.
limits:
  - There is one graph, and it is published.
  - The ocean changes little within a sample, and there is no noise.
show_real_traces: false
