from: aqi
model:
  mode: direct
  noise: shared
  graph: {method: deepshap, density: 0.2}
  clocks: {day: 24, drift: 8759}
  harmonics: {day: 3, drift: 12}
  training: {epochs: 10, batch_size: 128, learning_rate: 0.01, scheduled_sampling: 0.1}
  refinement: {updates: 1000, settling: 0}  # correcting long runs would shift these short ones
