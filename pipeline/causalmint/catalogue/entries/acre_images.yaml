kind: acre
source: {}
model: {regime: iid}
sample: {count: 100, seed: 1, render: true, samples_per_pixel: 8}
