kind: observed
source:
  system: tclab
  recordings:
    - name: tclab
      reader: runs
      files:
        - path: tclab/2_Regression/2nd_order_MIMO/GEKKO/data.txt
          url: https://raw.githubusercontent.com/APMonitor/arduino/f36e65a70dd7122d1829883899e40e56bf6c4279/2_Regression/2nd_order_MIMO/GEKKO/data.txt
          sha256: 60d009e96a592c3379cf2808cc06180ff517fd28b133eea9edf7038ce2d76b01
        - path: tclab/2_Regression/Energy_balance_MIMO/Python_minimize/data.txt
          url: https://raw.githubusercontent.com/APMonitor/arduino/f36e65a70dd7122d1829883899e40e56bf6c4279/2_Regression/Energy_balance_MIMO/Python_minimize/data.txt
          sha256: 10278caee2b095cca028e19acd9146157a75cdd8426e0490231de7a9def8ebdc
        - path: tclab/2_Regression/Hybrid_MIMO/Python_GEKKO/data.txt
          url: https://raw.githubusercontent.com/APMonitor/arduino/f36e65a70dd7122d1829883899e40e56bf6c4279/2_Regression/Hybrid_MIMO/Python_GEKKO/data.txt
          sha256: 0be6231c36b8f5b1d05ee999ad7d5ec06cc66a39bc7392c7cdf85d57a5d034d7
        - path: tclab/5_Moving_Horizon_Estimation/2nd_order_nonlinear/MATLAB/data.txt
          url: https://raw.githubusercontent.com/APMonitor/arduino/f36e65a70dd7122d1829883899e40e56bf6c4279/5_Moving_Horizon_Estimation/2nd_order_nonlinear/MATLAB/data.txt
          sha256: b69a0a9577374b38392f26962a290749299f9bd6e9c98851f6a016275cd94e2c
      variables: [Q1, Q2, T1, T2]
      step: 3
      decimals: 4
      # Model-labelled, from the energy balance: each heater warms its sensor, and the two exchange heat.
      edges: [[Q1, T1], [Q2, T2], [T1, T2], [T2, T1]]
      open_pairs: [[Q1, T2], [Q2, T1]]
model: {}
sample: {}
