"""The numerics of CausalTime.

These modules need only numpy, torch and nflows, so they run on a bare GPU host. `transition`
defines a step of the generator, `fitting` fits a generator, and `sampling` runs it.

Values are in one of two units. `x` is in the source's, and `z` in the model's, which are about
standard normal. `marginals` converts between them.
"""
