kind: causaltime
source:
  files:
    - path: los_loop/los_speed.csv
      url: https://raw.githubusercontent.com/lehaifeng/T-GCN/219a2346f5bf68d54d91a948e7a41a08f9edc46b/data/los_speed.csv
      sha256: 7b732d86ae32b2930595becba28aff39dacbfb2197e250fc0332e1744ce2cbf4
  header: 1
  step: 5min
  coordinates:
    file:
      path: los_loop/graph_sensor_locations.csv
      url: https://raw.githubusercontent.com/liyaguang/DCRNN/602afd9d767d3aa1c9b3eac51710d6aeee12c227/data/sensor_graph/graph_sensor_locations.csv
      sha256: eb8ea96e07358b45d0e4ba3b89c2673fa20c54af50150249e627389e749ade6f
    name: sensor_id
  matrix:
    path: los_loop/los_adj.csv
    url: https://raw.githubusercontent.com/lehaifeng/T-GCN/219a2346f5bf68d54d91a948e7a41a08f9edc46b/data/los_adj.csv
    sha256: 7a6eb41e10677992b5af50f5ab187c6c05c5c3a92cb973950cfddbf857361e76
model:
  mode: residual
  noise: independent
  graph: {method: matrix}
  lags: 3
  transform: normal_scores
  clocks: {day: 288}
  network: {backbone: mlp, sharing: none, hidden: 8, layers: 1}
  training: {epochs: 8, batch_size: 64, learning_rate: 0.01, scheduled_sampling: 0.1}
  refinement: {updates: 100, settling: 2}
  seed: 0
sample: {count: 480, length: 40, seed: 0}
