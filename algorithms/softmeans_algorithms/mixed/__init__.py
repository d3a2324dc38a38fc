"""Weighted fuzzy c-centers, for tables of numbers and categories."""

from softmeans_algorithms.mixed.fitting import MixedFit, assign, first_metric, fit
from softmeans_algorithms.mixed.metric import Metric
from softmeans_algorithms.mixed.options import MixedOptions
from softmeans_algorithms.mixed.relevance import comparisons, is_crossed

__all__ = [
    "Metric",
    "MixedFit",
    "MixedOptions",
    "assign",
    "comparisons",
    "first_metric",
    "fit",
    "is_crossed",
]
