kind: pairs
source:
  folder:
    path: mooij_sim/SIM-c
    url: https://raw.githubusercontent.com/AlexImmer/loci/35933b2b38470c817f114c1d31308f41f39e4a99/data/Benchmark_simulated/SIM-c
    glob: "pair????.txt"
    listing: {path: sim_c.sha256, bundled: true}
    sha256: 07e4f4e76130ad62050a9924895550b2c14caa544fd4b6c1e6696a146fcbd4cd
model: {}
sample: {}
