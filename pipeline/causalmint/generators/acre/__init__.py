"""This generator makes blicket problems.

A machine lights when at least one blicket is on it. Six context panels show it with some objects,
and four queries ask what it would do with others.

Source: Zhang et al., "ACRE: Abstract Causal REasoning Beyond Covariation" (2021).
"""
