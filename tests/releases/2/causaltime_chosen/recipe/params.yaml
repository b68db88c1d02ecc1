release:
  version: 0.1.0
  datasets:
  - chosen
  hub_repo:
datasets:
  chosen:
    kind: causaltime
    source:
      files:
      - path: files.withheld.csv
        url:
        sha256:
        bundled: false
        glob:
        listing:
        label:
      each_file: episode
      name_after_files: false
      separator:
      decimal:
      encoding: utf-8
      sheet:
      array:
      header:
      first_row:
      footer:
      layouts:
      transpose: false
      skip: []
      missing: []
      suffix: []
      codes: {}
      real: {}
      time: time
      time_format:
      timezone:
      step:
      order:
      episode:
      entity:
      columns:
      other_columns: leave_out
      drop:
      - c
      - d
      - e
      - f
      valid: {}
      trend: {}
      events:
      coordinates:
      distances:
      edges:
      matrix:
    model:
      mode: direct
      noise: independent
      noise_shape: flow
      graph:
        method: deepshap
        density: 0.5
        diversity: 0.5
      lags: 3
      edge_lags:
      same_step: 0.0
      drivers: 0
      regimes:
      transform: normal_scores
      transforms: {}
      marks: true
      clocks: {}
      harmonics: {}
      network:
        backbone: mlp
        sharing: none
        hidden: 4
        layers: 1
      training:
        epochs: 3
        epoch_size:
        batch_size: 64
        learning_rate: 0.02
        scheduled_sampling: 0.1
      refinement:
        updates: 6
        learning_rate: 1.0
        settling: 0
        alternatives:
        - updates: 0
          learning_rate: 0.001
          settling: 0
      adaptation:
      seed: 0
    sample:
      count: 5
      length: 8
      seed: 0
      burn_in:
      split:
        train: 0.6
        validation: 0.2
        test: 0.2
      measured:
      counterfactual:
      conditions: []
