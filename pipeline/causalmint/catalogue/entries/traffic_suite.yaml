from: traffic
model:
  mode: direct
  noise: independent
  graph: {method: random, tasks: 40, density: 0.12, diversity: 0.5, temperature: 5}
  edge_lags: 2
  same_step: 0.4
  refinement: {updates: 400, settling: 2}
  adaptation: {updates: 300, refinement: {updates: 60, settling: 2}}
sample:
  count: 8
  length: 2016  # a week
  split: {train: 0.25, validation: 0.25, test: 0.5}
  conditions:
    - {noise: 0.5}
    - {gaps: 0.3, gap_pattern: runs}
    - {levels: 8}
    - {length: 2016}
    - {hide: 3}
    - {subsample: 3}
    - {average: 3}
    - {sensor_lag: 1, noise: 0.2}
