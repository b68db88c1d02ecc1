title: Los Angeles traffic, residual mode
purpose: >-
  To test causal discovery on the CausalTime paper's traffic domain, with the paper's
  construction.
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
  - Comparing causal-discovery methods under the CausalTime paper's construction, giving them all
    variables and scoring the edges between observed ones.
limits:
  - It differs from the CausalTime paper's source, which has 20 sensors in the Bay Area. This is
    another city, with ten times the sensors and one week of data.
  - It is no evidence about how congestion spreads, and no basis for planning roads.
  - The generator is small, since 2,016 steps are few for 207 variables.
  - Interpolated values cannot be told from measured ones, and make the series smoother.
  - Independent noise makes the variables move together less than the real ones do.
  - The graph has an edge wherever the published adjacency is not zero. Its weights are not used.
biases:
  - The source is one week on one county's freeways.
licence_decision: null  # needed to release: why you publish although no licence is stated
show_real_traces: false
