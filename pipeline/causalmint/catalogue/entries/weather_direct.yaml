from: weather
model:
  mode: direct
  noise: shared
  graph: {method: deepshap, density: 0.3}
