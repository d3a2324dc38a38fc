"""Number the clusters of a fit as an earlier fit numbered them."""

import functools

import numpy as np

from softmeans_algorithms.core.arrays import Floats, Indices
from softmeans_algorithms.core.options import Numbering, ascending


def aligned_with(reference: Floats) -> Numbering:
    """Give each center the number of the reference center that it is paired with.

    The reference is in the same scaled space, with NaN for coordinates that it does not know.
    The counts may differ: a center left without a partner, or whose partner's number is beyond
    the last cluster, takes the lowest free number.
    """
    return functools.partial(_order, reference)


def _order(reference: Floats, centers: Floats) -> Indices:
    # Imported here because scipy.optimize would slow every start of the server.
    from scipy.optimize import linear_sum_assignment

    default = ascending(centers)
    ordered = centers[default]
    gaps = [np.nansum((ordered - center) ** 2, axis=1) for center in reference]
    numbers, partners = linear_sum_assignment(gaps)
    in_range = numbers < len(centers)

    order = np.full(len(centers), -1)
    order[numbers[in_range]] = partners[in_range]
    order[order < 0] = np.setdiff1d(np.arange(len(centers)), order)
    return default.take(order)
