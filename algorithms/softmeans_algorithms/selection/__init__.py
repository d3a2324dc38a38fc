"""Chooses what a request leaves open, on a sample: the number of clusters and their geometry."""
