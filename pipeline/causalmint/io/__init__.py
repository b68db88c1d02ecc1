"""Stores, models, documents and pages are read and written here."""
