from: traffic_la
source:
  matrix: null
model:
  mode: direct
  noise: shared
  graph: {method: deepshap, density: 0.06}
