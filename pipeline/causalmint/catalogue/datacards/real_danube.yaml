title: The upper Danube, 1960 to 2010
purpose: To test causal discovery on a long record of river gauges, whose effects act within a step.
maintainer: null
origin:
  description: Daily discharge in m³/s at 31 gauges of the upper Danube and its tributaries.
  collection: >-
    The Bavarian Environment Agency measured it. The file is that of the R package graphicalExtremes,
    and so is the graph, in which each gauge causes the next one downstream.
  credit: >-
    Asadi, Davison and Engelke, "Extremes on river networks", Annals of Applied Statistics 9(4), 2015;
    the authors of graphicalExtremes; and the Bavarian Environment Agency, gkd.bayern.de. This is a
    modified version, whose dates were corrected and cut to 1960 to 2010. It comes with no warranty.
    Its datasheet has the text of the GPL, and its recipe has the address of the original file.
  url: https://github.com/sebastian-engelke/graphicalExtremes
  licence: GPL-3.0-only
  people: false
uses:
  - Checking whether a ranking of methods on generated data holds on a real system.
limits:
  - The graph is a judgement from the rivers' courses, and has no certificate.
  - Rain is a hidden common cause of all gauges.
  - Water passes between neighbouring gauges in under a day, so most edges act within a step.
  - The file's dates are wrong for 22 gauges, by up to 59 years. The corrections are not the publisher's.
  - The licence is that of the R package, which does not state the agency's own terms.
biases:
  - The gauges are numbered against the flow, so their order gives the direction of most edges away.
show_real_traces: true
