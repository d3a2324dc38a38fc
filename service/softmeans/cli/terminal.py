"""Prints a result's summary, warnings and errors, and turns a failure into an exit code."""

import gc
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from softmeans.errors import InvalidInputError, SoftmeansError, TooLargeError
from softmeans.library.results import Result, descriptions, headline
from softmeans.schemas.result import WarningEntry
from softmeans.wording import counted, figure, printable

_MOST_FEATURES = 20
_MOST_SIDE_BY_SIDE = 8


class Exit(IntEnum):
    """2 is a mistake on the command line itself, and is Typer's to give."""

    REFUSED = 1
    FAILED = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def _plain(value: object, style: str = "") -> Text:
    """`Text` reads no markup or emoji codes, so users' text is never interpreted."""
    return Text(printable(value), style)


class Terminal:
    """`flags` are the options that messages should call by their names on the command line."""

    def __init__(self, flags: Collection[str], *, stdout_is_taken: bool) -> None:
        self._errors = Console(stderr=True, highlight=False)
        self._console = self._errors if stdout_is_taken else Console(highlight=False)
        self._flag = re.compile(rf"(?:[Tt]he upload option )?`({'|'.join(flags)})`")

    @contextmanager
    def running(self) -> Iterator[None]:
        # A short run is mostly imports, and searching them for cycles would add a fifth to it.
        gc.disable()
        try:
            yield
        except SoftmeansError as error:
            self._complain("Error", error.detail)
            is_refusal = isinstance(error, InvalidInputError | TooLargeError)
            raise typer.Exit(Exit.REFUSED if is_refusal else Exit.FAILED) from None
        except BrokenPipeError:
            sys.stdout = None  # Or Python would try to flush it on the way out, and say so.
            raise typer.Exit(Exit.PIPE_CLOSED) from None
        except (OSError, MemoryError) as error:
            self._complain("Error", str(error) or "There is not enough memory.")
            raise typer.Exit(Exit.FAILED) from None
        except KeyboardInterrupt:
            self._complain("Stopped", "Interrupted before the end.")
            raise typer.Exit(Exit.INTERRUPTED) from None
        finally:
            gc.freeze()
            gc.enable()

    def warn(self, warnings: Iterable[WarningEntry]) -> None:
        for warning in warnings:
            self._complain("Warning", warning["message"])

    def _complain(self, kind: str, message: str) -> None:
        # The messages are the API's, which say `date_order` for --date-order.
        message = self._flag.sub(lambda name: f"--{name[1].replace('_', '-')}", message)
        message = message.replace("--header to false", "--no-header")
        message = message.replace("--header to true", "--header")
        label = Text(f"{kind}: ", "bold red" if kind == "Error" else "yellow")
        self._errors.print(Text.assemble(label, _plain(message)), soft_wrap=True)

    def say(self, *lines: str, style: str = "") -> None:
        for line in lines:
            self._console.print(_plain(line, style), soft_wrap=not self._console.is_terminal)

    def summarise(self, result: Result, written: Sequence[Path]) -> None:
        self.say(headline(result), style="bold")
        self.say(*filter(None, [result.algorithm_reason, _quality(result)]), "")
        self.say(*descriptions(result))
        if len(result.sizes) <= _MOST_SIDE_BY_SIDE:
            self.say("")
            self._console.print(_centers(result))
            if (more := len(result.features) - _MOST_FEATURES) > 0:
                self.say(f"and {counted(more, 'more column')}; see --json or --report.")
        if written:
            self.say("", *(f"Wrote {path}" for path in written))


def _quality(result: Result) -> str:
    ending = "Converged" if result.converged else "Stopped short of converging"
    figures = {
        "fuzzifier": result.parameters.get("fuzzifier"),
        "fuzzy silhouette": result.validity["fuzzy_silhouette"],
        "partition coefficient": result.validity["partition_coefficient"],
    }
    shown = ", ".join(f"{name} {value:.3g}" for name, value in figures.items() if value is not None)
    return f"{ending} after {counted(result.iterations, 'iteration')}: {shown}."


def _centers(result: Result) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Center of", overflow="fold")
    for cluster in range(len(result.sizes)):
        table.add_column(str(cluster), justify="right", overflow="fold")
    centers = result.document["centers"]
    for at, name in enumerate(result.features[:_MOST_FEATURES]):
        table.add_row(_plain(name), *(_plain(figure(center[at])) for center in centers))
    return table
