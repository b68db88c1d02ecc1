title: A tiny dataset
purpose: To pin a format.
maintainer:
origin:
  description: Simulated values.
  collection: They come from causalmint's tests.
  credit: causalmint
  url:
  licence: MIT
  people: false
uses:
- Testing.
limits:
- It is too small for anything else.
biases: []
social_impact:
licence_decision:
show_real_traces: false
