"""Anderson acceleration: guess where a fixed-point iteration is heading from its last few steps."""

import numpy as np
from scipy.linalg.lapack import dposv

from algorithms.core.arrays import Floats

_MEMORY = 5
_RIDGE = 1e-10


class Anderson:
    def __init__(self, size: int) -> None:
        self._residual_changes = np.empty((_MEMORY, size))
        self._state_changes = np.empty((_MEMORY, size))
        self._previous: tuple[Floats, Floats] | None = None
        self._steps = 0

    def forget(self) -> None:
        self._steps = 0

    def extrapolate(self, state: Floats, following: Floats) -> Floats | None:
        """A better next state than `following`, the plain step from `state`, if there is one."""
        residual = (following - state).ravel()
        previous, self._previous = self._previous, (residual, following.ravel())
        if previous is None:
            return None
        np.subtract(residual, previous[0], out=self._residual_changes[self._steps % _MEMORY])
        np.subtract(following.ravel(), previous[1], out=self._state_changes[self._steps % _MEMORY])
        self._steps += 1
        changes = self._residual_changes[: self._steps]
        gram = changes @ changes.T
        gram.flat[:: len(gram) + 1] *= 1 + _RIDGE
        _, mix, singular = dposv(gram, changes @ residual)
        if singular:
            self.forget()
            return None
        correction: Floats = mix @ self._state_changes[: self._steps]
        return following - correction.reshape(following.shape)
