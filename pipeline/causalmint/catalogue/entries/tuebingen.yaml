kind: pairs
source:
  folder:
    path: tuebingen
    url: https://raw.githubusercontent.com/AlexImmer/loci/35933b2b38470c817f114c1d31308f41f39e4a99/data/Tuebingen
    glob: "pair????.txt"
    listing: {path: tuebingen.sha256, bundled: true}
    sha256: 9c28ba964b7923743dd957f9be754680fe7f532ea3c67745c6f1da796c24d55b
model: {}
sample: {}
