"""Weighted fuzzy c-centers, for tables of numbers and categories."""

from algorithms.mixed.fitting import MixedFit, assign, first_metric, fit
from algorithms.mixed.metric import Metric
from algorithms.mixed.options import MixedOptions
from algorithms.mixed.relevance import comparisons, is_crossed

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
