title: The Temperature Control Lab
purpose: To test causal discovery on a small physical system whose inputs were set from outside.
maintainer: null
origin:
  description: Two heaters and two temperatures on a small board, in four open-loop tests of 10 minutes.
  collection: >-
    The runs are examples in the repository of the board's makers, and may be from different boards. The
    graph is model-labelled, from the energy balance: each heater warms its own sensor, and the two
    exchange heat.
  credit: >-
    Park, Martin, Kelly and Hedengren, "Benchmark temperature microcontroller for process dynamics and
    control", Computers & Chemical Engineering 135, 2020. The runs were changed to share one step.
  url: https://github.com/APMonitor/arduino
  licence: Apache-2.0
  people: false
uses:
  - Checking whether a ranking of methods on generated data holds on a real system.
limits:
  - The graph is model-labelled. It is a judgement, and has no certificate.
  - A sensor lags its heater's own hidden temperature, so each heater and the other sensor are an open pair.
  - Only eight pairs are scored, so one score says little.
show_real_traces: true
