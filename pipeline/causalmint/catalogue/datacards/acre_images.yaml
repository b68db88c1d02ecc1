title: Blicket problems, as images
purpose: >-
  To try a vision system on a small set of rendered blicket problems.
maintainer: null
origin:
  description: >-
    The task of ACRE. No real data are used, and none of its authors' code, scenes or problems.
  collection: Every problem is drawn by causalmint, from a seed.
  credit: >-
    Zhang, Jia, Edmonds, Zhu and Zhu, "ACRE: Abstract Causal REasoning Beyond Covariation", CVPR
    2021, for the task.
  url: https://arxiv.org/abs/2103.14232
  licence: MIT  # causalmint's own, since nothing else goes into it
  people: false
uses:
  - Comparing methods that reason about causes from a few trials, by type of query.
limits:
  - It has only 20 test problems, so intervals are wide. They are of the IID regime, and have its
    shortcuts.
  - The images are simpler than the paper's, with no reflections or soft shadows.
  - The rule is always the same, and a short program solves every problem from the arrays.
show_real_traces: false
