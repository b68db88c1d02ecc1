"""These methods answer the queries of blicket problems."""
