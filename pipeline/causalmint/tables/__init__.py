"""People's files are read here as series, graphs and predictions."""
