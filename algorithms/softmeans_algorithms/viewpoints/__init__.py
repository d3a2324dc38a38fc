"""Fuzzy clustering with viewpoints (Pedrycz, Loia and Senatore, 2010).

A viewpoint is a center of which an expert has fixed, or pinned, some coordinates.
"""

from softmeans_algorithms.viewpoints.evidence import Evidence, weigh_evidence
from softmeans_algorithms.viewpoints.fitting import Ends, ViewpointFit, around_pins, assign, fit
from softmeans_algorithms.viewpoints.pins import Pins

__all__ = [
    "Ends",
    "Evidence",
    "Pins",
    "ViewpointFit",
    "around_pins",
    "assign",
    "fit",
    "weigh_evidence",
]
