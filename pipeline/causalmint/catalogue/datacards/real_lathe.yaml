title: A CNC lathe in production
purpose: To test causal discovery on a machine's signals, of which many are binary.
maintainer: null
origin:
  description: >-
    Logs of a vertical lathe in normal production. One set has the speeds and positions of three axes,
    and the other has nine binary signals of a measuring probe and its cover.
  collection: >-
    The authors of causRCA logged each change of a signal, with a file for each run. The graph is their
    experts' graph of the machine, restricted to each set's variables.
  credit: >-
    Mehling, Pieper and Lüke, "causRCA: Real-World Dataset for Causal Discovery and Root Cause Analysis
    in Machinery", 2025, doi:10.5281/zenodo.15876410. The logs were changed into regular series.
  url: https://github.com/causalgraph/causRCA
  licence: Apache-2.0
  people: false
uses:
  - Checking whether a ranking of methods on generated data holds on a real system.
limits:
  - The graph is the judgement of the source's experts, and has no certificate.
  - The machine's program drives all axes, and is a hidden common cause.
  - The spindle turns many times in a step and its position wraps at 360°, so its edge hardly shows.
  - The probe's graph has a cycle. Two alarms of its published graph never fire, and are left out.
  - The probe's effects follow within 0.05 to 1.2 s, and the order in a log is not guaranteed.
biases:
  - It is one machine, and runs in which little changes are left out.
show_real_traces: true
