from: medical
model:
  mode: direct
  noise: shared  # some measurements are nearly functions of each other
  graph: {method: random, tasks: 40, density: 0.15, diversity: 0.5, temperature: 3}
  edge_lags: 2
  refinement: {updates: 400, settling: 2}
  adaptation: {updates: 300, refinement: {updates: 120, settling: 2}}
sample:
  count: 24
  length: 200
  split: {train: 0.25, validation: 0.25, test: 0.5}
  conditions:
    - {noise: 0.5}
    - {gaps: 0.3, gap_pattern: runs}
    - {levels: 8}
    - {length: 600}
    - {hide: 4}
    - {subsample: 3}
    - {average: 3}
    - {sensor_lag: 1, noise: 0.2}
