"""Zarr stores and model files, in and out."""
