"""These methods find a graph in an array (sample, time, variable) of separate trajectories.

Each returns scores (cause, effect), with causes in rows and a higher score for a likelier edge, or
a dict with any of these arrays:

- `scores` (cause, effect).
- `graph` (cause, effect), which is the method's own yes-or-no decision.
- `lagged` (lag, cause, effect), which holds scores for each lag from 0.
"""
