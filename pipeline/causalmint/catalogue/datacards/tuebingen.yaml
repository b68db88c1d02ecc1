title: Tübingen cause-effect pairs
purpose: >-
  To compare methods that tell cause from effect on real pairs, with the same pairs, weights and
  forced decisions for all.
maintainer: null
origin:
  description: >-
    The 102 pairs of single variables among the 108 of the Tübingen database, from fields such as
    meteorology, biology, medicine and economics.
  collection: >-
    The Max Planck Institute for Biological Cybernetics gathered them from existing datasets, the
    first 41 from the UCI Machine Learning Repository, and judged each direction. The files come from
    the repository of LOCI, a third party.
  credit: >-
    Mooij, Peters, Janzing, Zscheischler and Schölkopf, "Distinguishing cause from effect using
    observational data: methods and benchmarks", JMLR 17(32), 2016. They ask to be cited.
  url: https://github.com/AlexImmer/loci
  licence: null  # the owner states none
  people: true  # some pairs are from censuses and medical studies
uses:
  - Comparing methods that decide the direction of one pair, by weighted accuracy.
limits:
  - The weights add up to 38.5, so intervals are wide and few differences are significant.
  - The first column is more often the cause, so a constant guess does well.
  - Many published methods were developed on these pairs, so their scores here flatter them.
biases:
  - The pairs are those whose direction seemed evident to the collectors.
licence_decision: null  # needed to release: why you publish although no licence is stated
show_real_traces: false
