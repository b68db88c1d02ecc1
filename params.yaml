# Every choice that changes the data. causalmint's docs/parameters.md explains each key.
release:
  version: 0.1.0
  datasets: [weather, weather_direct]  # what `dvc repro` builds; see `causalmint list`
  hub_repo: null                       # owner/name

runtime:                               # where to run; no stage depends on it
  device: auto                         # auto, cpu or cuda
  container: null                      # an image to run the stages in
  engine: auto                         # auto, docker, podman or apptainer
  cluster: null                        # for generate: local, local:4 or tcp://scheduler:8786

# These two are as in the catalogue, and are written out so that they can be changed here.
datasets:
  weather:
    kind: causaltime
    source:
      files:
        - path: weather.csv.gz
          bundled: true
          sha256: 34704f5d940db8919fee8df0033c0b557765decc806dd789329eeb2ecc33237d
      time: time_hour
      entity: origin
      columns: [temp, dewp, wind_speed, pressure]
      valid:
        wind_speed: {max: 200}  # one reading is 1,048 mph
    model:
      mode: residual
      noise: independent
      graph: {method: deepshap, density: 0.2}
      lags: 8
      transform: normal_scores
      clocks: {day: 24}
      network: {backbone: mlp, sharing: none, hidden: 16, layers: 1}
      training: {epochs: 12, batch_size: 128, learning_rate: 0.01, scheduled_sampling: 0.1}
      refinement: {updates: 400, settling: 4}
      seed: 0
    sample: {count: 480, length: 40, seed: 0}

  weather_direct:
    kind: causaltime
    source:
      files:
        - path: weather.csv.gz
          bundled: true
          sha256: 34704f5d940db8919fee8df0033c0b557765decc806dd789329eeb2ecc33237d
      time: time_hour
      entity: origin
      columns: [temp, dewp, wind_speed, pressure]
      valid:
        wind_speed: {max: 200}  # one reading is 1,048 mph
    model:
      mode: direct
      noise: shared
      graph: {method: deepshap, density: 0.3}
      lags: 8
      transform: normal_scores
      clocks: {day: 24, drift: 8730}
      harmonics: {day: 3, drift: 6}
      network: {backbone: mlp, sharing: none, hidden: 16, layers: 1}
      training: {epochs: 12, batch_size: 128, learning_rate: 0.01, scheduled_sampling: 0.1}
      refinement: {updates: 400, settling: 2}
      seed: 0
    sample: {count: 480, length: 40, seed: 0}
