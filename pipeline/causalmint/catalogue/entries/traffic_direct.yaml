from: traffic
model:
  mode: direct
  noise: shared
  graph: {method: deepshap, density: 0.2}
  clocks: {day: 288, week: 2016, drift: 52416}  # 26 weeks, so that the three keep in phase
  harmonics: {day: 12, week: 14, drift: 24}
  network: {hidden: 64, layers: 2}
  training: {epochs: 16}
  refinement: {updates: 1500, learning_rate: 0.002, settling: 0}
