"""Checking a release without trusting whoever made it."""
