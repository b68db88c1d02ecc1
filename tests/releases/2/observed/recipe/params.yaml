release:
  version: 0.1.0
  datasets:
  - plant
  hub_repo:
datasets:
  plant:
    kind: observed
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
      time:
      time_format:
      timezone:
      step:
      order:
      episode: run
      entity:
      columns:
      other_columns: leave_out
      drop: []
      valid: {}
      trend: {}
      events:
      coordinates:
      distances:
      edges:
        path: edges.withheld.csv
        url:
        sha256:
        bundled: false
        glob:
        listing:
        label:
      matrix:
      system: plant
      open_pairs:
        path: open_pairs.withheld.csv
        url:
        sha256:
        bundled: false
        glob:
        listing:
        label:
    model: {}
    sample:
      sizes:
      - 3
      - 4
      count: 2
      seed: 0
