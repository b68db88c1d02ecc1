kind: dynamics
source: {}
model:
  family: coupled
  nodes: 5
  graphs: 1  # for each of the 240 combinations below; the paper has 20
  drivers: [chaotic, periodic, linear]
  activations: [false, true]
  noise: [0.0, 0.01, 0.025, 0.05, 0.1]
  confounding: [false, true]
  standardised: [false, true]
  delay: [0, 1]
  coupling: instantaneous
  seed: 0
sample: {count: 10, length: 1000, seed: 0}
