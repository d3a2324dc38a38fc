"""A result, for reading in a terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from softmeans.cli.outputs import Fit
from softmeans.cli.terminal import Terminal, plain
from softmeans.wording import counted, figure

_MOST_FEATURES = 20
_MOST_CLUSTERS = 30
_MOST_SIDE_BY_SIDE = 8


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


def _quality(result: dict[str, Any]) -> str:
    ending = "Converged" if result["converged"] else "Stopped short of converging"
    figures = {
        "fuzzifier": result["parameters"].get("fuzzifier"),
        "fuzzy silhouette": result["validity"]["fuzzy_silhouette"],
        "partition coefficient": result["validity"]["partition_coefficient"],
    }
    shown = ", ".join(f"{name} {value:.3g}" for name, value in figures.items() if value is not None)
    return f"{ending} after {counted(result['iterations'], 'iteration')}: {shown}."


def _centers(result: dict[str, Any]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Center of", overflow="fold")
    for cluster in range(len(result["sizes"])):
        table.add_column(str(cluster), justify="right", overflow="fold")
    for at, name in enumerate(result["features"][:_MOST_FEATURES]):
        table.add_row(plain(name), *(plain(figure(center[at])) for center in result["centers"]))
    return table


def _more(count: int, noun: str) -> list[str]:
    return [f"and {counted(count, f'more {noun}')}; see --json or --report."] if count > 0 else []
