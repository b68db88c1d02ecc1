kind: acre
source: {}
model: {regime: hard}
sample: {count: 10000, seed: 0, render: small}
