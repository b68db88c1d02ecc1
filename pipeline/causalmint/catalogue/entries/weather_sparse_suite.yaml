# The design that `add --suite` drafts: 1.15 times a tree's edges, all of which begin within a step.
from: weather_suite
model:
  graph: {method: random, tasks: 40, density: 0.0958, diversity: 0.0, temperature: 4}
  same_step: 1.0
