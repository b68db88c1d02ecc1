# `make docs` builds the manual into site/. A broken link or an unlisted page fails the build.
site_name: causalmint
site_description: Causal-discovery benchmarks whose graphs can be checked
strict: true
use_directory_urls: false  # so that the pages also open from a folder
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__
  leaderboard/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # The pages fetch nothing.
extra_css: [site.css]
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [pipeline]
          options:
            docstring_options: {returns_multiple_items: false}
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start: index.md
  - Glossary: glossary.md
  - Compare methods:
      - Choosing a dataset: choosing.md
      - Real systems: real-systems.md
      - Loading: loading.md
      - Scoring: scoring.md
      - Conditions: conditions.md
      - Predictions: predictions.md
      - Running methods: bench.md
      - Methods: methods.md
      - Results: results.md
      - Transfer to real systems: transfer.md
      - Advice on a table: advise.md
  - Build a benchmark:
      - Adding your own data: adding.md
      - Reading tables: reading.md
      - The catalogue: catalogue.md
      - Building: building.md
      - Container: container.md
      - Releasing: releasing.md
      - Privacy: privacy.md
  - Check a release:
      - Auditing: auditing.md
      - The certificate: certificate.md
      - Fidelity: fidelity.md
  - The generators:
      - CausalTime: causaltime.md
      - Suites and harder generators: suites.md
      - Dynamical systems: dynamics.md
      - Blicket problems: acre.md
      - Adding a generator: new-kind.md
  - Reference:
      - Python API: api.md
      - Parameters: parameters.md
      - Formats: formats.md
      - Architecture: architecture.md
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md
