"""Fuzzy c-means with viewpoints: centers of which an expert has fixed some coordinates."""

from algorithms.viewpoints.blending import Ends
from algorithms.viewpoints.evidence import Evidence, weigh_evidence
from algorithms.viewpoints.fitting import ViewpointFit, around_pins, assign, fit
from algorithms.viewpoints.spaces import Pins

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
