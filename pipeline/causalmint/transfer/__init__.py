"""This layer measures whether scores on generated series predict scores on real systems."""
