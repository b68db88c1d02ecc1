# ingest -> fit -> generate -> assess for each of release.datasets, then package.
stages:
  # Checks params.yaml and the datacards, and completes them from causalmint's catalogue. For each
  # stage below it writes the parameters or datacard that the stage reads, with the digests of its
  # code and of local source files. A stage therefore reruns when one of those changes.
  fingerprint:
    cmd: causalmint stage fingerprint
    always_changed: true
    params:
      - datasets
    outs:
      - .fingerprints:
          cache: false

  ingest:
    foreach: ${release.datasets}
    do:
      cmd: causalmint stage ingest ${item}
      deps:
        - .fingerprints/${item}.ingest.json  # holds datasets.NAME.source
      outs:
        # Real data: never cached, so `dvc push` cannot send it anywhere. Without `persist`,
        # `dvc commit` would copy it into the run cache even so. The stage replaces it itself.
        - data/${item}/source.zarr:
            cache: false
            persist: true
        - data/${item}/records/ingest.json

  fit:
    foreach: ${release.datasets}
    do:
      cmd: causalmint stage fit ${item}
      deps:
        - .fingerprints/${item}.fit.json  # holds datasets.NAME.model
        - data/${item}/source.zarr
      outs:
        - data/${item}/model
        - data/${item}/records/fit.json

  generate:
    foreach: ${release.datasets}
    do:
      cmd: causalmint stage generate ${item}
      deps:
        - .fingerprints/${item}.generate.json  # holds datasets.NAME.sample
        - data/${item}/source.zarr
        - data/${item}/model
      outs:
        # Without `persist`, DVC would delete these before the stage can refuse a request that
        # does not fit. The stage removes them itself, once it has checked.
        - data/${item}/store.zarr:
            persist: true
        - data/${item}/hidden.zarr:
            persist: true
        - data/${item}/records/generate.json:
            persist: true

  assess:
    foreach: ${release.datasets}
    do:
      cmd: causalmint stage assess ${item}
      deps:
        - .fingerprints/${item}.assess.json  # holds the datacard
        - data/${item}/source.zarr
        - data/${item}/model
        - data/${item}/store.zarr
        - data/${item}/hidden.zarr
      outs:
        - data/${item}/assessment.json
        - data/${item}/report.html
        - data/${item}/records/assess.json
      metrics:
        - data/${item}/metrics.json
      plots:
        - data/${item}/plots

  package:
    cmd: causalmint stage package
    deps:
      - .fingerprints/package.json
      - data
    params:
      - release
    outs:
      - release/candidate
