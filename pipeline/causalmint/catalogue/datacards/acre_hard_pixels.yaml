title: Blicket problems, with no shortcut, as small images
purpose: >-
  To train and test models that see only pixels, on the problems of acre_hard.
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
  - The four labels of a problem are not independent, so all four can be guessed together more often
    than once in 81.
  - With the lights, partial reasoning beats chance. Covariation with tuned thresholds answers about
    two thirds of the queries.
  - The images have 80 by 60 pixels, the size that the paper's models read. They are simpler than
    the paper's, with no reflections or soft shadows.
  - The rule is always the same, and a short program solves every problem from the arrays.
show_real_traces: false
