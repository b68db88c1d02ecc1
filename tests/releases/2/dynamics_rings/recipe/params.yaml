release:
  version: 0.1.0
  datasets:
  - oscillators
  - lorenz96
  hub_repo:
datasets:
  oscillators:
    kind: dynamics
    source:
      indices:
      last_year:
    model:
      systems:
      - Lorenz
      - Duffing
      - Lorenz96
      noise:
      - 0.05
      seed: 0
      family: oscillators
      nodes: 4
      graphs: 3
      parents:
      - 1
      - 2
      forcing: 1.25
    sample:
      count: 3
      length: 40
      seed: 0
      burn_in: 120
      split:
        train: 0.6
        validation: 0.2
        test: 0.2
  lorenz96:
    kind: dynamics
    source:
      indices:
      last_year:
    model:
      family: lorenz96
      variables: 6
      forcing:
      - 8.0
      interval: 0.02
      noise:
      - 0.0
      - 0.05
      graphs: 1
      seed: 0
    sample:
      count: 3
      length: 40
      seed: 0
      burn_in: 120
      split:
        train: 0.6
        validation: 0.2
        test: 0.2
