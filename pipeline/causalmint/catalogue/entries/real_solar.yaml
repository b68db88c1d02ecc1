kind: observed
source:
  system: solar
  recordings:
    - name: solar_rsf2
      reader: columns
      file:
        path: solar/pvanalytics/data/nrel_RSF_II.csv
        url: https://raw.githubusercontent.com/pvlib/pvanalytics/06fd59694b2a9461ff29c5d22d691bb23c4f956e/pvanalytics/data/nrel_RSF_II.csv
        sha256: 8b84d2ba34b3b8fb8c30b8be03b112c4584b72a32fa27aa2aa51c2c317bbb86c
      time_format: "%m/%d/%Y %H:%M"
      columns:
        irradiance: poa_irradiance__1055
        air_temp: ambient_temp__1053
        wind: wind_speed__1051
        module_temp: module_temp__1056
        dc_power: inv2_dc_power__1135
        ac_power: inv2_ac_power_w__1047
      # Model-labelled, from the photovoltaic model of King et al. (2004). The source has no graph.
      edges: [
        [air_temp, module_temp], [dc_power, ac_power], [irradiance, dc_power], [irradiance, module_temp],
        [module_temp, dc_power], [wind, module_temp],
      ]
      open_pairs: [[irradiance, air_temp], [irradiance, wind], [air_temp, wind]]
model: {}
sample: {}
