"""Everything that reaches the terminal. Users' text is shown, and never interpreted."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text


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
