# The controls of each type of task, for `causalmint list`. An evaluator makes its controls from a
# dataset, so it cannot name them without one. A test holds these lists to the evaluators.
series: &graphs [random, constant, node_order, correlation, variance_order, r2_order, other_graphs]
systems: *graphs
pairs: [random, constant, variance_order]
blickets: [majority, lookup]
