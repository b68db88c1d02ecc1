"""CausalTime: realistic series with a known graph, from a generator fitted to real ones.

Cheng et al., "CausalTime: Realistically Generated Time-series for Benchmarking of Causal
Discovery", ICLR 2024.
"""
