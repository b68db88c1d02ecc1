kind: causaltime
source:
  files:
    - path: mimic_iv_demo/mimic_iv_demo_meds_events.parquet
      url: https://raw.githubusercontent.com/standardmodelbio/quickstart/1210cff66be18aa7486b2a6fefae91141a34fa53/data/mimic_iv_demo_meds_events.parquet
      sha256: b75d03c69b58beb8e619525ea0051869f63c8340a3557d87ec0f04db33c13439
  time: time
  step: 2h
  episode: subject_id
  entity: code
  columns: [value]
  valid:
    Arterial Blood Pressure mean: {min: 0, max: 250}  # some readings are negative
  events:
    start: ICU_ADMISSION//
    end: ICU_DISCHARGE//
    item: 'LAB//(\d+)//'
    most_frequent: 20
    labels:
      file:
        path: mimic_iv_demo/meas_chartevents_main.csv
        url: https://raw.githubusercontent.com/MIT-LCP/mimic-code/8bcbd190ca75670cd5281f9ead3611ae1cefb73e/mimic-iv/mapping/meas_chartevents_main.csv
        sha256: a7a262cac30daeb18c63e124540c6a82acb6ad796af4f0ce3f2480b975fc3f28
      item: itemid (omop_source_code)
      label: label
model:
  mode: residual
  noise: independent
  graph: {method: deepshap, density: 0.2}
  lags: 6
  transform: normal_scores
  network: {backbone: mlp, sharing: none, hidden: 16, layers: 1}
  training: {epochs: 10, batch_size: 64, learning_rate: 0.01, scheduled_sampling: 0.1}
  refinement: {updates: 400, settling: 8}
  seed: 0
sample: {count: 480, length: 40, seed: 0}
