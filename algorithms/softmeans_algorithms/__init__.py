"""Fuzzy clustering on arrays. Knows nothing of tables, jobs or HTTP."""
