"""The task is to find the causal graph of time series."""
