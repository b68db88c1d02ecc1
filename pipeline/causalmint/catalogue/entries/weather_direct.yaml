from: weather
model:
  mode: direct
  noise: shared
  graph: {method: deepshap, density: 0.3}
  clocks: {day: 24, drift: 8730}
  harmonics: {day: 3, drift: 6}
  refinement: {updates: 400, settling: 2}
