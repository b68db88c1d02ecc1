kind: observed
source:
  system: groundwater
  recordings:
    - name: groundwater_river
      reader: daily_means
      files:
        - label: rain
          path: groundwater/doc/examples/data/nb5_prec.csv
          url: https://raw.githubusercontent.com/pastas/pastas/f4ee486d62969b9a1e4c719afe339b8fa1201712/doc/examples/data/nb5_prec.csv
          sha256: d39c990a0fa50ed21cec6a070601fbd8dd96d2204d1679b9e5515a22e3390046
        - label: evaporation
          path: groundwater/doc/examples/data/nb5_evap.csv
          url: https://raw.githubusercontent.com/pastas/pastas/f4ee486d62969b9a1e4c719afe339b8fa1201712/doc/examples/data/nb5_evap.csv
          sha256: df81e96797ca6e5e334bb6bd6f4e8d7d393d998b1ba9095b94d911bddc683118
        - label: river
          path: groundwater/doc/examples/data/nb5_riv.csv
          url: https://raw.githubusercontent.com/pastas/pastas/f4ee486d62969b9a1e4c719afe339b8fa1201712/doc/examples/data/nb5_riv.csv
          sha256: b947233f646e511c4aa8718ecccd8c34081cd7b97045936ee3573d16cf71490b
        - label: head
          path: groundwater/doc/examples/data/nb5_head.csv
          url: https://raw.githubusercontent.com/pastas/pastas/f4ee486d62969b9a1e4c719afe339b8fa1201712/doc/examples/data/nb5_head.csv
          sha256: da6380f411ab5b28c72f58ac1cccfcf43ea31a564ec232a92b474dcdcf9d7175
      # This is the longest stretch in which the head was read almost daily.
      first_day: "2002-04-12"
      last_day: "2011-06-27"
      # The stresses in the authors' own model of this well (Collenteur et al., 2019).
      edges: [[evaporation, head], [rain, head], [river, head]]
      open_pairs: [[rain, evaporation], [rain, river], [evaporation, river]]
model: {}
sample: {}
