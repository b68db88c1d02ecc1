"""CausalTime makes realistic series with a known graph, from a generator fitted to real ones.

It follows Cheng et al., "CausalTime: Realistically Generated Time-series for Benchmarking of Causal
Discovery", ICLR 2024. `params` defines the kind, `fit` and `generate` are its stages, and `core`
holds the numerics.
"""
