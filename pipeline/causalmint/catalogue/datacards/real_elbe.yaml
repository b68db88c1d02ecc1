title: The Elbe's flood of September 2024
purpose: To test causal discovery on river gauges, whose graph is the course of the water.
maintainer: null
origin:
  description: >-
    Discharge in m³/s at 42 gauges of the Elbe and its tributaries, every 15 minutes for 31 days.
    It is the flood set of CausalRivers.
  collection: >-
    German water authorities measured it, and the authors of CausalRivers collected it and drew the
    graph, in which each gauge causes the next one downstream. The file comes from the repository of
    ACORN, a third party, which has no licence of its own.
  credit: >-
    Stein, Shadaydeh, Blunk, Penzel and Denzler, "CausalRivers: Scaling up benchmarking of causal
    discovery for real-world time-series", ICLR 2025, with data of the German water authorities that
    they list. The licence is at https://www.govdata.de/dl-de/by-2-0. Columns were renamed.
  url: https://github.com/CausalRivers/causalrivers
  licence: DL-DE-BY-2.0
  people: false
uses:
  - Checking whether a ranking of methods on generated data holds on a real system.
limits:
  - The graph is a judgement from the rivers' courses, and has no certificate.
  - Rain is a hidden common cause of all gauges.
  - A tributary carries about 1% of the Elbe's flow or less, so its edge into the Elbe is very weak.
  - Water takes many steps to travel between gauges of the Elbe.
biases:
  - It is one flood in one region.
show_real_traces: true
