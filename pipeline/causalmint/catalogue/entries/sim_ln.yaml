kind: pairs
source:
  folder:
    path: mooij_sim/SIM-ln
    url: https://raw.githubusercontent.com/AlexImmer/loci/35933b2b38470c817f114c1d31308f41f39e4a99/data/Benchmark_simulated/SIM-ln
    glob: "pair????.txt"
    listing: {path: sim_ln.sha256, bundled: true}
    sha256: d6cfe6b938871ff925dd4b3ed5fef461a4df8879624682577ecc3c5f0e6d3a8f
model: {}
sample: {}
