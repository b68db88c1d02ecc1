title: Simulated cause-effect pairs, SIM-c
purpose: >-
  To compare methods that tell cause from effect on simulated pairs, beside the real ones of
  tuebingen.
maintainer: null
origin:
  description: 100 simulated pairs of 1,000 observations, each with one confounder.
  collection: >-
    The authors simulated them from random functions, and recorded each direction. The files come
    from the repository of LOCI, a third party.
  credit: >-
    Mooij, Peters, Janzing, Zscheischler and Schölkopf, "Distinguishing cause from effect using
    observational data: methods and benchmarks", JMLR 17(32), 2016. They ask to be cited.
  url: https://github.com/AlexImmer/loci
  licence: null  # the owner states none
  people: false
uses:
  - Comparing methods that decide the direction of one pair.
limits:
  - The simulation is not run again here, so the directions rest on its authors' record.
  - All pairs come from one family of functions, which may suit some methods.
licence_decision: null  # needed to release: why you publish although no licence is stated
show_real_traces: false
