title: A photovoltaic array
purpose: To test causal discovery on a short record of a system with well-known physics.
maintainer: null
origin:
  description: >-
    Irradiance, air temperature, wind, module temperature, and one inverter's DC and AC power at NREL's
    RSF II, every 15 minutes from 2 to 6 January 2022.
  collection: >-
    It is system 1283 of NREL's database PVDAQ, as an example file of PVAnalytics. The source has no
    graph. This one is model-labelled, after King, Boyson and Kratochvil, "Photovoltaic array performance
    model", SAND2004-3535, 2004.
  credit: >-
    NREL's PVDAQ, through PVAnalytics. Copyright (c) Alliance for Sustainable Energy, LLC and National
    Technology and Engineering Solutions of Sandia, LLC.
  url: https://github.com/pvlib/pvanalytics
  licence: MIT
  people: false
uses:
  - Checking whether a ranking of methods on generated data holds on a real system.
limits:
  - The graph is model-labelled. It is a judgement, and has no certificate.
  - The pairs among the three variables of the weather are open.
  - It has only 480 steps, and most edges act within one.
  - The power is zero at night and through the last day.
  - The licence is that of the repository.
show_real_traces: true
