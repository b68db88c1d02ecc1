"""These datasets are passed on as they were measured, and nothing is generated."""
