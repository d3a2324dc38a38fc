"""Fuzzy c-means on fuzzy numbers, each handled as nested intervals: its α-cuts."""
