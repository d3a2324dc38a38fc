"""Weighted fuzzy c-centers, for tables of numbers and categories."""

from softmeans_algorithms.mixed.fitting import MixedFit, MixedOptions, assign, first_metric, fit
from softmeans_algorithms.mixed.relevance import comparisons
from softmeans_algorithms.mixed.space import Metric

__all__ = [
    "Metric",
    "MixedFit",
    "MixedOptions",
    "assign",
    "comparisons",
    "first_metric",
    "fit",
]
