kind: pairs
source:
  folder:
    path: mooij_sim/SIM-G
    url: https://raw.githubusercontent.com/AlexImmer/loci/35933b2b38470c817f114c1d31308f41f39e4a99/data/Benchmark_simulated/SIM-G
    glob: "pair????.txt"
    listing: {path: sim_g.sha256, bundled: true}
    sha256: f0c8c9afda70f33aeb8f472cf3bbb762e5bd63798adbaba106850e0109040c21
model: {}
sample: {}
