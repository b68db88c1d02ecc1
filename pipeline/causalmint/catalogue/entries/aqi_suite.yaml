from: aqi
model:
  mode: direct
  noise: shared
  graph: {method: random, tasks: 12, density: 0.2}
  training: {epochs: 6, batch_size: 128, learning_rate: 0.01, scheduled_sampling: 0.1}
sample: {counterfactual: {}}
