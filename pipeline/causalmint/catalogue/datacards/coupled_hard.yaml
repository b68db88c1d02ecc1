title: Coupled systems whose causes and effects look alike
purpose: >-
  To compare methods on networks of chaotic systems in which a series' own looks and place do not
  tell whether it is a cause or an effect.
maintainer: null
origin:
  description: >-
    Equations of three-dimensional chaotic systems, from the catalogue dysts 0.95, and of Lorenz-96
    with six variables. No real data are used.
  collection: William Gilpin compiled the equations of dysts and their parameters from the literature.
  credit: >-
    Gilpin, "Chaos as an interpretable benchmark for forecasting and data-driven modelling", NeurIPS
    2021. Lorenz, "Predictability: a problem partly solved", ECMWF, 1996.
  url: https://github.com/williamgilpin/dysts
  licence: Apache-2.0
  people: false
uses:
  - Ranking methods, learnt ones included, on graphs that they were not tuned or trained on.
  - Testing methods on graphs with cycles, and on systems that are only partly observed.
limits:
  - Each node is observed through one variable, so scores by node equal those by variable.
  - Every node has a parent, every edge has the same form, and no pair is confounded.
  - Neighbours are a little more correlated than other pairs, which shows some edges but no direction.
  - The networks are random, and stand for no real system.
show_real_traces: false
