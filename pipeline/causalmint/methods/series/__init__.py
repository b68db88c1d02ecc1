"""These methods find a graph in an array (sample, time, variable) of separate trajectories.

An array or a DataFrame (time, variable) counts as one sample. Every setting has a default, and each
method declares a grid of four settings to be tuned over. It returns a dict with some of these:

- `scores` (cause, effect), with causes in rows and a higher score for a likelier edge.
- `lagged` (lag, cause, effect), which holds scores for each lag from 0. Lag 0 is zero if the method
  does not look there. An edge that it leaves unoriented scores in both directions.
- `graph` (cause, effect), which is the method's own yes-or-no decision.
- `confounded` (cause, effect), the pairs that it takes to have a hidden common cause.
- `used`, the share of the rows that it read, if it did not read them all.
"""
