kind: observed
source:
  system: elbe
  recordings:
    - name: elbe_flood_all
      reader: columns
      file:
        path: elbe/data/ground_truth_available/Causal_River/Flood/rivers_ts_flood.csv
        url: https://raw.githubusercontent.com/thomas-dsl-johnson/ACORN/8e9e2a9c139ffdd0786e2f57c5e34f620e95a2bc/data/ground_truth_available/Causal_River/Flood/rivers_ts_flood.csv
        sha256: 86aa0b64bf399c44588e1ae2e3aea9e38ef5514226c1ce65a801f2c80f0f2f66
      time_format: "%Y-%m-%d %H:%M:%S"
      columns: {
        Bahra_59: "59", Biela_77: "77", Cunnersdorfer_Bach_119: "119", Dahle_120: "120", Doellnitz_152: "152",
        Doellnitz_153: "153", Elbe_174: "174", Elbe_175: "175", Elbe_176: "176", Elbe_177: "177",
        Gottleuba_257: "257", Jahna_376: "376", Jahna_377: "377", Jahna_Umflut_378: "378",
        Keppritzbach_393: "393", Ketzerbach_395: "395", Kirnitzsch_398: "398", Kirnitzsch_399: "399",
        Lachsbach_431: "431", Lockwitzbach_475: "475", Mueglitz_546: "546", Mueglitz_547: "547",
        Niederauer_Dorfbach_569: "569", Polenz_640: "640", Rote_Weisseritz_700: "700",
        Rote_Weisseritz_701: "701", Rote_Weisseritz_702: "702", Rotes_Wasser_706: "706",
        Rothschoenberger_Stolln_709: "709", Schwarzer_Graben_824: "824", Sebnitz_844: "844",
        Seidewitz_847: "847", Triebisch_956: "956", Triebisch_957: "957", Triebisch_958: "958",
        Weisseritz_990: "990", Wesenitz_1071: "1071", Wesenitz_1072: "1072", Wilde_Sau_1083: "1083",
        Wilde_Weisseritz_1084: "1084", Wilde_Weisseritz_1085: "1085", Wilde_Weisseritz_1086: "1086",
      }
      # The rivers' courses, from the graph of CausalRivers (Stein et al., 2025).
      edges: [
        [Bahra_59, Gottleuba_257], [Biela_77, Elbe_176], [Cunnersdorfer_Bach_119, Elbe_176],
        [Dahle_120, Elbe_174], [Doellnitz_152, Elbe_174], [Doellnitz_153, Doellnitz_152],
        [Elbe_175, Elbe_174], [Elbe_176, Elbe_175], [Elbe_177, Elbe_176], [Gottleuba_257, Elbe_176],
        [Jahna_376, Elbe_175], [Jahna_377, Jahna_376], [Jahna_377, Jahna_Umflut_378],
        [Jahna_Umflut_378, Elbe_175], [Keppritzbach_393, Elbe_175], [Ketzerbach_395, Elbe_175],
        [Kirnitzsch_398, Elbe_176], [Kirnitzsch_399, Kirnitzsch_398], [Lachsbach_431, Elbe_176],
        [Lockwitzbach_475, Elbe_176], [Mueglitz_546, Elbe_176], [Mueglitz_547, Mueglitz_546],
        [Niederauer_Dorfbach_569, Elbe_175], [Polenz_640, Lachsbach_431],
        [Rote_Weisseritz_700, Weisseritz_990], [Rote_Weisseritz_701, Rote_Weisseritz_700],
        [Rote_Weisseritz_702, Rote_Weisseritz_701], [Rotes_Wasser_706, Mueglitz_547],
        [Rothschoenberger_Stolln_709, Triebisch_957], [Schwarzer_Graben_824, Elbe_174],
        [Sebnitz_844, Lachsbach_431], [Seidewitz_847, Elbe_176], [Triebisch_956, Elbe_175],
        [Triebisch_957, Triebisch_956], [Triebisch_958, Triebisch_957], [Weisseritz_990, Elbe_175],
        [Wesenitz_1071, Elbe_176], [Wesenitz_1072, Wesenitz_1071], [Wilde_Sau_1083, Elbe_175],
        [Wilde_Weisseritz_1084, Weisseritz_990], [Wilde_Weisseritz_1085, Wilde_Weisseritz_1084],
        [Wilde_Weisseritz_1086, Wilde_Weisseritz_1085],
      ]
      parts:
        elbe_flood_below_176: [
          Dahle_120, Doellnitz_152, Doellnitz_153, Elbe_174, Elbe_175, Elbe_176, Jahna_376, Jahna_377,
          Jahna_Umflut_378, Keppritzbach_393, Ketzerbach_395, Niederauer_Dorfbach_569,
          Rothschoenberger_Stolln_709, Schwarzer_Graben_824, Triebisch_956, Triebisch_957, Triebisch_958,
          Weisseritz_990, Wilde_Sau_1083,
        ]
        elbe_flood_to_176: [
          Bahra_59, Biela_77, Cunnersdorfer_Bach_119, Elbe_176, Elbe_177, Gottleuba_257, Kirnitzsch_398,
          Kirnitzsch_399, Lachsbach_431, Lockwitzbach_475, Mueglitz_546, Mueglitz_547, Polenz_640,
          Rotes_Wasser_706, Sebnitz_844, Seidewitz_847, Wesenitz_1071, Wesenitz_1072,
        ]
        elbe_flood_weisseritz: [
          Rote_Weisseritz_700, Rote_Weisseritz_701, Rote_Weisseritz_702, Weisseritz_990,
          Wilde_Weisseritz_1084, Wilde_Weisseritz_1085, Wilde_Weisseritz_1086,
        ]
model: {}
sample: {sizes: [5, 10], count: 8, seed: 0}
