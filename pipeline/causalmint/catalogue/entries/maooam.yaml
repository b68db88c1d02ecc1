kind: dynamics
source: {}
model: {family: maooam, interval: 50.0, spin_up: 2000000, seed: 0}
sample: {count: 10, length: 1000, seed: 0}
