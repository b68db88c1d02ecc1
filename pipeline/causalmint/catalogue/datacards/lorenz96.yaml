title: Lorenz-96, with its variables shuffled
purpose: To compare methods on the usual nonlinear case of the literature on Granger causality.
maintainer: null
origin:
  description: >-
    The equations of Lorenz-96, a ring of variables, at two forcings. No real data are used.
  collection: Edward Lorenz proposed them as a simple model of the atmosphere along a circle of latitude.
  credit: >-
    Lorenz, "Predictability: a problem partly solved", ECMWF, 1996. The forcings are those of Tank
    et al., "Neural Granger Causality", 2021.
  url: https://www.ecmwf.int/en/elibrary/10829-predictability-problem-partly-solved
  licence: MIT  # causalmint's own, since nothing else goes into it
  people: false
uses:
  - Checking a method on quadratic dynamics, at a mild and at a strong forcing.
limits:
  - >-
    The graph is always the same ring. Each task stores the variables in another random order, and
    their names give only that order. A method can still know that each has three parents and that
    they form a ring, so all tasks count as one system.
  - >-
    Neighbours on the ring have related means and spectra in one sample. That shows some edges, but
    not their direction.
  - >-
    There is no noise, while published figures often have noise in the measurements, other lengths
    and other sampling steps.
show_real_traces: false
