release:
  version: 0.1.0
  datasets:
  - deterministic
  - stochastic
  hub_repo:
datasets:
  deterministic:
    kind: dynamics
    source:
      indices:
      last_year:
    model:
      family: formulas
      equations:
        x: sigma * (y - x)
        y: x * (rho - z) - y
        z: x*y - beta*z
        u: 5 * tanh(x / 10) - u^3 / (1 + u^2) + sqrt(1 + y^2) * cos(phase) + 2^sin(z) - 1
        phase: 2 * pi
      parameters:
        sigma: 10.0
        rho: 28.0
        beta: 8/3
      diffusion: 0.0
      interval:
      initial: {}
      noise:
      - 0.0
      - 0.05
      hidden:
      - phase
      angles:
      - phase
      name: custom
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
  stochastic:
    kind: dynamics
    source:
      indices:
      last_year:
    model:
      family: formulas
      equations:
        well: well - well^3
        x: v
        v: well - x - v / 2
        y: relu(x) - y
      parameters: {}
      diffusion:
        well: 0.7
        v: 0.3
        y: 0.2
      interval:
      initial: {}
      noise:
      - 0.0
      hidden: []
      angles: []
      name: custom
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
