"""The task is to tell cause from effect in a pair of variables."""
