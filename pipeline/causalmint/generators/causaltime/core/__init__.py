"""The numerics of CausalTime.

These modules need only numpy, torch and nflows, so they run on a bare GPU host.
"""
