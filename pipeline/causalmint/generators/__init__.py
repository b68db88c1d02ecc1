"""Each generator makes one kind of dataset, from arrays to arrays."""
