"""The baselines and controls are plain functions of arrays, as a user's methods are."""
