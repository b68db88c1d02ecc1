kind: dynamics
source: {}
model:
  family: lorenz96
  variables: 20
  forcing: [10.0, 40.0]
  interval: 0.05
  noise: [0.0]
  graphs: 60  # for each forcing
  seed: 0
sample: {count: 1, length: 1000, seed: 0}
