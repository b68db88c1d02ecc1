"""Real data in: finding and checking files, and reading the tables in them."""
