# Every choice that changes the data. causalmint's docs/parameters.md explains each key.
release:
  version: 0.1.0
  datasets: [weather, weather_direct]  # what `dvc repro` builds, from the catalogue below
  hub_repo: null                       # owner/name

runtime:                               # where to run; no stage depends on it
  device: auto                         # auto, cpu or cuda
  container: null                      # an image to run the stages in
  engine: auto                         # auto, docker, podman or apptainer
  cluster: null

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
      network: {hidden: 32, layers: 1}
      training: {epochs: 10, batch_size: 128, learning_rate: 0.005, scheduled_sampling: 0.1}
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
      graph: {method: deepshap, density: 0.2}
      lags: 8
      transform: normal_scores
      network: {hidden: 32, layers: 1}
      training: {epochs: 10, batch_size: 128, learning_rate: 0.005, scheduled_sampling: 0.1}
      seed: 0
    sample: {count: 480, length: 40, seed: 0}

  aqi:
    kind: causaltime
    source:
      files:
        - path: aqi36/pm25_ground.txt
          url: https://raw.githubusercontent.com/LMZZML/PriSTI/8ba37cc1a84cf706e767ae071101b3f02c921c9a/data/pm25/SampleData/pm25_ground.txt
          sha256: 8f77b738ae4c50621705a308e606e6229564ad7ad20358986bd6031355f0ab5f
      time: datetime
      time_format: "%Y/%m/%d %H:%M:%S"
      coordinates:
        file:
          path: aqi36/pm25_latlng.txt
          url: https://raw.githubusercontent.com/LMZZML/PriSTI/8ba37cc1a84cf706e767ae071101b3f02c921c9a/data/pm25/SampleData/pm25_latlng.txt
          sha256: a7423dafe4ecdec5ba04b4b6b047a53df1b9c04aed0a2957f1c698761715d7c1
        name: sensor_id
    model:
      mode: residual
      noise: independent
      graph: {method: distance, within_km: 21}
      lags: 8
      transform: normal_scores
      network: {hidden: 32, layers: 1}
      training: {epochs: 6, batch_size: 128, learning_rate: 0.005, scheduled_sampling: 0.1}
      seed: 0
    sample: {count: 480, length: 40, seed: 0}

  aqi_direct:
    kind: causaltime
    source:
      files:
        - path: aqi36/pm25_ground.txt
          url: https://raw.githubusercontent.com/LMZZML/PriSTI/8ba37cc1a84cf706e767ae071101b3f02c921c9a/data/pm25/SampleData/pm25_ground.txt
          sha256: 8f77b738ae4c50621705a308e606e6229564ad7ad20358986bd6031355f0ab5f
      time: datetime
      time_format: "%Y/%m/%d %H:%M:%S"
    model:
      mode: direct
      noise: shared
      graph: {method: deepshap, density: 0.2}
      lags: 8
      transform: normal_scores
      network: {hidden: 32, layers: 1}
      training: {epochs: 6, batch_size: 128, learning_rate: 0.005, scheduled_sampling: 0.1}
      seed: 0
    sample: {count: 480, length: 40, seed: 0}
