"""Joins requests to the job layer: what only a server does. Knows no HTTP."""
