"""These methods tell cause from effect in a pair of variables.

Each takes an array (observation, 2), and returns a score that is positive if the first column
causes the second, and negative if the second causes the first.
"""
