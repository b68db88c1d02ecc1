"""These methods answer the queries of blicket problems.

Each takes `x` (panel, object), which says what stands in the context's panels and then in the
queries, and `lit`, which says in which context panels the machine is lit. It returns a label for
each query: 0 for inactivated, 1 for undetermined and 2 for activated.
"""
