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
  network: {backbone: mlp, sharing: none, hidden: 16, layers: 1}
  training: {epochs: 8, batch_size: 128, learning_rate: 0.01, scheduled_sampling: 0.1}
  refinement: {updates: 200, settling: 4}
  seed: 0
sample: {count: 480, length: 40, seed: 0}
