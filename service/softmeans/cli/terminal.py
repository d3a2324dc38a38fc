"""Prints progress, errors and a result's summary. Users' text is never interpreted."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from softmeans.cli.outputs import Fit
from softmeans.schemas.result import Result
from softmeans.wording import counted, figure

_MOST_FEATURES = 20
_MOST_CLUSTERS = 30
_MOST_SIDE_BY_SIDE = 8


def plain(value: object, style: str = "") -> Text:
    """Control characters are spelled out, and `Text` reads no markup or emoji codes."""
    return Text("".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value)), style)


class Bar:
    """A fit cannot know how many passes it needs, so the bar pulses unless told of a share."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task("starting", total=None)

    def show(self, stage: str, iteration: int | None = None, share: float | None = None) -> None:
        text = plain(stage if iteration is None else f"{stage}, pass {iteration}").plain
        self._progress.tasks[self._task].total = None if share is None else 1
        self._progress.update(self._task, description=text, completed=min(share or 0, 0.999))


class Terminal:
    def __init__(self, flags: Collection[str], *, stdout_is_taken: bool) -> None:
        self.stdout_is_taken = stdout_is_taken
        self._errors = Console(stderr=True, highlight=False)
        self.console = self._errors if stdout_is_taken else Console(highlight=False)
        self._flag = re.compile(rf"(?:[Tt]he upload option )?`({'|'.join(flags)})`")

    def complain(self, kind: str, message: str) -> None:
        # The messages are the API's, which say `date_order` for --date-order.
        message = self._flag.sub(lambda name: f"--{name[1].replace('_', '-')}", message)
        message = message.replace("--header to false", "--no-header")
        message = message.replace("--header to true", "--header")
        label = Text(f"{kind}: ", "bold red" if kind == "Error" else "yellow")
        self._errors.print(Text.assemble(label, plain(message)), soft_wrap=True)

    @contextmanager
    def bar(self, *, hidden: bool) -> Iterator[Bar]:
        progress = Progress(
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._errors,
            transient=True,
            redirect_stdout=False,
            disable=hidden or not self._errors.is_terminal,
        )
        with progress:
            yield Bar(progress)


def print_summary(terminal: Terminal, fit: Fit, written: Sequence[Path]) -> None:
    result, console = fit.result, terminal.console

    def say(*lines: str, style: str = "") -> None:
        for line in lines:
            console.print(plain(line, style), soft_wrap=not console.is_terminal)

    say(_headline(fit), style="bold")
    say(*filter(None, [result["algorithm_reason"], _quality(result)]), "")
    profiles = result["profiles"]
    say(*(profile["description"] for profile in profiles[:_MOST_CLUSTERS]))
    say(*_more(len(profiles) - _MOST_CLUSTERS, "cluster"))
    if len(profiles) <= _MOST_SIDE_BY_SIDE:
        say("")
        console.print(_centers(result))
        say(*_more(len(result["features"]) - _MOST_FEATURES, "column"))
    if written:
        say("", *(f"Wrote {path}" for path in written))


def _headline(fit: Fit) -> str:
    result = fit.result
    selection = result.get("selection")
    chosen = f" (the best of {selection['min']} to {selection['max']})" if selection else ""
    return (
        f"{counted(len(result['sizes']), 'cluster')}{chosen} in {counted(result['rows'], 'row')} "
        f"and {counted(len(result['features']), 'column')}, by {fit.algorithm}"
    )


def _quality(result: Result) -> str:
    ending = "Converged" if result["converged"] else "Stopped short of converging"
    figures = {
        "fuzzifier": result["parameters"].get("fuzzifier"),
        "fuzzy silhouette": result["validity"]["fuzzy_silhouette"],
        "partition coefficient": result["validity"]["partition_coefficient"],
    }
    shown = ", ".join(f"{name} {value:.3g}" for name, value in figures.items() if value is not None)
    return f"{ending} after {counted(result['iterations'], 'iteration')}: {shown}."


def _centers(result: Result) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Center of", overflow="fold")
    for cluster in range(len(result["sizes"])):
        table.add_column(str(cluster), justify="right", overflow="fold")
    for at, name in enumerate(result["features"][:_MOST_FEATURES]):
        table.add_row(plain(name), *(plain(figure(center[at])) for center in result["centers"]))
    return table


def _more(count: int, noun: str) -> list[str]:
    return [f"and {counted(count, f'more {noun}')}; see --json or --report."] if count > 0 else []
