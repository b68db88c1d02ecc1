kind: pairs
source:
  folder:
    path: mooij_sim/SIM
    url: https://raw.githubusercontent.com/AlexImmer/loci/35933b2b38470c817f114c1d31308f41f39e4a99/data/Benchmark_simulated/SIM
    glob: "pair????.txt"
    listing: {path: sim.sha256, bundled: true}
    sha256: 2eb848dcb85d4cf6325ff78626036c68679a5896d5906269d853615287fdfe63
model: {}
sample: {}
