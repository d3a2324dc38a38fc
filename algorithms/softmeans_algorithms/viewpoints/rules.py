"""Rule models: how far the rules overlap in an estimate, and the bounds on that estimate.

A fit's fuzzifier is chosen to keep clusters apart, but an estimate must blend its rules.
"""

from typing import NamedTuple

import numpy as np

from softmeans_algorithms.core.arrays import Floats

_FAINTEST = 1e-300
_TAIL = 0.05
# What the tails' mean squared error counts for, beside that of all the rows.
_TAIL_WEIGHTS = (4, 1, 0.25, 0)
# Holds a rule's parameters near the fit's own, where few rows say anything of them.
_RIDGE = 1e-3
_STEPS = 20
_LEAST_GAIN = 1e-3
_LARGEST_LOG = 30.0


class Overlap(NamedTuple):
    """Rule k counts in proportion to weights[k] · membership^sharpness."""

    sharpness: float
    weights: Floats

    def shares(self, memberships: Floats) -> Floats:
        logs = self._logs(memberships)
        shares: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def share_bounds(self, least: Floats, most: Floats) -> tuple[Floats, Floats]:
        """A rule's share is least when its membership is least and all the others are greatest."""
        top = self._logs(most).max(axis=1, keepdims=True)
        low, high = (np.exp(self._logs(end) - top) + _FAINTEST for end in (least, most))
        others = 1 - np.eye(len(self.weights))
        return low / (low + high @ others), high / (high + low @ others)

    def _logs(self, memberships: Floats) -> Floats:
        logs: Floats = self.sharpness * np.log(memberships + _FAINTEST) + np.log(self.weights)
        return logs


def fit_overlap(memberships: Floats, values: Floats, actual: Floats, fuzzifier: float) -> Overlap:
    """The overlap with which the rules' `values` best estimate `actual`.

    A column is pinned so that estimates reach its ends. So the outer 5% at each end get as much
    weight as leaves the overall error no greater than a fuzzifier of 2 would.
    """
    low, high = np.quantile(actual, [_TAIL, 1 - _TAIL])
    in_tail = (actual <= low) | (actual >= high)
    unit = np.abs(actual - actual.mean()).mean() or 1.0
    actual, values = actual / unit, values / unit

    def error(overlap: Overlap) -> float:
        return float(np.linalg.norm(overlap.shares(memberships) @ values - actual))

    usual = Overlap(fuzzifier - 1, np.ones(len(values)))
    for tail_weight in _TAIL_WEIGHTS:
        weights = 1 / len(actual) + tail_weight * in_tail / in_tail.sum()
        overlap = _least_squares(memberships, values, actual, weights, usual.sharpness)
        if error(overlap) <= error(usual):
            break
    return overlap


def _least_squares(
    memberships: Floats, values: Floats, actual: Floats, weights: Floats, usual: float
) -> Overlap:
    """Levenberg-Marquardt, on the logs of the sharpness and of the rules' weights."""
    logs, roots = np.log(memberships + _FAINTEST), np.sqrt(weights)

    def linearised(point: Floats) -> tuple[float, Floats, Floats]:
        overlap = Overlap(usual * np.exp(point[0]), np.exp(point[1:]))
        shares = overlap.shares(memberships)
        estimates = shares @ values
        by_weight = shares * (values - estimates[:, None]) * roots[:, None]
        slopes = np.column_stack([overlap.sharpness * (by_weight * logs).sum(axis=1), by_weight])
        errors = (estimates - actual) * roots
        loss = float(errors @ errors + _RIDGE * point @ point)
        return loss, slopes.T @ errors + _RIDGE * point, slopes.T @ slopes

    point, damping = np.zeros(1 + len(values)), 10 * _RIDGE
    loss, gradient, curvature = linearised(point)
    for _ in range(_STEPS):
        step = np.linalg.lstsq(curvature + (_RIDGE + damping) * np.eye(len(point)), gradient)[0]
        tried = (point - step).clip(-_LARGEST_LOG, _LARGEST_LOG)
        found = linearised(tried)
        if not found[0] < loss:
            damping *= 10
            continue
        gain, point, damping = 1 - found[0] / loss, tried, damping / 3
        loss, gradient, curvature = found
        if gain < _LEAST_GAIN:
            break
    return Overlap(float(usual * np.exp(point[0])), np.exp(point[1:]))


def largest_estimates(values: Floats, least: Floats, most: Floats) -> Floats:
    """For each row, the largest Σ u·values with u between its bounds and Σ u = 1.

    Every cluster gets its least share, and what is left goes to the highest values first.
    """
    order = np.argsort(-values)
    left = np.maximum(1 - least.sum(axis=1, keepdims=True), 0)
    given = np.minimum(np.cumsum((most - least)[:, order], axis=1), left)
    estimates: Floats = least @ values + np.diff(given, axis=1, prepend=0) @ values[order]
    return estimates
