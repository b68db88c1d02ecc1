kind: observed
source:
  system: danube
  recordings:
    - name: danube_all
      reader: danube
      file:
        path: danube/data/danube.rda
        url: https://raw.githubusercontent.com/sebastian-engelke/graphicalExtremes/5248c116cb0f9f73709cc7d0c4acaf8e4a008750/data/danube.rda
        sha256: 9035302cb5770565c330909c193b407b769b1c59e97c503da8458c20d20dfc99
      # The file dates every column from 1900-11-01, which is wrong for 22 of the 31 gauges.
      starts: {
        Donau_1: "1900-11-01", Donau_2: "1900-11-01", Donau_3: "1925-11-01", Donau_4: "1923-11-01",
        Donau_5: "1925-11-01", Donau_6: "1900-11-01", Donau_7: "1923-11-01", Donau_8: "1923-11-01",
        Donau_9: "1923-11-01", Donau_10: "1953-11-01", Iller_11: "1900-11-01", Iller_12: "1900-11-01",
        Inn_13: "1920-11-01", Isar_14: "1925-11-01", Isar_15: "1958-11-01", Isar_16: "1958-11-01",
        Isar_17: "1958-11-01", Isar_18: "1958-11-01", Isar_19: "1949-11-01", Lech_20: "1959-11-01",
        Lech_21: "1900-11-01", Lech_22: "1950-11-01", Naab_23: "1920-11-01", Naab_24: "1929-11-01",
        Regen_25: "1900-11-01", Regen_26: "1958-11-01", Regen_27: "1930-11-01", Saalach_28: "1950-11-01",
        Saalach_29: "1900-11-01", Salzach_30: "1900-11-01", Salzach_31: "1956-10-29",
      }
      first_day: "1960-01-01"
      last_day: "2010-12-31"
      parts:
        danube_inn: [Inn_13, Saalach_28, Saalach_29, Salzach_30, Salzach_31]
        danube_isar: [Isar_14, Isar_15, Isar_16, Isar_17, Isar_18, Isar_19]
        danube_naab_regen: [
          Donau_3, Donau_4, Donau_5, Naab_23, Naab_24, Regen_25, Regen_26, Regen_27,
        ]
        danube_upper: [
          Donau_7, Donau_8, Donau_9, Donau_10, Iller_11, Iller_12, Lech_20, Lech_21, Lech_22,
        ]
model: {}
sample: {sizes: [5, 10], count: 8, seed: 0}
