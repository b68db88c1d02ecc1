"""These methods find a graph in an array (sample, time, variable)."""
