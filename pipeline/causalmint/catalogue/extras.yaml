# The extras of causalmint that building a dataset can need, for `causalmint list`.
# An entry of this kind needs the extra if its block has one of these values under the key.
- {extra: dynamics, package: dysts, kind: dynamics, block: model, key: family, values: [chaotic, coupled, oscillators]}
- {extra: dynamics, package: XRO, kind: dynamics, block: model, key: family, values: [enso]}
- {extra: maooam, package: qgs, kind: dynamics, block: model, key: family, values: [maooam]}
- {extra: render, package: mitsuba, kind: acre, block: sample, key: render, values: [true]}
- {extra: rdata, package: rdata, kind: observed, block: source, key: has_r_files, values: [true]}
