"""Anderson acceleration: guess where a fixed-point iteration is heading from its last few steps."""

import numpy as np
from scipy.linalg.lapack import dposv

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import kernel

_MEMORY = 5
_RIDGE = 1e-10


class Anderson:
    def __init__(self, size: int) -> None:
        # For the residuals, and for the states: their last few changes, then their latest value.
        self._history = np.zeros((2, _MEMORY + 1, size))
        self._changes = -1  # The first step has nothing to differ from.

    def forget(self) -> None:
        self._changes = 0

    def extrapolate(self, state: Floats, following: Floats) -> Floats | None:
        """A better next state than `following`, the plain step from `state`, if there is one."""
        gram, pull = _remember(state.ravel(), following.ravel(), self._history, self._changes)
        self._changes += 1
        if not self._changes:
            return None
        _, mix, singular = dposv(gram, pull)
        if singular:
            self.forget()
            return None
        correction: Floats = mix.dot(self._history[1, : len(mix)])
        return following - correction.reshape(following.shape)


@kernel
def _remember(
    state: Floats, following: Floats, history: Floats, changes: int
) -> tuple[Floats, Floats]:
    """Add a step, and return the normal equations for the mix of changes nearest its residual."""
    residuals, states, slot = history[0], history[1], changes % _MEMORY
    for j in range(len(state)):
        residual = following[j] - state[j]
        residuals[slot, j], residuals[-1, j] = residual - residuals[-1, j], residual
        states[slot, j], states[-1, j] = following[j] - states[-1, j], following[j]
    count = min(changes + 1, _MEMORY)
    gram, pull = np.zeros((count, count)), np.zeros(count)
    for a in range(count):
        for j in range(len(state)):
            pull[a] += residuals[a, j] * residuals[-1, j]
        for b in range(a, count):  # LAPACK reads only the upper triangle.
            for j in range(len(state)):
                gram[a, b] += residuals[a, j] * residuals[b, j]
        gram[a, a] *= 1 + _RIDGE
    return gram, pull
