title: Intensive-care charts, residual mode
purpose: >-
  To test causal discovery on the CausalTime paper's medical domain, with the paper's
  construction.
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
  - Comparing causal-discovery methods under the CausalTime paper's construction, giving them all
    variables and scoring the edges between observed ones.
limits:
  - It differs from the CausalTime paper's source, which has 1,000 patients of the full MIMIC-IV
    and fills gaps with the nearest value. Here there are 100 patients, the most frequent items can
    be others, and gaps are filled from the past only.
  - It is no evidence about physiology or treatment, and must not guide the care of anyone.
  - Values are complete, and only near whole scores. Real ones are rounded, and many are gaps.
  - Independent noise makes the variables move together less than the real ones do.
biases:
  - The source is 100 patients of one hospital. Items such as arterial pressure are measured mostly
    in the sickest.
show_real_traces: false
