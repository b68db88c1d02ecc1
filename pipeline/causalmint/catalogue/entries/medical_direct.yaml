from: medical
model:
  mode: direct
  noise: shared
