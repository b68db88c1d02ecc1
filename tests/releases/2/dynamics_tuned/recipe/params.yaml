release:
  version: 0.1.0
  datasets:
  - copies
  - networks
  hub_repo:
datasets:
  copies:
    kind: dynamics
    source:
      indices:
      last_year:
    model:
      systems:
      - Lorenz
      - Rossler
      noise:
      - 0.05
      seed: 0
      family: chaotic
      confounded: true
      independent_copies: true
    sample:
      count: 3
      length: 40
      seed: 0
      burn_in: 120
      split:
        train: 0.6
        validation: 0.2
        test: 0.2
  networks:
    kind: dynamics
    source:
      indices:
      last_year:
    model:
      systems:
      - Lorenz
      - Duffing
      noise:
      - 0.05
      seed: 0
      family: coupled
      nodes: 3
      graphs: 1
      drivers:
      - periodic
      - linear
      activations:
      - true
      confounding:
      - false
      - true
      standardised:
      - true
      delay:
      - 2
      coupling: instantaneous
      forcing: 1.0
      redirection: 0.3
      dropout: 0.3
      delayed_share: 0.1
    sample:
      count: 3
      length: 40
      seed: 0
      burn_in: 120
      split:
        train: 0.6
        validation: 0.2
        test: 0.2
