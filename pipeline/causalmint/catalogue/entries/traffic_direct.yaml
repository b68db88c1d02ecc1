from: traffic
model:
  mode: direct
  noise: shared
  graph: {method: deepshap, density: 0.2}
