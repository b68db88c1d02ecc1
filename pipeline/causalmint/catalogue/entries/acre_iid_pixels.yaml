kind: acre
source: {}
model: {regime: iid}
sample: {count: 10000, seed: 0, render: small}
