title: Beijing air quality, direct mode
purpose: >-
  To test causal discovery on air-quality series whose graph holds for the observed variables by
  themselves, and does not simply follow distance.
maintainer: null
origin:
  description: Hourly PM2.5 concentrations at 36 stations in Beijing, from May 2014 to April 2015.
  collection: >-
    They were recorded by air-quality monitoring stations, and published with the ST-MVL paper. The
    files come from the repository of PriSTI, a third party. Readings are capped at 500, and the
    longest gap is 523 hours.
  credit: Yi, Zheng, Zhang and Li, ST-MVL, IJCAI 2016.
  url: https://github.com/LMZZML/PriSTI
  licence: null  # the owner states none
  people: false
uses:
  - Comparing causal-discovery methods on the observed variables and clocks, under correlated noise.
limits:
  - It is no evidence about how pollution spreads, and no basis for health advice.
  - The generator has no weather, which drives the real pollution. It has a daily clock, and its
    seasons are those of this one year, repeated.
  - Values are continuous and complete, where the real ones are whole numbers with gaps.
  - Shared noise breaks the assumption, made by many methods, that nothing is confounded.
biases:
  - The source is one city in one year, and readings above 500 are cut off.
licence_decision: null  # needed to release: why you publish although no licence is stated
show_real_traces: false
