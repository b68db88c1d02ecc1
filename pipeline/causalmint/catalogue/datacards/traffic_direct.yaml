title: Bay Area traffic, direct mode
purpose: >-
  To test causal discovery on traffic series whose graph holds for the observed variables by
  themselves.
maintainer: null
origin:
  description: >-
    Speeds in miles an hour at 16 freeway sensors in the San Francisco Bay Area, every five minutes
    from January to June 2017.
  collection: >-
    Caltrans recorded them in its Performance Measurement System, and they were published as
    PEMS-BAY with the DCRNN paper. The files come from a third party's repository, which is under
    BSD-2-Clause but says that the data are for research only. The hour skipped when the clocks
    went forward is a gap.
  credit: Caltrans PeMS; Li et al., DCRNN, ICLR 2018.
  url: https://github.com/caailab/features_injection
  licence: null  # the owner states none
  people: false
uses:
  - Comparing causal-discovery methods on the observed variables and clocks, under correlated noise.
limits:
  - It differs from the CausalTime paper's source, which has 20 Bay Area sensors. These are the 16
    that the mirror holds, so scores cannot be compared with the paper's.
  - It is no evidence about how congestion spreads, and no basis for planning roads.
  - The generator has daily and weekly clocks, and repeats the slow course of this half year. It
    knows no single holidays.
  - Shared noise breaks the assumption, made by many methods, that nothing is confounded.
biases:
  - The source is a few freeways in one region, over six months.
licence_decision: null  # needed to release: why you publish although no licence is stated
show_real_traces: false
