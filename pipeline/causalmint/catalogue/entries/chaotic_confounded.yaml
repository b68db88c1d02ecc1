kind: dynamics
source: {}
model:
  family: chaotic
  confounded: true
  independent_copies: true
  noise: [0.0, 0.01, 0.025, 0.05, 0.1]
  seed: 0
sample: {count: 10, length: 1000, seed: 1}
