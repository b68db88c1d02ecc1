"""Dynamical systems whose graphs come from their equations.

After Herdeanu et al., "CausalDynamics" (2025). Each family (`chaotic`, `coupled`, `oscillators`,
`lorenz96`, `enso`, `maooam` and `user_system`) writes down its equations, and `system` packs them
into arrays. One set of compiled `kernels` integrates them all.
"""
