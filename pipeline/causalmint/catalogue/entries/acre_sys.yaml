kind: acre
source: {}
model: {regime: sys}
sample: {count: 10000, seed: 0}
