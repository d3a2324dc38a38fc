"""Where "far" begins."""

import numpy as np
from numpy.typing import ArrayLike

from softmeans_algorithms.core.arrays import Floats

FENCE_IN_IQRS = 3
# In many dimensions all rows are about equally far, which puts Tukey's fence too close to be far.
_LEAST_MULTIPLE = 1.5


def outer_fence(lower: ArrayLike, upper: ArrayLike) -> Floats:
    """Tukey's outer fence, for distances with these quartiles."""
    fence = np.add(upper, FENCE_IN_IQRS * np.subtract(upper, lower))
    return np.asarray(np.maximum(fence, np.multiply(upper, _LEAST_MULTIPLE)))
