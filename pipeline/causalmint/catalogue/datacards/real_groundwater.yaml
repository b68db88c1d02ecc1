title: Groundwater near a river
purpose: To test causal discovery on a slow response to the weather and to a river.
maintainer: null
origin:
  description: The daily head in a well, with rain, evaporation and a river's level, from 2002 to 2011.
  collection: >-
    The four series are example data of Pastas. The graph is that of its authors' model of this well, in
    which rain, evaporation and the river each act on the head.
  credit: >-
    Collenteur, Bakker, Caljé, Klop and Schaars, "Pastas: open source software for the analysis of
    groundwater time series", Groundwater 57(6), 2019. Copyright (c) R.A. Collenteur, M. Bakker,
    R. Calje, F. Schaars.
  url: https://github.com/pastas/pastas
  licence: MIT
  people: false
uses:
  - Checking whether a ranking of methods on generated data holds on a real system.
limits:
  - The graph is the judgement of the source's authors, and has no certificate.
  - The pairs among rain, evaporation and the river are open. Only six are scored, so one score says little.
  - The licence is that of the repository, and we found no separate terms for its example data.
show_real_traces: true
