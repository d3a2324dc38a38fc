"""The one iteration loop: trace, convergence, acceleration, progress, time limit and stop flag."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from types import MappingProxyType
from typing import Generic, NamedTuple, Protocol, TypeVar

from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.results import Notice, TraceEntry

State = TypeVar("State")


class Step(NamedTuple, Generic[State]):
    """What one pass over the data, made at some state, found."""

    objective: float  # At that state.
    following: State
    shift: float  # From that state to the following one, on the scale of the tolerance.
    details: Mapping[str, float] = MappingProxyType({})  # Added to the trace.
    hopeless: bool = False  # Gives the run up.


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
            if found.hopeless or found.shift < options.tolerance:
                ending = Ending.GIVEN_UP if found.hopeless else Ending.CONVERGED
                break
            guess = accelerator.extrapolate(tried, state) if accelerator else None
        monitor.report(stage, iteration, trace[-1]["objective"])
        if monitor.out_of_time:
            ending = Ending.OUT_OF_TIME
            break
    return Run(state, ending, iteration, tuple(trace))
