"""Fuzzy clustering algorithms: arrays in, frozen results out."""
