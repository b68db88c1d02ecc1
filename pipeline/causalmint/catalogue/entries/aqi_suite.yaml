from: aqi
model:
  mode: direct
  noise: shared  # the stations move together more than a sparse graph can carry
  graph: {method: random, tasks: 40, density: 0.2, diversity: 0.5, temperature: 3}
  edge_lags: 2
  refinement: {updates: 400, settling: 2}
  adaptation: {updates: 400, refinement: {updates: 160, settling: 2}}
sample:
  count: 4
  length: 1000
  split: {train: 0.25, validation: 0.25, test: 0.5}
  counterfactual: {}
  conditions:
    - {noise: 0.5}
    - {gaps: 0.3, gap_pattern: runs}
    - {levels: 8}
    - {length: 1000}
    - {hide: 6}
    - {subsample: 3}
    - {average: 3}
    - {sensor_lag: 1, noise: 0.2}
