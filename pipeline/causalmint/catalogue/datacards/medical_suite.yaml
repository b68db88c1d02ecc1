title: Intensive-care charts, forty graphs
purpose: >-
  To compare causal-discovery methods on many graphs over patients' charts, clean and under
  the conditions that make measured series hard.
maintainer: null
origin:
  description: >-
    The 20 most frequent numeric chart items of the 140 intensive-care stays in the open MIMIC-IV
    demo, averaged in bins of two hours from admission.
  collection: >-
    They were charted during care at Beth Israel Deaconess Medical Center, and de-identified by
    the MIMIC team. The file is the demo in the MEDS format, from a third party's repository. The
    items' labels come from the MIMIC code repository.
  credit: Johnson et al., MIMIC-IV demo; van de Water et al., doi 10.13026/t2y8-ea41.
  url: https://doi.org/10.13026/t2y8-ea41
  licence: ODbL-1.0
  people: true
uses:
  - Tuning on the graphs of the training and validation tasks, and scoring on the test tasks.
  - Scoring edges by their lags, under correlated noise.
limits:
  - Some edges are too weak for any method to find, since each is only as strong as in the source.
  - Its ranking of methods has not been shown to hold on real systems.
  - It differs from the CausalTime paper's source, which has 1,000 patients of the full MIMIC-IV
    and fills gaps with the nearest value. Here there are 100 patients, the most frequent items can
    be others, and gaps are filled from the past only.
  - Every sample lasts nearly 17 days, which is far longer than most real stays.
  - It is no evidence about physiology or treatment, and must not guide the care of anyone.
  - Values are complete, and only near whole scores. Real ones are rounded, and many are gaps.
  - Shared noise breaks the assumption, made by many methods, that nothing is confounded.
biases:
  - The source is 100 patients of one hospital. Items such as arterial pressure are measured mostly
    in the sickest.
show_real_traces: false
