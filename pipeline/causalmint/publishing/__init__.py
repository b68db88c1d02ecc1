"""A release: its splits, documents and manifest, and loading from it."""
