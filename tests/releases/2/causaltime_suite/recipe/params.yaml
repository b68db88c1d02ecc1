release:
  version: 0.1.0
  datasets:
  - switching
  hub_repo:
datasets:
  switching:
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
        method: random
        tasks: 3
        density: 0.3
        diversity: 0.5
        temperature: 1.0
      lags: 3
      edge_lags: 2
      same_step: 0.5
      drivers: 1
      regimes:
        count: 2
        change: graph
      transform: normal_scores
      transforms: {}
      marks: true
      clocks:
        day: 24.0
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
        updates: 10
        settling: 1
      adaptation:
        updates: 20
        refinement:
          updates: 2
          settling: 1
      seed: 0
    sample:
      count: 2
      length: 24
      seed: 0
      burn_in:
      split:
        train: 0.6
        validation: 0.2
        test: 0.2
      measured:
        noise: 0.1
        rounding: true
        gaps: true
      counterfactual:
        target:
        value:
        step:
      conditions:
      - noise: 0.0
        gaps: 0.3
        gap_pattern: random
        levels:
        length:
        hide: 0
        subsample: 1
        average: 1
      - noise: 0.0
        gaps: 0.3
        gap_pattern: runs
        levels:
        length:
        hide: 0
        subsample: 1
        average: 1
      - noise: 0.0
        gaps: 0.3
        gap_pattern: value
        levels:
        length:
        hide: 0
        subsample: 1
        average: 1
      - noise: 0.5
        gaps: 0.0
        gap_pattern: random
        levels: 4
        length: 8
        hide: 1
        subsample: 2
        average: 2
