# ingest -> fit -> generate -> assess for each of release.datasets, then package.
stages:
  # Checks params.yaml and the datacards, and adds to params.yaml any block that is named below and
  # is missing. For each stage it writes what DVC cannot watch by itself: the parameters or datacard
  # as completed from causalmint's catalogue, and the digests of the code and of local source files.
  fingerprint:
    cmd: causalmint stage fingerprint
    always_changed: true
    outs:
      - .fingerprints:
          cache: false

  ingest:
    foreach: ${release.datasets}
    do:
      cmd: causalmint stage ingest ${item}
      deps:
        - .fingerprints/${item}.ingest.json
      params:
        - datasets.${item}.source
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
        - .fingerprints/${item}.fit.json
        - data/${item}/source.zarr
      params:
        - datasets.${item}.model
      outs:
        - data/${item}/model
        - data/${item}/records/fit.json

  generate:
    foreach: ${release.datasets}
    do:
      cmd: causalmint stage generate ${item}
      deps:
        - .fingerprints/${item}.generate.json
        - data/${item}/source.zarr
        - data/${item}/model
      params:
        - datasets.${item}.sample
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
      # They persist so that, after an edit to the datacard, the stage need only render again.
      outs:
        - data/${item}/assessment.json:
            persist: true
        - data/${item}/report.html:
            persist: true
        - data/${item}/records/assess.json:
            persist: true
      metrics:
        - data/${item}/metrics.json:
            persist: true
      plots:
        - data/${item}/plots:
            persist: true

  package:
    cmd: causalmint stage package
    deps:
      - .fingerprints/package.json
      - data
    params:
      - release
    outs:
      # The next candidate takes from it the data that have not changed.
      - release/candidate:
          persist: true
