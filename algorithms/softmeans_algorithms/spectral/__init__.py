"""Fuzzy clustering guided by spectral rotation and scaling (Zhou et al., 2024)."""
