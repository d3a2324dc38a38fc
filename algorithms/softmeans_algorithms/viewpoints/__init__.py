"""Fuzzy c-means with viewpoints: centers of which an expert has fixed some coordinates."""

from softmeans_algorithms.viewpoints.blending import Ends
from softmeans_algorithms.viewpoints.evidence import Evidence, weigh_evidence
from softmeans_algorithms.viewpoints.fitting import ViewpointFit, around_pins, assign, fit
from softmeans_algorithms.viewpoints.spaces import Pins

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
