"""Runs fits, and keeps their inputs and results. Knows no algorithm and no HTTP."""
