from: traffic_la
source:
  matrix: null
model:
  mode: direct
  noise: shared
  graph: {method: deepshap, density: 0.06}
  lags: 4
  edge_lags: 4  # every lag, by the network whose work grows with the edges alone
  clocks: {day: 288, drift: 2016}
  harmonics: {day: 12, drift: 21}
  network: {hidden: 16}
  training: {epochs: 16, scheduled_sampling: 0}
  refinement: {updates: 1500, learning_rate: 0.003, settling: 0}
