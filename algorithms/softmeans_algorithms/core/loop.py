"""The one iteration loop: trace, convergence, progress, time limit and stop flag.

It is sped up by Anderson acceleration (Anderson, 1965; Walker and Ni, 2011).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from types import MappingProxyType
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.linalg.lapack import dposv

from softmeans_algorithms.core.arrays import Floats
from softmeans_algorithms.core.compiled import kernel
from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.results import Notice, TraceEntry

State = TypeVar("State")

_MEMORY = 5
_RIDGE = 1e-10


class Step(NamedTuple, Generic[State]):
    """What one pass over the data, made at some state, found."""

    objective: float  # At that state.
    following: State
    shift: float  # From that state to the following one, on the scale of the tolerance.
    details: Mapping[str, float] = MappingProxyType({})  # Added to the trace.
    give_up: bool = False  # Gives the run up.


class Accelerator(Protocol[State]):
    def extrapolate(self, state: State, following: State) -> State | None: ...

    def forget(self) -> None: ...


class Ending(Enum):
    CONVERGED = auto()
    AS_ASKED = auto()  # A tolerance of 0 asks for every iteration.
    OUT_OF_ITERATIONS = auto()
    OUT_OF_TIME = auto()
    GIVEN_UP = auto()


@dataclass(frozen=True)
class Run(Generic[State]):
    state: State
    ending: Ending
    iterations: int
    trace: tuple[TraceEntry, ...]

    @property
    def converged(self) -> bool:
        return self.ending is Ending.CONVERGED

    @property
    def notices(self) -> tuple[Notice, ...]:
        if self.ending is Ending.OUT_OF_TIME:
            message = "The time limit came first; this is the best result so far. Raise time_limit."
            return (Notice("time_limit", message),)
        if self.ending is Ending.OUT_OF_ITERATIONS:
            message = f"Still moving after {self.iterations} iterations. Raise max_iterations."
            return (Notice("not_converged", message),)
        return ()


def iterate(
    step: Callable[[State], Step[State]],
    state: State,
    options: FitOptions,
    monitor: Monitor,
    accelerator: Accelerator[State] | None = None,
    stage: str = "iterating",
) -> Run[State]:
    """Repeat `step` from `state`, at least once, and return the last state that it led to.

    An extrapolated state that raises the objective is thrown away for the plain step. It counts as
    an iteration, but stays out of the trace.
    """
    trace: list[TraceEntry] = []
    guess: State | None = None
    ending = Ending.OUT_OF_ITERATIONS if options.tolerance > 0 else Ending.AS_ASKED
    for iteration in range(1, options.max_iterations + 1):
        tried = state if guess is None else guess
        found = step(tried)
        if accelerator and guess is not None and not found.objective <= trace[-1]["objective"]:
            accelerator.forget()
            guess = None
        else:
            state = found.following
            entry = {"iteration": iteration, "objective": found.objective, "shift": found.shift}
            trace.append({**entry, **found.details})
            if found.give_up or found.shift < options.tolerance:
                ending = Ending.GIVEN_UP if found.give_up else Ending.CONVERGED
                break
            guess = accelerator.extrapolate(tried, state) if accelerator else None
        monitor.report(stage, iteration, trace[-1]["objective"])
        if monitor.out_of_time:
            ending = Ending.OUT_OF_TIME
            break
    return Run(state, ending, iteration, tuple(trace))


class Anderson:
    """Extrapolates a fixed-point iteration from its last few steps."""

    def __init__(self, size: int) -> None:
        # For the residuals, and for the states: their last few changes, then their latest value.
        self._history = np.zeros((2, _MEMORY + 1, size))
        self._changes = -1  # The first step has nothing to differ from.

    def forget(self) -> None:
        self._changes = 0

    def extrapolate(self, state: Floats, following: Floats) -> Floats | None:
        """A better next state than `following`, the plain step from `state`, if there is one."""
        gram, right_side = _remember(state.ravel(), following.ravel(), self._history, self._changes)
        self._changes += 1
        if not self._changes:
            return None
        _, mix, singular = dposv(gram, right_side)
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
    gram, right_side = np.zeros((count, count)), np.zeros(count)
    for a in range(count):
        for j in range(len(state)):
            right_side[a] += residuals[a, j] * residuals[-1, j]
        for b in range(a, count):  # LAPACK reads only the upper triangle.
            for j in range(len(state)):
                gram[a, b] += residuals[a, j] * residuals[b, j]
        gram[a, a] *= 1 + _RIDGE
    return gram, right_side
