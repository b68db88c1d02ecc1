"""Releases are published to the Hugging Face Hub, and fixed versions are fetched from it."""
