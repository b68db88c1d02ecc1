title: Los Angeles traffic, direct mode
purpose: >-
  To test causal discovery on traffic series whose graph holds for the observed variables by
  themselves.
maintainer: null
origin:
  description: >-
    Speeds in miles an hour at 207 freeway sensors in Los Angeles County, every five minutes for
    one week.
  collection: >-
    They were recorded by loop detectors, and published with the T-GCN paper, whose authors filled
    the gaps by interpolation. The coordinates are those published with the DCRNN paper.
  credit: Zhao et al., T-GCN; Li et al., DCRNN, ICLR 2018.
  url: https://github.com/lehaifeng/T-GCN
  licence: null  # the owner states none
  people: false
uses:
  - Comparing causal-discovery methods on the observed variables and two clocks, under correlated
    noise.
limits:
  - It differs from the CausalTime paper's source, which has 20 sensors in the Bay Area. This is
    another city, with ten times the sensors and one week of data.
  - It is no evidence about how congestion spreads, and no basis for planning roads.
  - The generator repeats the slow course of this one week, whose 2,016 steps are few for 207
    variables.
  - Interpolated values cannot be told from measured ones, and make the series smoother.
  - Shared noise breaks the assumption, made by many methods, that nothing is confounded.
biases:
  - The source is one week on one county's freeways.
licence_decision: null  # needed to release: why you publish although no licence is stated
show_real_traces: false
