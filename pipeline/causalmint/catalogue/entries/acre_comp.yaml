kind: acre
source: {}
model: {regime: comp}
sample: {count: 10000, seed: 0}
