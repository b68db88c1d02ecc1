kind: dynamics
source:
  indices:
    path: oras5/XRO_indices_oras5.nc
    url: https://raw.githubusercontent.com/senclimate/XRO/d8527a893ead86c656547617050514cf864a1ad2/data/XRO_indices_oras5.nc
    sha256: 3d0fc489a3286aea6c2c411a800bf3f684939c1cc455cddf0b65b652a7a589e9
  last_year: 2022
model: {family: enso, quadratic: true}
sample: {count: 10, length: 1000, seed: 0}
