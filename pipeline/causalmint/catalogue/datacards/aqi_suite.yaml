title: Beijing air quality, forty graphs
purpose: >-
  To compare causal-discovery methods on many graphs over hourly air quality, clean and under
  the conditions that make measured series hard.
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
  - Tuning on the graphs of the training and validation tasks, and scoring on the test tasks.
  - Scoring edges by their lags, under correlated noise.
  - Predicting a clean sample's counterfactual from the sample and the intervention.
limits:
  - Some edges are too weak for any method to find, since each is only as strong as in the source.
  - Its ranking of methods has not been shown to hold on real systems.
  - It is no evidence about how pollution spreads, and no basis for health advice.
  - The generator has no clock, calendar or weather, all of which drive the real pollution.
  - Values are continuous and complete, where the real ones are whole numbers with gaps.
  - Shared noise breaks the assumption, made by many methods, that nothing is confounded.
biases:
  - The source is one city in one year, and readings above 500 are cut off.
licence_decision: null  # needed to release: why you publish although no licence is stated
show_real_traces: false
